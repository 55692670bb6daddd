"""A command whose library is missing, as after an install with --no-deps, says how to get it."""

from __future__ import annotations

from atm.model.errors import REINSTALL, Refused


def require(module: str) -> None:
    try:
        __import__(module)
    except ImportError as error:
        raise Refused(
            f"a library that this command needs is missing ({error})", REINSTALL, code="ATM_EXTRA_MISSING"
        ) from None
