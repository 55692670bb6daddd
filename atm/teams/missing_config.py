"""The mark of a missing config.json. It holds the id of that outage's one alert."""

from __future__ import annotations

import os
from contextlib import suppress

from atm.model.errors import BadFile
from atm.model.ids import derived_id, new_id, whole_id
from atm.store import files
from atm.store.layout import Team


def _path(team: Team) -> str:
    return team.file("missing-config.alert")


def alert_id(team: Team) -> str:
    """The same id for everyone who sees this outage. It takes no lock, so nothing can wedge it."""
    path = _path(team)
    if not os.path.lexists(path):
        files.write_file(path, new_id().encode(), replace=False)
    with suppress(OSError, BadFile, ValueError):
        if found := whole_id((files.read_file(path, 100) or b"").decode()):
            return found
    return derived_id(path, str(os.lstat(path).st_mtime_ns))  # racers agree on a damaged mark too


def end(team: Team) -> None:
    path = _path(team)
    if os.path.lexists(path):
        with suppress(OSError):
            os.rename(path, files.aside(path)) if os.path.isdir(path) else os.unlink(path)
