"""Who sent what is in an inbox, without reading the bodies."""

from __future__ import annotations

from collections.abc import Iterable

from atm.store.database import Connection
from atm.store.inbox import Inbox


def machines_of(inbox: Inbox, ids: Iterable[str]) -> dict[str, str]:
    """The machine that sent each of these ids that the inbox holds. It is empty for local mail."""
    wanted = set(ids)

    def question(db: Connection) -> dict[str, str]:
        rows = (db.execute("SELECT id, sender FROM messages WHERE id=?", (each,)).fetchone() for each in wanted)
        return {message_id: sender.partition(":")[2] for message_id, sender in filter(None, rows)}

    return inbox.index.get(question) if wanted and inbox.exists else {}
