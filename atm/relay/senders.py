"""Who sent what is in an inbox, without reading the bodies."""

from __future__ import annotations

from collections.abc import Iterable

from atm.store import log_index
from atm.store.database import Connection
from atm.store.inbox import Inbox
from atm.store.log import Log


def machines_of(inbox: Inbox, ids: Iterable[str]) -> dict[str, str]:
    """The machine that sent each of these ids that the inbox holds. It is empty for local mail."""
    wanted = set(ids)

    def question(db: Connection) -> dict[str, str]:
        rows = (db.execute("SELECT id, sender FROM messages WHERE id=?", (each,)).fetchone() for each in wanted)
        return {message_id: sender.partition(":")[2] for message_id, sender in filter(None, rows)}

    return inbox.index.get(question) if wanted and inbox.exists else {}


def first_from(inbox: Inbox, machine: str) -> tuple[int, Log]:
    """An offset with no mail from `machine` before it, and the log that it belongs to, which the caller closes."""

    def question(db: Connection) -> int:
        sql = "SELECT start FROM messages WHERE sender GLOB ? ORDER BY start LIMIT 1"
        return int((db.execute(sql, (f"*:{machine}",)).fetchone() or log_index.cursor(db))[0])

    return inbox.index.ask(question)
