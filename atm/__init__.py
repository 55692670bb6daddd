"""Mail for teams of coding agents. Only the names in `__all__` are public."""

__version__ = "0.1.0"
__all__ = [
    "AtmError",
    "Busy",
    "Client",
    "Failed",
    "Message",
    "NotFound",
    "Refused",
    "__version__",
]

# Loaded on first use: every `atm` command imports this file, and a hook cannot afford even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from atm.client import Client
    from atm.model.errors import AtmError, Busy, Failed, NotFound, Refused
    from atm.model.message import Message
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'atm' has no attribute {name!r}")
        home = {"Client": "atm.client", "Message": "atm.model.message"}.get(name, "atm.model.errors")
        return getattr(__import__(home, fromlist=[name]), name)
