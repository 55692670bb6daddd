"""Progress of long work. Silent unless a front end with a terminal asks for it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUIET_SECONDS = 0.25
_SHOW: ContextVar[Callable[[str], object] | None] = ContextVar("show", default=None)


@contextmanager
def shown_by(show: Callable[[str], object]) -> Iterator[None]:
    """For this block and this thread only. `show` is given one line to show in place, or "" to erase it."""
    token = _SHOW.set(show)
    try:
        yield
    finally:
        _SHOW.reset(token)


class Meter:
    def __init__(self, label: str, total: int) -> None:
        self._label = label
        self._total = max(total, 1)
        self._last = time.monotonic()
        self._show = _SHOW.get()
        self._shown = False

    def __enter__(self) -> Meter:
        return self

    def __exit__(self, *_: object) -> None:
        if self._show and self._shown:
            self._show("")

    def reach(self, done: int) -> None:
        if self._show and time.monotonic() - self._last > _QUIET_SECONDS:
            self._show(f"{self._label}: {min(100, 100 * done // self._total)}%")
            self._last, self._shown = time.monotonic(), True
