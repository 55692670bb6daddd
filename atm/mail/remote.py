"""Where the core meets other machines."""

from __future__ import annotations

from atm.mail.caller import Caller
from atm.model.address import Address
from atm.model.errors import BadAddress
from atm.model.jsontext import Json


def resolve(caller: Caller, address: Address) -> Address:
    """An address on another machine, as it is stored."""
    raise BadAddress(f"{address} is on another machine, and no relay is configured")


def queued(caller: Caller, to: Address) -> None:
    """Called once mail for `to` is in the outbox."""


def health(caller: Caller) -> Json | None:
    """The relay's state for `status`, with a one-line "summary". None when no relay is configured."""
    return None
