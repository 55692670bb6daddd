"""Looking in a client's own record for what a hook printed.

Some clients take the reply of just one hook, or let one hook cancel the others. The turn then runs without atm's
text, so that a later event alone proves nothing.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterable

from atm.mail.unconfirmed import Batch


def has_mail(record: str | None, batch: Batch) -> bool:
    """A reply arrives whole or not at all, so one message's heading is enough."""
    return _holds(record, (f"- {each[:8]}" for each in batch.ids))


def has_introduction(record: str | None, name: str) -> bool:
    return _holds(record, [f"atm: you are {name} in team"])


def _holds(record: str | None, texts: Iterable[str]) -> bool:
    """With no record to read, the later event has to do."""
    if record is None:
        return True
    try:
        with open(record, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.rfind(each.encode()) >= 0 for each in texts)
    except (OSError, ValueError):
        return True
