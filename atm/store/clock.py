"""Pausing, and the wall clock for timestamps and deadlines. Order and time-outs never depend on it."""

import os
import sys
import time
from _thread import get_ident
from collections.abc import Callable

_pauses: dict[int, Callable[[float], object]] = {}  # by thread


def now() -> int:
    return time.time_ns() // 1_000_000


def pause(seconds: float) -> None:
    """Sleep, or on a thread that many calls share, let the others run."""
    _pauses.get(get_ident(), time.sleep)(seconds)


def is_shared_thread() -> bool:
    return get_ident() in _pauses


def share_this_thread(pause_instead: Callable[[float], object]) -> None:
    _pauses[get_ident()] = pause_instead


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pauses.clear)  # a new thread there may get the id of an old one
