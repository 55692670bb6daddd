"""Store work runs in threads, so that the screen never waits for a disk or a lock."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

from textual.message_pump import MessagePump

from atm.model.errors import AtmError
from atm.model.text import one_line
from atm.store import progress

T = TypeVar("T")


def start(
    owner: MessagePump,
    work: Callable[[], T],
    done: Callable[[T], object],
    failed: Callable[[str], object],
    *,
    must_finish: bool = False,
    show_progress: Callable[[str], object] = lambda _: None,
) -> None:
    """`done` or `failed` runs on the screen's thread, unless `owner` has closed. Quitting waits for `must_finish`."""

    def run() -> None:
        try:
            with progress.shown_by(lambda line: owner.call_later(show_progress, line)):
                owner.call_later(done, work())
        except AtmError as error:
            owner.call_later(failed, one_line(f"{error}. {error.recovery}"))
        except Exception as error:  # a traceback from a thread would be lost behind the screen
            owner.call_later(failed, one_line(f"unexpected {type(error).__name__}: {error}"))

    threading.Thread(target=run, daemon=not must_finish).start()
