"""The agent client that this process runs under. psutil is slow to import, so that waits until it is needed."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from atm.agents import adapters
from atm.agents.adapters.base import Adapter
from atm.model.light_typing import TYPE_CHECKING, NamedTuple
from atm.process.family import is_shell, unless_unreadable

if TYPE_CHECKING:
    import psutil

STARTED_BY_RUN = "ATM_RUN_PID"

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
        return is_shell(self.words[0])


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

    with unless_unreadable():
        process = psutil.Process(pid)
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE:
                return None
            started = _started(process)
            if sys.platform == "linux":
                # Ticks since boot, which stay the same when the clock is set.
                stamp = str(round((started - psutil.boot_time()) * os.sysconf("SC_CLK_TCK")))
            else:
                stamp = _calendar_stamp(started)
            words = [""]
            with suppress(SystemError):  # it still runs, and a waker must not take it for dead
                words = process.cmdline() or words
            return Process(pid, process.ppid(), f"process.{pid}.{stamp}", words)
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


def commands_of(pid: int, *, since: int) -> dict[int, int]:
    """What `pid` started after that time, in milliseconds, and still runs: each pid, and its seconds of CPU time."""
    import psutil

    found = {}
    with unless_unreadable():
        for each in psutil.Process(pid).children(recursive=True):
            with unless_unreadable():
                # On Linux, start times are up to a second early.
                if each.pid != os.getpid() and _started(each) > since / 1000 - 1:
                    found[each.pid] = int(sum(each.cpu_times()[:4]))
    return found


def has_terminal(pid: int, first: int, in_front: str) -> bool:
    """Whether keys typed at the terminal that `first` was started in go to `pid`.

    `in_front` is what tmux calls the leader of that terminal's foreground job.
    """
    import psutil

    if sys.platform == "win32" or first not in [each.pid for each in ancestors(pid)]:
        return False
    with unless_unreadable():
        process, leader = psutil.Process(pid), psutil.Process(os.getpgid(pid))
        names = (leader.name(), os.path.basename("".join(leader.cmdline()[:1]).partition(" ")[0]).lstrip("-"))
        same_terminal = process.terminal() == psutil.Process(first).terminal()
        return same_terminal and in_front in names and process.status() != psutil.STATUS_STOPPED
    return False


def _started(process: psutil.Process) -> float:
    """On macOS `create_time` moves with the clock, in a long-running process. psutil's own key does not."""
    if sys.platform == "darwin" and (steady := getattr(process, "_ident", (0, None))[1]):
        return float(steady)
    return process.create_time()


def _program_at(words: list[str]) -> int:
    if os.path.basename(words[0]).lower().startswith(_INTERPRETERS):
        return next((at for at, word in enumerate(words) if at and not word.startswith("-")), 0)
    return 0


def _calendar_stamp(seconds: float) -> str:
    """Such as Dec51504052026: the form that stored keys have where there are no ticks."""
    import time

    return "".join(time.asctime(time.gmtime(seconds)).split()[1:]).replace(":", "")
