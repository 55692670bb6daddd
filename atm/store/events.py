"""What befell a team's members, for the report: pauses, dialogs and restarts. Writing it can never fail a command."""

from __future__ import annotations

import os
from contextlib import suppress

from atm.model.errors import AtmError
from atm.model.jsontext import Json, parse_line, to_line
from atm.model.light_typing import NamedTuple
from atm.model.times import parse_timestamp, timestamp
from atm.store import clock, files
from atm.store.layout import Team
from atm.store.lock import Lock

PAUSE, PAUSE_END = "pause", "pause_end"  # both have `cause` and `reason`
DIALOG, DIALOG_END = "dialog", "dialog_end"  # both have `reason`
RESTART = "restart"  # it has `reason`
RESTART_END = "restart_end"  # its client is ready again
SET_ASIDE = "set_aside"  # from its worktree. `reason` says where to
PUT_BACK = "put_back"  # by a worker that could not go on. It has `task_id` and `reason`

_NAME = "events.jsonl"
_ROTATE_BYTES = 1024 * 1024  # one older file is kept


class Event(NamedTuple):
    at: int
    kind: str
    member: str
    keys: Json  # the end of something has `began`, in milliseconds like `at`


def append(team: Team, kind: str, member: str, **keys: object) -> None:
    path = team.file(_NAME)
    line = to_line({"timestamp": timestamp(clock.now()), "kind": kind, "member": member, **keys})
    with suppress(OSError, AtmError), Lock(f"{path}.lock", wait=2):
        if os.path.lexists(path) and os.lstat(path).st_size > _ROTATE_BYTES:
            files.rename(path, f"{path}.1")
        fd = files.open_file(path, os.O_RDWR | os.O_APPEND | os.O_CREAT)
        try:
            size = os.fstat(fd).st_size
            torn = size and files.read_at(fd, 1, size - 1) != b"\n"
            files.write_all(fd, b"\n" + line if torn else line)
            files.sync(fd)
        finally:
            os.close(fd)


def since(team: Team, moment: int) -> list[Event]:
    """Oldest first. A damaged line is left out."""
    found = []
    for name in (f"{_NAME}.1", _NAME):
        for line in (files.read_file(team.file(name), 2 * _ROTATE_BYTES) or b"").splitlines():
            with suppress(ValueError, LookupError, AttributeError, TypeError):
                keys = parse_line(line)
                at, kind, member = parse_timestamp(keys.pop("timestamp")), keys.pop("kind"), keys.pop("member")
                if at >= moment:
                    found.append(Event(at, str(kind), str(member), keys))
    return found
