"""Where the core meets other tools' teams. Every hot command loads this, so the work is elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from atm.mail.caller import Caller
from atm.model.address import Address
from atm.model.records import Record
from atm.store.layout import Team

if TYPE_CHECKING:
    from atm.model.finding import Finding


def adopt(caller: Caller, name: str) -> str | None:
    """Called for a team that is not in the mail root. Returns its name if it has now been brought in."""
    from atm.mail import adoption

    return adoption.adopt(caller, name)


def adoptable(caller: Caller) -> dict[str, int]:
    """Teams that could be adopted, and how many members each has."""
    from atm.mail import adoption

    return adoption.adoptable(caller)


def findings(caller: Caller, team: Team) -> list[Finding]:
    """For `doctor`."""
    from atm.mail import adoption

    return adoption.findings(caller, team)


def forward(caller: Caller, to: Address, message: Record) -> bool:
    """Called once `message` is stored. True if it was also handed to a linked team that will show it."""
    return False


def collect(caller: Caller, address: Address) -> list[str]:
    """Called before an inbox is read: bring in mail from a linked team. Returns more files to watch."""
    return []


def refresh(caller: Caller, team: Team) -> bool:
    """Let a linked team and ours learn of each other's new members. True if the team is linked."""
    return False


@contextmanager
def claiming(caller: Caller, address: Address) -> Iterator[None]:
    """Around a claim: what atm is about to show must not be shown by a linked team too."""
    yield
