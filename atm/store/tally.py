"""An inbox's counts, in a file small enough that `send` and `status` need not open the index."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from atm.model.errors import BadFile
from atm.model.ids import checksum
from atm.model.light_typing import NamedTuple
from atm.store import files
from atm.store.log import Cursor, Log

_SIZE = 256
_SHORTEST_MESSAGE = 120  # bytes: the seven required keys with the shortest values


class Tally(NamedTuple):
    offset: int = 0
    mark: str = ""
    unread: int = 0
    pending_ack: int = 0
    open: int = 0  # unread or pending
    owed: int = 0  # open tasks and questions
    history: int = 0
    damaged: int = 0
    oldest: int | None = None  # when the longest-waiting unsettled message was sent
    next_due: int | None = None  # the next expiry or deadline

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.offset, self.mark)

    def most_open(self, size: int) -> int:
        """An upper bound on open messages once the log has grown to `size`."""
        return self.open + (size - self.offset) // _SHORTEST_MESSAGE


def load(path: str, log: Log) -> Tally:
    """The last tally saved for this log, or the tally of its empty start."""
    with suppress(OSError, BadFile, ValueError, TypeError):
        check, _, body = (files.read_file(path, _SIZE) or b"").rstrip().partition(b" ")
        if check == checksum(body):
            tally = Tally(*json.loads(body))
            if log.holds(tally.cursor):
                return tally
    return Tally()


def save(path: str, tally: Tally) -> None:
    # In place, because a rename costs a disk flush. The checksum exposes a half-written one.
    body = json.dumps(tally).encode()
    with suppress(OSError, BadFile):
        fd = files.open_file(path, os.O_WRONLY | os.O_CREAT)
        try:
            os.write(fd, (checksum(body) + b" " + body).ljust(_SIZE))
        finally:
            os.close(fd)
