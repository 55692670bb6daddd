"""Mail for teams of coding agents. Only the names in `__all__` are public."""

__version__ = "0.3.0"

# Loaded on first use: every `atm` command imports this file, and a client hook cannot afford even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from atm.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or name[0].isupper():
            import atm.public

            if name == "__all__":
                return [*atm.public.__all__, "__version__"]
            if name in atm.public.__all__:
                return getattr(atm.public, name)
        raise AttributeError(f"module 'atm' has no attribute {name!r}")
