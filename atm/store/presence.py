"""Who is there. A waiter counts only while it holds a kernel lock, so a killed one never does."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from atm.model.errors import AtmError
from atm.store import files
from atm.store.layout import Folder, Team
from atm.store.lock import Lock, is_held

ANY_MAIL = "any"


class Presence(NamedTuple):
    state: str = "offline"
    last_seen: int | None = None
    waiting_for: tuple[str, ...] = ()  # ANY_MAIL, or the id of a message whose answer is awaited


def folder(team: Team, name: str) -> Folder:
    return team.folder("presence").folder(name)


@contextmanager
def listening(team: Team, name: str, waiting_for: str) -> Iterator[None]:
    """Show this member as listening. Where that cannot be written, it just waits unseen."""
    with ExitStack() as stack:
        with suppress(OSError, AtmError):
            path = folder(team, name).file(f"listen.{waiting_for}.{os.urandom(4).hex()}")
            # Locked before it gets its name, so an unlocked one is always dead and safe to remove.
            lock = stack.enter_context(Lock(files.aside(path)))
            os.rename(lock.path, path)
            stack.callback(files.remove, path)
        yield


def look(team: Team, name: str) -> Presence:
    place = folder(team, name)
    names = place.names()
    waiting = []
    for each in names:
        if each.startswith("listen."):
            with suppress(OSError, AtmError):
                if is_held(place.file(each)):
                    waiting.append(each.split(".")[1])
                else:
                    files.remove(place.file(each))
    last_seen = os.lstat(place.path).st_mtime_ns // 1_000_000 if os.path.lexists(place.path) else None
    return Presence("listening" if waiting else "offline", last_seen, tuple(waiting))
