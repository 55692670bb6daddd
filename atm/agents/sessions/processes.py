"""The agent client that this process runs under. psutil is slow to import, so that waits until it is needed."""

from __future__ import annotations

import os
import sys

from atm.agents import adapters
from atm.agents.adapters.base import Adapter
from atm.model.light_typing import NamedTuple

STARTED_BY_RUN = "ATM_RUN_PID"

_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh")
_INTERPRETERS = ("node", "bun", "python")
_DEPTH = 32


class Command(NamedTuple):
    """A command line that runs a client."""

    adapter: Adapter
    program: str
    arguments: list[str]


class Process(NamedTuple):
    pid: int
    parent: int
    key: str  # pids recur, but not with the same start time
    words: list[str]

    @property
    def is_shell(self) -> bool:
        return os.path.basename(self.words[0]).lstrip("-") in _SHELLS


def client_in(words: list[str]) -> Command | None:
    for at in (0, _program_at(words)):
        for adapter in adapters.every():
            if adapter.is_program(words[at]):
                return Command(adapter, words[at], words[at + 1 :])
    return None


def command_of(process: Process, adapter: Adapter) -> Command:
    """The command line of a process that runs this client's hooks, whatever its program is called."""
    at = _program_at(process.words)
    return Command(adapter, process.words[at], process.words[at + 1 :])


def find(pid: int) -> Process | None:
    """A running process, or None."""
    import psutil

    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE:
                return None
            started = process.create_time()
            if sys.platform == "linux":
                # Ticks since boot, which stay the same when the clock is set.
                stamp = str(round((started - psutil.boot_time()) * os.sysconf("SC_CLK_TCK")))
            else:
                stamp = _calendar_stamp(started)
            return Process(pid, process.ppid(), f"process.{pid}.{stamp}", process.cmdline() or [""])
    except (psutil.Error, OSError):
        return None


def ancestors(pid: int) -> list[Process]:
    """That process, its parent, and so on."""
    found: list[Process] = []
    while pid and len(found) < _DEPTH and (process := find(pid)):
        found.append(process)
        pid = process.parent
    return found


def above() -> list[Process]:
    """Our ancestors, up to the nearest client or to what `atm run` started, which has a name of its own."""
    started, found = os.environ.get(STARTED_BY_RUN), []
    for each in ancestors(os.getppid()) if started != str(os.getpid()) else ():
        found.append(each)
        if client_in(each.words) or str(each.pid) == started:
            break
    return found


def caller_of_command() -> Process | None:
    """The program that started this very command, with nothing but shells or a wrapper such as `timeout` between."""
    started = os.environ.get(STARTED_BY_RUN)
    for each in ancestors(os.getppid()):
        wraps_us = len(sys.argv) > 1 and each.words[1 - len(sys.argv) :] == sys.argv[1:] and not client_in(each.words)
        if str(each.pid) == started or not (each.is_shell or wraps_us):
            return each
    return None


def is_under_run(process: Process) -> bool:
    """Whether `atm run` started it, directly or through a launcher, and not through another client."""
    for each in ancestors(process.pid):
        if each.pid != process.pid and client_in(each.words):
            break
        if str(each.pid) == os.environ.get(STARTED_BY_RUN):
            return True
    return False


def runs_command(pid: int, *, since: int) -> bool:
    """Whether something that `pid` started after that time, in milliseconds, is still running."""
    import psutil

    try:
        # On Linux, start times are up to a second early.
        return any(
            each.create_time() > since / 1000 - 1
            for each in psutil.Process(pid).children(recursive=True)
            if each.pid != os.getpid()
        )
    except psutil.Error:
        return False


def has_terminal(pid: int, first: int, in_front: str) -> bool:
    """Whether keys typed at the terminal that `first` was started in go to `pid`.

    `in_front` is what tmux calls the leader of that terminal's foreground job.
    """
    import psutil

    if sys.platform == "win32" or first not in [each.pid for each in ancestors(pid)]:
        return False
    try:
        process, leader = psutil.Process(pid), psutil.Process(os.getpgid(pid))
        names = (leader.name(), os.path.basename("".join(leader.cmdline()[:1]).partition(" ")[0]).lstrip("-"))
        same_terminal = process.terminal() == psutil.Process(first).terminal()
        return same_terminal and in_front in names and process.status() != psutil.STATUS_STOPPED
    except (psutil.Error, OSError):
        return False


def _program_at(words: list[str]) -> int:
    if os.path.basename(words[0]).lower().startswith(_INTERPRETERS):
        return next((at for at, word in enumerate(words) if at and not word.startswith("-")), 0)
    return 0


def _calendar_stamp(seconds: float) -> str:
    """Such as Dec51504052026: the form that stored keys have where there are no ticks."""
    import time

    return "".join(time.asctime(time.gmtime(seconds)).split()[1:]).replace(":", "")
