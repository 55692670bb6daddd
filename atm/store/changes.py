"""Waiting for files to change. Polling with stat works in every sandbox and on every file system."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from atm.store import clock, files

_TICK, _SLOW_TICK = 0.016, 0.04
_TICK_PER_FILE = 0.001  # a long list is polled less often, to stay under 1% of a core


class Changes:
    """Make it, look at the files, then `wait`: a change after it was made is never missed."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = list(paths)
        self._last = self._stamps()

    def wait(self, seconds: float, stop: Callable[[], bool] | None = None, *, slowly: bool = False) -> bool:
        """True as soon as a file has changed; False after `seconds`, or once `stop()` is true."""
        deadline = time.monotonic() + seconds
        tick = (_SLOW_TICK if slowly else _TICK) + _TICK_PER_FILE * (len(self._paths) - 1)
        while (stamps := self._stamps()) == self._last:
            left = deadline - time.monotonic()
            if left <= 0 or (stop and stop()):
                return False
            clock.pause(tick if tick < left else left)
        self._last = stamps
        return True

    def _stamps(self) -> list[list[int]]:
        return [files.stamp(path) for path in self._paths]
