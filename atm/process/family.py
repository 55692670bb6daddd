"""Finding all that a program has started, with no list of pids, and ending it.

A process is known by a mark in its environment, by its parent or by its session. Each of these can be lost, so all
three are used. psutil is slow to import, so that waits until it is needed.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from atm.model.light_typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

COMMAND_VARIABLE = "ATM_COMMAND"  # holds the mark of one run of a command
GRACE_SECONDS = 5  # between SIGTERM and SIGKILL

_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh")
_TICK_SECONDS = 0.02


def unless_unreadable() -> suppress:
    """For a look at a process that may be gone or hidden. On macOS psutil can raise SystemError for one."""
    import psutil

    return suppress(psutil.Error, OSError, SystemError)


def is_alive(process: psutil.Process) -> bool:
    with unless_unreadable():
        return process.is_running() and process.status() != "zombie"
    return False


def is_shell(program: str) -> bool:
    return os.path.basename(program).lstrip("-") in _SHELLS


class Family:
    """The processes whose `mark_of` is one of `marks`, and what they started. `sessions` gives marks by session id."""

    def __init__(
        self, marks: Collection[str], mark_of: Callable[[psutil.Process], str], sessions: dict[int, str] | None = None
    ) -> None:
        self._marks, self._mark_of, self._sessions = marks, mark_of, sessions or {}
        self.processes: dict[psutil.Process, str] = {}

    def look(self) -> dict[psutil.Process, str]:
        """Each live one, and its mark. One that was seen is kept in sight, since it may lose what gave it away."""
        import psutil

        if sys.platform == "win32":
            return {}
        found = {process: mark for process, mark in self.processes.items() if is_alive(process)}
        sessions = {}
        for process in psutil.process_iter():
            with unless_unreadable():
                sessions[process] = os.getsid(process.pid)
                if (mark := self._mark_of(process)) in self._marks:
                    found[process] = mark
                    found |= dict.fromkeys(_hidden_shells_above(process), mark)
        leaders = self._sessions | {process.pid: mark for process, mark in found.items()}
        found = {process: leaders[leader] for process, leader in sessions.items() if leader in leaders} | found
        for process, mark in [*found.items()]:
            with unless_unreadable():
                if process.parent() not in found:
                    found = dict.fromkeys(process.children(recursive=True), mark) | found
        self.processes = {each: mark for each, mark in found.items() if each.pid != os.getpid() and is_alive(each)}
        return self.processes

    def end(self, grace: float, may_ask: Callable[[psutil.Process], bool] = lambda _: True) -> set[str]:
        """Ask each to exit, and kill what is left after `grace` seconds. Returns the marks of what was killed."""
        asked, killed, began = set(), set(), time.monotonic()
        while self.look() and (waited := time.monotonic() - began) < 2 * grace:
            for process, mark in self.processes.items():
                with unless_unreadable():
                    if waited >= grace:
                        killed.add(mark)
                        process.kill()
                    elif process not in asked and may_ask(process):
                        asked.add(process)
                        process.terminate()
            time.sleep(min(_TICK_SECONDS + waited / 10, 0.2))
        return killed


def end_command(pid: int, mark: str = "") -> None:
    """End a command that was started in a session of its own, with all its children. It may have exited already.

    `mark` is what it was given as COMMAND_VARIABLE. Without it, a daemon that has left both its parent and its
    session is spared.
    """

    def mark_of(process: psutil.Process) -> str:
        return process.environ().get(COMMAND_VARIABLE, "") if mark else ""

    Family([mark] if mark else [], mark_of, {pid: mark}).end(GRACE_SECONDS)


def _hidden_shells_above(process: psutil.Process) -> list[psutil.Process]:
    """macOS hides the environment of its own shells. One whose child has the mark passed it on."""
    shells = []
    with unless_unreadable():
        while (parent := process.parent()) and is_shell(parent.name()) and not parent.environ():
            shells.append(process := parent)
    return shells


if __name__ == "__main__":
    end_command(int(sys.argv[2]), sys.argv[1])
