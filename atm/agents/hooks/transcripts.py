"""Looking in a client's own record for what a hook printed.

Some clients take the reply of just one hook, or let one hook cancel the others. The turn then runs without atm's
text, so that a later event alone proves nothing.
"""

from __future__ import annotations

import mmap
import os
import time

from atm.agents.sessions.session import Session
from atm.model.ids import whole_id
from atm.store.layout import Root

_TRIES, _PAUSE_SECONDS = 15, 0.1  # a client writes its record a moment late


def has_mail(record: str | None, ids: list[str], *, wait: bool = True) -> bool:
    """A reply arrives whole or not at all, so one message's heading is enough."""
    return _holds(record, [f"- {each[:8]}" for each in ids if whole_id(each)], wait)


def session_has_mail(root: Root, session: str, ids: list[str]) -> bool:
    """For one of the session's own commands, which no client tells where its record is."""
    record = Session(root, session).info().record
    return not os.path.isfile(record) or has_mail(record, ids, wait=False)


def has_introduction(record: str | None, name: str, *, wait: bool = True) -> bool:
    return _holds(record, [f"atm: you are {name} in team"], wait)


def _holds(record: str | None, texts: list[str], wait: bool) -> bool:
    """With no record to read, the later event has to do."""
    if record is None or not os.path.isdir(os.path.dirname(record)):
        return True
    for _ in range(_TRIES if wait else 0):
        if _search(record, texts):
            return True
        time.sleep(_PAUSE_SECONDS)
    return _search(record, texts) is not False


def _search(path: str, texts: list[str]) -> bool | None:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.rfind(each.encode()) >= 0 for each in texts)
    except (OSError, ValueError):
        return None
