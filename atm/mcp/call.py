"""One tool call, from its request until its result has been written or given up."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import TypeVar

from atm.caller import Caller
from atm.render.page import Page

T = TypeVar("T")


class NotShown(Exception):
    """Thrown into a read or a wait whose result never reached the client, so that it marks nothing."""


class Call:
    def __init__(self, tool: str, caller: Caller, output_limit: int) -> None:
        self.tool = tool
        self.caller = caller
        self.page = Page(caller, lambda: output_limit, 'call read with id="{id}", offset={offset}.')
        self.cancelled = threading.Event()
        caller.cancelled = self.cancelled.is_set
        self.finished = threading.Event()
        self.showing = ExitStack()
        self.marks = False
        self.refused = False  # its result is an error, though it shows mail

    def show(self, block: AbstractContextManager[T]) -> T:
        """Enter a read or a wait, and stay in it: leaving it cleanly is what marks its mail."""
        self.marks = True
        return self.showing.enter_context(block)

    def abandon(self) -> None:
        with suppress(NotShown), self.showing:
            raise NotShown
        self.finished.set()
