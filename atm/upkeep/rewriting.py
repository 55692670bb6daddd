"""What gc, backup and restore share: their lock, a still view of an inbox, and large files made aside."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from atm.model import limits
from atm.store import files
from atm.store.inbox import Inbox
from atm.store.layout import Team
from atm.store.lock import Lock
from atm.store.log import Log

LOCK_SUFFIXES = (".lock", ".claim", ".settle")
_WAIT_SECONDS = 60


def lock(team: Team) -> Lock:
    """While it is held, nobody else replaces an inbox or removes a shared file. Mail flows regardless."""
    return Lock(team.file("upkeep.lock"), wait=_WAIT_SECONDS)


def at_rest(inbox: Inbox) -> Log:
    """The log between two appends. Opened at any other time, its end might still be taken back."""
    with inbox.append_lock():
        return Log(inbox.path)


def chunks(log: Log, start: int, end: int) -> Iterator[bytes]:
    for offset in range(start, end, limits.MIB):
        yield log.read(offset, min(offset + limits.MIB, end))


@contextmanager
def draft(path: str) -> Iterator[BinaryIO]:
    """A new file, which is gone after the block unless the block has renamed it."""
    try:
        with open(files.open_file(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as file:
            yield file
    except OSError as error:
        error.filename = error.filename or path
        raise
    finally:
        files.remove(path)


def is_aside(name: str) -> bool:
    """Whether `files.aside` made this name."""
    return re.fullmatch(r"(?s)\..*\.[0-9a-f]{12}\.tmp", name) is not None


def flush(file: BinaryIO) -> None:
    file.flush()
    files.sync(file.fileno())


def publish(file: BinaryIO, path: str, target: str) -> None:
    """Durably put the draft at `path` in the place of `target`."""
    flush(file)
    file.close()
    files.rename(path, target)
    files.sync_folder(os.path.dirname(target))


def walk(folder: str, skip: tuple[str, ...] = ()) -> Iterator[os.DirEntry[str]]:
    """Everything under a folder, less what `skip` names at its top. Parents come first; links are not followed."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted((each for each in listing if each.name not in skip), key=lambda each: each.name)
    except FileNotFoundError:
        return
    for entry in entries:
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path)
