"""The check that lets a hook leave at once: nothing has changed since its session's last full hook.

This runs for most events of every agent, so it imports little. Anything odd makes it say "there may be work",
and the full hook then deals with it.
"""

from __future__ import annotations

import json
import os
import time

from atm.agents.adapters.base import FILE, PROMPT, TOOL, TURN_END, TYPE_CHECKING
from atm.store import files
from atm.store.lock import is_held

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

BUSY, IDLE, GONE = "busy", "idle", "gone"
SESSIONS, JOINED = "sessions", "joined"  # folders in the mail root

_STATE_BYTES = 16


def is_plain_id(session: str) -> bool:
    return len(session) <= 64 and session.isascii() and session.replace("-", "").replace("_", "").isalnum()


def surroundings(environ: Mapping[str, str]) -> list[str]:
    return [environ.get(name, "").strip() for name in ("ATM_IDENTITY", "ATM_TEAM")]


def stamps(paths: Iterable[str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for path in paths:
        try:
            info = os.lstat(path)
            found[path] = [info.st_size, info.st_mtime_ns, info.st_ino]
        except OSError:
            found[path] = []
    return found


def state_after(moment: str, state: str, ends: int) -> tuple[str, int]:
    """A session's state, and how many turn ends it has had with no tool call or new turn between them."""
    if moment == TURN_END:
        return IDLE, ends + 1
    if moment == FILE:
        return state, ends
    return BUSY, 0 if moment == TOOL or state != BUSY else ends


def read_state(fd: int) -> tuple[str, int]:
    state, _, ends = os.read(fd, _STATE_BYTES).decode("ascii", "replace").strip().partition(" ")
    return (state, int(ends)) if state in (BUSY, IDLE) and ends.isdecimal() else (GONE, 0)


def write_state(fd: int, state: str, ends: int) -> None:
    """In place and at one length, so it needs no lock and no free space. Its time is the heartbeat."""
    os.lseek(fd, 0, os.SEEK_SET)
    os.write(fd, f"{state} {ends}".ljust(_STATE_BYTES).encode())


def deadline_passed(due_folder: str, next_due: int) -> bool:
    moments = [int(start) for name in files.names_in(due_folder) if (start := name.partition("=")[0]).isdecimal()]
    now = time.time_ns() // 1_000_000
    return any(0 < moment <= now for moment in [*moments, next_due])


def nothing_to_do(root: str, session: str, moment: str) -> bool:
    """True if the hook need only record that it ran, which is then done."""
    if not is_plain_id(session):
        return False
    folder, around = os.path.join(root, SESSIONS), surroundings(os.environ)
    if not around[0] and not files.names_in(os.path.join(root, JOINED)):
        return True
    if moment not in (PROMPT, TOOL, TURN_END, FILE) or not files.is_folder(folder):
        return False
    stem = os.path.join(folder, session)
    info = json.loads(files.read_file(f"{stem}.json") or b"{}")
    to_do = {TURN_END: info["waking"] or info["duties"], FILE: info["waking"]}
    if to_do.get(moment, info["unread"] or not info["introduced"]) or info["surroundings"] != around:
        return False
    if (
        info["linked"]
        or stamps(info["stamps"]) != info["stamps"]
        or deadline_passed(info["due_folder"], info["next_due"])
    ):
        return False
    if info["process"] and not is_held(f"{stem}.lock"):
        return False
    fd = files.open_file(f"{stem}.state", os.O_RDWR)
    try:
        state, ends = read_state(fd)
        if state != GONE and moment != FILE:
            write_state(fd, *state_after(moment, state, ends))
    finally:
        os.close(fd)
    return state != GONE
