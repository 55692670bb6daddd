"""Running the person's check or set-up line in a worktree. `atm.teams.trust` has allowed it."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from atm.git import environment
from atm.git.run import without_repository
from atm.process.command import Echo, NotStarted, running

_TICK_SECONDS = 0.01


class Stopped(Exception):
    """atm was told to stop, so the command says nothing about the work."""


class Shell(NamedTuple):
    project: str
    environ: Mapping[str, str]
    seconds: float
    warn: Callable[[str], object]
    stopping: Callable[[], bool] = lambda: False
    locks: tuple[int, ...] = ()

    def failure(self, line: str, folder: str, echo: Echo | None = None) -> str | None:
        """None if it exits 0, and otherwise how it ended and the end of its output."""
        environ, _ = environment.for_worktree(self.project, folder, without_repository(self.environ))
        began, words = time.monotonic(), ["/bin/sh", "-c", "--", line]
        try:
            with running(words, "", environ=environ, cwd=folder, echo=echo, locks=self.locks) as command:
                while (status := command.status) is None and (spent := time.monotonic() - began) < self.seconds:
                    if self.stopping():
                        raise Stopped
                    time.sleep(min(_TICK_SECONDS + spent / 50, 0.2))
        except NotStarted as error:
            return f"`{line}` could not be started in {folder}: {error}"
        said = command.last_words()
        if status is None:
            return f"`{line}` was ended after {self.seconds:g}s.\n{said}".strip()
        if warning := environment.for_worktree(self.project, folder, self.environ)[1]:
            self.warn(warning)
        how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        return f"`{line}` {how}.\n{said}".strip() if status else None
