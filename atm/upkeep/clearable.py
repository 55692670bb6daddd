"""Choosing settled mail to hide, from an inbox of any size."""

from __future__ import annotations

from typing import NamedTuple

from atm.store.database import Connection
from atm.store.inbox import Inbox
from atm.store.index import VIEWS

_IDS_PER_RECORD = 10_000
_FIND = f"""SELECT id, acked_at IS NOT NULL FROM messages WHERE {VIEWS["clearable"]}
AND (:sent_by IS NULL OR sent <= :sent_by) AND (NOT :idle_only OR idle IS NOT NULL) ORDER BY start"""


class Clearable(NamedTuple):
    batches: list[str]  # one record's ids each, joined by spaces: a list of a million would be three times the size
    total: int
    acknowledged: int
    others: int  # messages that stay in view


def find(inbox: Inbox, sent_by: int | None, idle_only: bool) -> Clearable:
    def question(db: Connection) -> Clearable:
        batches, total, acknowledged = [], 0, 0
        found = db.execute(_FIND, {"sent_by": sent_by, "idle_only": idle_only})
        while rows := found.fetchmany(_IDS_PER_RECORD):
            batches.append(" ".join(message_id for message_id, _ in rows))
            total += len(rows)
            acknowledged += sum(acked for _, acked in rows)
        return Clearable(
            batches,
            total,
            acknowledged,
            db.execute("SELECT coalesce(max(listed), 0) FROM totals").fetchone()[0] - total,
        )

    return inbox.index.get(question)
