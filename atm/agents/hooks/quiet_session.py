"""What the after-tool script does, for set-ups that start Python after every tool call. It imports not even `json`.

A tool hook with nothing to do leaves `sessions/ID.quiet`: the event's name, the environment that decides who it is,
and the files that could give it work. The next such hook leaves at once if the mark is newer than them all.
"""

import os
import time

SUFFIX = ".quiet"
LASTS_MILLIS = 20_000  # then a hook runs in full, and records that the session was seen


def heading(event: str) -> list[str]:
    return [event, os.environ.get("ATM_IDENTITY", ""), os.environ.get("ATM_TEAM", "")]


def still_quiet(root: str, payload: bytes) -> bool:
    session = _only_value(payload, b'"session_id"')
    mark = os.path.join(root, "sessions", session + SUFFIX)
    if not session.replace("-", "").isalnum() or not os.path.isfile(mark):
        return False
    with open(mark, "rb") as file:
        made, lines = os.fstat(file.fileno()).st_mtime_ns, os.fsdecode(file.read(65536)).split("\n")
    expected = heading(_only_value(payload, b'"hook_event_name"'))
    if lines[: len(expected)] != expected or not 0 <= time.time_ns() - made < LASTS_MILLIS * 1_000_000:
        return False
    # A file's change time cannot be set back, as its modification time can.
    return all(os.lstat(path).st_ctime_ns < made for path in lines[len(expected) :] if os.path.lexists(path))


def _only_value(payload: bytes, key: bytes) -> str:
    """Quotes inside JSON text are escaped, so a key that occurs once is the real one."""
    return payload.partition(key)[2].split(b'"', 2)[1].decode() if payload.count(key) == 1 else ""
