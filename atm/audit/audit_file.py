"""The audit log: one line for each thing done. Writing it can never fail a command."""

from __future__ import annotations

import os
from contextlib import suppress

from atm.model.errors import AtmError
from atm.model.jsontext import Json, to_line
from atm.store import files
from atm.store.layout import Root
from atm.store.lock import Lock

LEVELS = ("trace", "debug", "info", "warn", "error", "off")
ROTATE_BYTES = 16 * 1024 * 1024
KEPT_FILES = 5


def path(root: Root) -> str:
    """The current file. Older ones add .1, .2 and so on."""
    return root.folder("logs").file("atm.log.jsonl")


def write(root: Root, event: Json) -> str | None:
    """Append an event. Returns the cause if that failed."""
    try:
        target = path(root)
        if not os.path.isdir(root.path):
            return None  # a mistyped command should not leave a mail root behind
        # One O_APPEND write needs no lock, and lands whole even in a file that is being rotated.
        fd = files.open_file(target, os.O_RDWR | os.O_APPEND | os.O_CREAT)
        try:
            size = os.fstat(fd).st_size
            torn = size and files.read_at(fd, 1, size - 1) != b"\n"
            os.write(fd, b"\n" + to_line(event) if torn else to_line(event))
        finally:
            os.close(fd)
    except (OSError, AtmError) as error:
        return str(error)
    if size > ROTATE_BYTES:
        with suppress(OSError, AtmError):
            _rotate(target)
    return None


def _rotate(target: str) -> None:
    with Lock(f"{target}.lock", wait=0):
        if os.path.getsize(target) <= ROTATE_BYTES:
            return  # someone else just did
        for age in range(KEPT_FILES - 2, 0, -1):
            with suppress(FileNotFoundError):
                os.replace(f"{target}.{age}", f"{target}.{age + 1}")
        os.replace(target, f"{target}.1")
