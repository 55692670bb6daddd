"""Commands that need an optional library say which extra brings it."""

from __future__ import annotations

from atm.model.errors import Refused


def require(extra: str, *, module: str) -> None:
    try:
        __import__(module)
    except ImportError as error:
        raise Refused(
            f"this command needs the `{extra}` extra ({error})",
            f"In atm's checkout, with its Python, run: pip install '.[{extra}]'",
            code="ATM_EXTRA_MISSING",
        ) from None
