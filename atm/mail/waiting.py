"""The one way to block: look, sleep until a file changes, and look again."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable

from atm.caller import Caller
from atm.model.errors import UnknownTeam
from atm.store import clock, markers
from atm.store.changes import Changes


def until(
    caller: Caller,
    team: str,
    ready: Callable[[], bool],
    watched: Callable[[], Iterable[str]],
    seconds: float,
) -> bool:
    """True once `ready()` is. False after `seconds`, or once the caller is cancelled.

    `ready` is asked again whenever one of the files that `watched` names has changed. With no daemon, a waiter also
    keeps the team's deadlines.
    """
    deadline, folder = time.monotonic() + seconds, caller.root.team(team).path
    while not caller.cancelled():
        paths = set(watched())
        changes = Changes(paths)  # before the look, so that nothing after it is missed
        if not os.path.isdir(folder):
            raise UnknownTeam(f"{folder} was moved or removed during the wait", "See `atm teams` and `atm doctor`.")
        if ready():
            return True
        while paths.issuperset(watched()):  # the look may have found another file to watch
            left = deadline - time.monotonic()
            if left <= 0 or caller.cancelled():
                return False
            left = min(left, markers.seconds_until_due(caller.root.team(team)))
            if clock.is_shared_thread():
                caller.close_indexes()  # hundreds of waits would use up the process's files
            if changes.wait(left, caller.cancelled):
                break
            caller.extensions.run_due(team)
    return False
