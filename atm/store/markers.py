"""Empty files whose names say where to look. Each is made before its message, so none is ever missing."""

from __future__ import annotations

import os

from atm.model.address import Address
from atm.model.light_typing import NamedTuple
from atm.store import clock, files
from atm.store.layout import Team, address_in, file_name


class Alarm(NamedTuple):
    """Something in `inbox` may expire or fall due at `moment`."""

    moment: int
    inbox: Address
    path: str


def note_sent(team: Team, to: Address) -> None:
    """The sent log: an inbox outside `team` holds mail from it."""
    path = team.folder("sent").file(file_name(to))
    if not os.path.lexists(path):
        files.touch(path)


def sent_to(team: Team) -> list[Address]:
    return [address for name in team.folder("sent").names() if (address := address_in(name))]


def alarm(team: Team, moment: int, inbox: Address) -> Alarm:
    return Alarm(moment, inbox, team.folder("due").file(f"{moment}={file_name(inbox)}"))


def set_alarm(team: Team, moment: int, inbox: Address) -> None:
    files.touch(alarm(team, moment, inbox).path)


def seconds_until_due(team: Team) -> float:
    """How long a waiter may sleep before it must look at deadlines again. Others can set an alarm at any time."""
    soonest = [(each.moment - clock.now()) / 1000 for each in alarms(team)]
    return min([1.0, *(left + 0.005 for left in soonest if left > 0)])


def alarms(team: Team, by: int | None = None) -> list[Alarm]:
    """The alarms that ring by then, or all."""
    folder = team.folder("due")
    found = []
    for name in files.names_in(folder.path):
        moment, _, rest = name.partition("=")
        if moment.isdecimal() and (by is None or int(moment) <= by) and (inbox := address_in(rest)):
            found.append(Alarm(int(moment), inbox, folder.file(name)))
    return sorted(found)
