"""Checks of the mail root's files: ours, usable, private and plain."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from atm.caller import Caller
from atm.model.finding import Finding
from atm.model.text import shell_word
from atm.store import files
from atm.upkeep.checks import fix_command


def findings(caller: Caller, teams: list[str]) -> Iterator[Finding]:
    root = os.path.realpath(caller.root.path)
    if sys.platform == "win32" or not os.path.lexists(root):
        return
    foreign, locked, loose, read_only = [], [], [], []
    for path, info in _walk(root, os.path.join(root, "teams"), teams):
        needed = 0o700 if stat.S_ISDIR(info.st_mode) else 0o600
        if not (stat.S_ISDIR(info.st_mode) or stat.S_ISREG(info.st_mode)):
            error, remedy = (
                files.not_plain(path),
                f"Run `rm {shell_word(path)}`, and put the real one there if it has one.",
            )
            yield Finding("error", error.code, str(error), remedy)
        elif info.st_uid != os.geteuid() and os.geteuid() != 0:
            foreign.append(path)
        elif info.st_mode & needed != needed:
            locked.append(path)
        elif info.st_mode & 0o077:
            loose.append(path)
        elif not os.access(path, os.W_OK) and os.path.lexists(path):
            read_only.append(path)
    fix = f"Run {fix_command(caller.root.team(teams[0]) if len(teams) == 1 else None)}."
    if foreign:
        remedy = f"Run `sudo chown -R {os.geteuid()} {shell_word(root)}`."
        yield Finding("error", "ATM_PERMISSIONS_OWNER", f"another user owns {_some(foreign)}", remedy)
    if locked:
        message = f"you may not read or write {_some(locked)}"
        yield Finding("error", "ATM_PERMISSIONS_DENIED", message, fix, partial(_make_private, locked))
    if loose:
        message = f"other users have rights to {_some(loose)}"
        yield Finding("warning", "ATM_WARNING_PERMISSIONS_LOOSE", message, fix, partial(_make_private, loose))
    if read_only:
        refusal = files.explain(OSError(errno.EROFS, "it is read-only here", _some(read_only)), root)
        yield Finding("error", refusal.code, str(refusal), refusal.recovery)


def _walk(path: str, teams_folder: str, teams: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Passes over other teams, and what cannot be listed: its folder has been reported."""
    with suppress(FileNotFoundError, PermissionError):
        info = os.lstat(path)
        yield path, info
        for name in sorted(os.listdir(path)) if stat.S_ISDIR(info.st_mode) else ():
            if path != teams_folder or name in teams or not teams:
                yield from _walk(os.path.join(path, name), teams_folder, teams)


def _some(paths: list[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1} more" if paths[1:] else "")


def _make_private(paths: list[str]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            mode = os.lstat(path).st_mode
            if not stat.S_ISLNK(mode):
                os.chmod(path, 0o700 if stat.S_ISDIR(mode) else mode & 0o100 | 0o600)
