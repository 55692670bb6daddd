"""The check that lets a hook leave at once: nothing has changed since its session's last full hook.

This runs for most events of every agent, so it imports little. Anything odd makes it say "there may be work",
and the full hook then deals with it.
"""

from __future__ import annotations

import json
import os
import time

from atm.agents.adapters.base import FILE, PROMPT, START, TOOL, TURN_END, TYPE_CHECKING, Event
from atm.store import files
from atm.store.lock import is_held

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

# A session's states. It is ASKING at a permission dialog, and FAILED once an API error has ended its turn.
BUSY, IDLE, ASKING, FAILED, GONE = "busy", "idle", "asking", "failed", "gone"
RESTING = (IDLE, FAILED)
SESSIONS, JOINED = "sessions", "joined"  # folders in the mail root
QUIET = ".quiet"

_STATE_BYTES = 16


def is_plain_id(session: str) -> bool:
    return len(session) <= 64 and session.isascii() and session.replace("-", "").replace("_", "").isalnum()


def surroundings(environ: Mapping[str, str]) -> list[str]:
    return [environ.get(name, "").strip() for name in ("ATM_IDENTITY", "ATM_TEAM")]


def stamps(paths: Iterable[str]) -> dict[str, list[int]]:
    return {path: files.stamp(path) for path in paths}


def state_after(moment: str, state: str, ends: int) -> tuple[str, int]:
    """A session's state, and how many turn ends it has had with no tool call or new turn between them."""
    if moment == TURN_END:
        return IDLE, ends + 1
    if moment == FILE:
        return state, ends
    return BUSY, 0 if moment == TOOL or state != BUSY else ends


def read_state(fd: int) -> tuple[str, int]:
    state, _, ends = os.read(fd, _STATE_BYTES).decode("ascii", "replace").strip().partition(" ")
    return (state, int(ends)) if state in (BUSY, ASKING, *RESTING) and ends.isdecimal() else (GONE, 0)


def write_state(fd: int, state: str, ends: int) -> None:
    """In place and at one length, so it needs no lock and no free space. Its time is the heartbeat."""
    os.lseek(fd, 0, os.SEEK_SET)
    os.write(fd, f"{state} {ends}".ljust(_STATE_BYTES).encode())


def deadline_passed(due_folder: str, next_due: int) -> bool:
    moments = [int(start) for name in files.names_in(due_folder) if (start := name.partition("=")[0]).isdecimal()]
    now = time.time_ns() // 1_000_000
    return any(0 < moment <= now for moment in [*moments, next_due])


def nothing_to_do(root: str, event: Event) -> bool:
    """True if the hook need only record that it ran, which is then done."""
    moment, folder, around = event.moment or "", os.path.join(root, SESSIONS), surroundings(os.environ)
    if not around[0] and not files.names_in(os.path.join(root, JOINED)):
        return True
    if not is_plain_id(event.session) or not files.is_folder(folder):
        return False
    stem = os.path.join(folder, event.session)
    info = json.loads(files.read_file(f"{stem}.json") or b"{}")
    client_pid = int(info["process"].split(".")[1]) if info.get("process") else os.getppid()
    if moment != FILE:
        files.remove(quiet_mark(root, client_pid))
    if moment == START or info["surroundings"] != around:
        return False
    if not info["member"]:
        return unchanged(info)  # nobody has joined since it was found to be nobody's
    if moment not in (PROMPT, TOOL, TURN_END, FILE) or event.ends_subagent or info["in_subagent"]:
        return False
    if not event.in_subagent and not (_nothing_to_say(info, moment) and unchanged(info)):
        return False
    if info["process"] and not is_held(f"{stem}.lock"):
        return False
    fd = files.open_file(f"{stem}.state", os.O_RDWR)
    try:
        state, ends = read_state(fd)
        if event.in_subagent:
            return state != ASKING
        if state == GONE:
            return False
        if moment != FILE:
            write_state(fd, *state_after(moment, state, ends))
    finally:
        os.close(fd)
    if moment == TOOL and not info["held"] and info["process"] and client_pid == os.getppid():
        mark_quiet(root, info)
    return True


def unchanged(info: Mapping[str, Any]) -> bool:
    """Whether the files are as the last full hook found them, and no deadline has passed."""
    return stamps(info["stamps"]) == info["stamps"] and not deadline_passed(info["due_folder"], info["next_due"])


def quiet_mark(root: str, client_pid: int) -> str:
    """The shell script builds the same name."""
    return os.path.join(root, SESSIONS, f"{client_pid}-{os.environ.get('ATM_IDENTITY', '')}{QUIET}")


def mark_quiet(root: str, info: Mapping[str, Any]) -> None:
    """Let the shell script skip this client's tool hooks for as long as the mark is newer than its inbox.

    The mark gets its time before the last look at the inbox, so whatever is appended after that look is at least as
    new as the mark, whoever wrote it. For all else that gives a hook work, the waker removes the mark.
    """
    if not info["waker"] or os.sep in os.environ.get("ATM_IDENTITY", ""):
        return
    mark = quiet_mark(root, os.getppid())
    files.write_file(ready := files.aside(mark), os.fsencode(f"{info['waker']} {info['inbox']}\n"), durable=False)
    if unchanged(info):
        os.rename(ready, mark)
    else:
        files.remove(ready)


def _nothing_to_say(info: Mapping[str, Any], moment: str) -> bool:
    if info["linked"] or info["unconfirmed"]:
        return False
    if moment == TURN_END:
        return not (info["waking"] or info["duties"])
    if moment == FILE:
        return not info["waking"]
    return info["introduced"] and not info["unread"]
