"""The check that lets a hook leave at once: nothing has changed since its session's note was written.

This runs after every tool call of every agent, so it imports next to nothing, not even `json`.
Anything odd makes it say "not quiet", and the full hook then deals with it.
"""

import os
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

# The moments in a client's work at which a hook runs.
START, PROMPT, TOOL, TURN_END, FILE, END = "start", "prompt", "tool", "turn end", "file", "end"
BUSY, IDLE, GONE = "busy", "idle", "gone"
SESSIONS, JOINED = "sessions", "joined"  # folders in the mail root

_SAFELY = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_NOTE_BYTES = 1024 * 1024
_STATE_BYTES = 16


class _Plain:
    """What `json.loads` configures its scanner with."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def parse(data: bytes) -> "Any":
    """`json.loads` by its own C scanner. The package around that costs most of an interpreter start."""
    from _json import make_scanner

    return make_scanner(_Plain)(data.decode(errors="replace"), 0)[0]  # type: ignore[arg-type]


def is_plain_id(session: str) -> bool:
    return len(session) <= 64 and session.isascii() and session.replace("-", "").replace("_", "").isalnum()


def surroundings(environ: "Mapping[str, str]") -> list[str]:
    return [environ.get(name, "").strip() for name in ("ATM_IDENTITY", "ATM_TEAM")]


def stamps(paths: "Iterable[str]") -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for path in paths:
        try:
            info = os.lstat(path)
            found[path] = [info.st_size, info.st_mtime_ns, info.st_ino]
        except OSError:
            found[path] = []
    return found


def binding(root: str, sessions: "Iterable[str]") -> str | None:
    """The file in which `atm join` named a member for the client above us, or for one of these sessions."""
    names = _names(os.path.join(root, JOINED))
    keys = list(sessions)
    if any(name.startswith("process.") for name in names):
        from atm.agents.processes import nearest_client

        keys[:0] = [client.key] if (client := nearest_client()) else []
    return next((key for key in keys if key in names), None)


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


def rung(due_folder: str, next_due: int) -> bool:
    """Whether a deadline in the team has passed."""
    moments = [int(start) for name in _names(due_folder) if (start := name.partition("=")[0]).isdecimal()]
    now = time.time_ns() // 1_000_000
    return any(0 < moment <= now for moment in [*moments, next_due])


def settle(root: str, session: str, moment: str) -> bool:
    """True if the hook has nothing to do but keep presence, which is then done."""
    if not is_plain_id(session):
        return False
    folder, around = os.path.join(root, SESSIONS), surroundings(os.environ)
    if not around[0] and not binding(root, [session]):
        return True
    if moment in (START, END) or not stat.S_ISDIR(os.lstat(folder).st_mode):
        return False
    stem = os.path.join(folder, session)
    with _Opened(f"{stem}.json", os.O_RDONLY) as fd:
        note = parse(os.read(fd, min(os.fstat(fd).st_size, _NOTE_BYTES)))
    to_do = {TURN_END: note["waking"] or note["duties"], FILE: note["waking"]}
    if to_do.get(moment, note["unread"] or not note["introduced"]) or note["surroundings"] != around:
        return False
    if note["linked"] or stamps(note["stamps"]) != note["stamps"] or rung(note["due_folder"], note["next_due"]):
        return False
    if note["process"] and not _locked(f"{stem}.lock"):
        return False
    with _Opened(f"{stem}.state", os.O_RDWR) as fd:
        state, ends = read_state(fd)
        if state != GONE and moment != FILE:
            write_state(fd, *state_after(moment, state, ends))
    return state != GONE


class _Opened:
    def __init__(self, path: str, flags: int) -> None:
        self._fd = os.open(path, flags | _SAFELY)

    def __enter__(self) -> int:
        if not stat.S_ISREG(os.fstat(self._fd).st_mode):
            os.close(self._fd)
            raise OSError("not a regular file")
        return self._fd

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)


def _locked(path: str) -> bool:
    if sys.platform != "win32":
        import fcntl

        with _Opened(path, os.O_RDONLY) as fd:
            try:
                fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return False


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
