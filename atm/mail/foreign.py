"""Where the core meets other tools' teams."""

from __future__ import annotations

from atm.mail.caller import Caller
from atm.model.address import Address
from atm.model.records import Record


def adopt(caller: Caller, name: str) -> str | None:
    """Called for a team that is not in the mail root. Returns its name if it has now been brought in."""
    return None


def adoptable(caller: Caller) -> dict[str, int]:
    """Teams that could be adopted, and how many members each has."""
    return {}


def forward(caller: Caller, to: Address, message: Record) -> bool:
    """Called once `message` is stored. True if it was also handed to a linked team that will show it."""
    return False


def collect(caller: Caller, address: Address) -> list[str]:
    """Called before an inbox is read: bring in mail from a linked team. Returns more files to watch."""
    return []
