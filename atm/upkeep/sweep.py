"""Removing shared files that no mail names, and what crashes left half-written."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress

from atm.store import files
from atm.store.layout import Team
from atm.store.log import Log
from atm.upkeep import rewriting

# Anything younger may belong to a command that is still under way.
GRACE_MILLIS = 3_600_000
_SEND_MILLIS = 2_000  # how long after a message's timestamp its file may have been stored
# Bytes are searched, not parsed, so that a damaged line or one of a newer format keeps its file too.
_REFERENCE = re.compile(rb'"file"\s{0,9}:\s{0,9}"(\w{1,64})\\?/')
_OVERLAP = 128


def shared_files(team: Team, released: dict[str, int], now: int) -> list[int]:
    """Returns the size of each file removed. `released` is as in `Compacted`."""
    share = team.folder("share")
    if not share.names():
        return []
    sizes = []
    with rewriting.lock(team):
        for name in set(share.names()).difference(named(team)):
            folder = share.folder(name)
            for file in files.names_in(folder.path):
                # A send stores or touches its file before its message, which may not have arrived yet.
                idle_since = max(now - GRACE_MILLIS, min(released.get(f"{name}/{file}", 0) + _SEND_MILLIS, now))
                if not rewriting.is_aside(file):
                    sizes += _remove_unless_touched(folder.file(file), idle_since)
            with suppress(OSError):
                os.rmdir(folder.path)
    return sizes


def leftovers(folder: str, now: int, skip: tuple[str, ...] = ()) -> list[int]:
    """Remove old files and folders that were named by `files.aside`. Returns the size of each."""
    sizes = []
    for entry in rewriting.walk(folder, skip):
        with suppress(FileNotFoundError):
            if rewriting.is_aside(entry.name):
                parts = [entry, *rewriting.walk(entry.path)] if entry.is_dir(follow_symlinks=False) else [entry]
                stats = [each.stat(follow_symlinks=False) for each in parts]
                if max(each.st_mtime_ns for each in stats) // 1_000_000 < now - GRACE_MILLIS:
                    (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
                    sizes.append(sum(each.st_size for each in stats))
    return sizes


def named(team: Team) -> Iterator[str]:
    """The folders under share/ that the team's mail names."""
    quarantine = team.folder("quarantine")
    for path in [team.board, *map(team.inbox_path, team.inbox_names()), *map(quarantine.file, quarantine.names())]:
        with Log(path) as log:
            last = b""
            for chunk in rewriting.chunks(log, 0, log.size):
                yield from (name.decode() for name in _REFERENCE.findall(last + chunk))
                last = chunk[-_OVERLAP:]


def _remove_unless_touched(path: str, idle_since: int) -> list[int]:
    if os.path.isdir(path) or os.lstat(path).st_mtime_ns // 1_000_000 > idle_since:
        return []
    # Moved before the last look: a send has then either touched it already, or will store a new one.
    os.rename(path, moved := files.aside(path))
    info = os.lstat(moved)
    if info.st_mtime_ns // 1_000_000 > idle_since:
        files.rename(moved, path)
        return []
    os.unlink(moved)
    return [info.st_size]
