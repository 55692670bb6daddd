"""Progress of long work. Silent unless a front end with a terminal asks for it."""

from __future__ import annotations

import time
from collections.abc import Callable

# Set by the command line. It is given one line to show in place, or "" to erase it.
show: Callable[[str], None] | None = None

_QUIET_SECONDS = 0.25


class Meter:
    def __init__(self, label: str, total: int) -> None:
        self._label = label
        self._total = max(total, 1)
        self._last = time.monotonic()
        self._shown = False

    def __enter__(self) -> Meter:
        return self

    def __exit__(self, *_: object) -> None:
        if show and self._shown:
            show("")

    def reach(self, done: int) -> None:
        if show and time.monotonic() - self._last > _QUIET_SECONDS:
            show(f"{self._label}: {min(100, 100 * done // self._total)}%")
            self._last, self._shown = time.monotonic(), True
