"""The wall clock, for timestamps and deadlines. Order and time-outs never depend on it."""

import time


def now() -> int:
    return time.time_ns() // 1_000_000
