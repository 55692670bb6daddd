"""Checks of a team's locks. As for a sender, the kernel says who holds one, and the pid is only shown."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from functools import partial

from atm.model import limits
from atm.model.finding import Finding
from atm.store.layout import Team
from atm.store.lock import Lock, is_held
from atm.store.log import Log
from atm.upkeep import rewriting
from atm.upkeep.checks import fix_command


def findings(team: Team) -> Iterator[Finding]:
    inboxes, long_work = team.folder("inboxes"), rewriting.lock(team).path
    names = [name for name in inboxes.names() if name.endswith(rewriting.LOCK_SUFFIXES)]
    held = {}
    for path in [*map(inboxes.file, names), f"{team.config}.lock", f"{team.board}.lock", long_work]:
        holder = _holder(path)
        if is_held(path):
            held[path] = holder
        elif holder[0] and holder == _holder(path):
            message = f"{path} was left by pid {holder[0]}, which no longer holds it; it blocks nobody"
            remedy = f"Run {fix_command(team)}."
            yield Finding("warning", "ATM_WARNING_STALE_MAILBOX_LOCK", message, remedy, partial(_evict, path))
    if holder_now := held.pop(long_work, None):
        yield Finding(
            "info", "ATM_UPKEEP_RUNNING", f"pid {holder_now[0]} runs gc, a backup or a restore of {team.name}"
        )
    deadline = time.monotonic() + limits.LOCK_SECONDS
    while held and time.monotonic() < deadline:
        time.sleep(0.02)
        held = {path: holder for path, holder in held.items() if is_held(path) and holder == _holder(path)}
    for path, (pid, _) in held.items():
        # In a sandbox a pid means another process than it does here, so the user must look first.
        end = f"If pid {pid} is a stuck atm, run `kill {pid}`" if pid.isdecimal() else "End the process that holds it"
        message = f"{path} has been held by pid {pid or 'unknown'} for longer than other commands wait"
        yield Finding("error", "ATM_MAILBOX_LOCK_TIMEOUT", message, f"{end}. Never delete a lock file.")


def _holder(path: str) -> tuple[str, int]:
    """The pid in a lock file, and when it was written: one process may take a lock again and again."""
    with Log(path) as log:
        if not log.size:
            return "", 0
        return log.read(0, 20).decode("ascii", "replace").strip(), os.lstat(path).st_mtime_ns


def _evict(path: str) -> None:
    with Lock(path):
        pass
