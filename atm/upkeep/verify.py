"""Reading an inbox afresh, to find its damage and to check its index against it."""

from __future__ import annotations

import sqlite3
from itertools import zip_longest
from typing import NamedTuple

from atm.store import log_index
from atm.store.database import Connection
from atm.store.inbox import Inbox
from atm.store.log import Log
from atm.store.log_index import Damage
from atm.upkeep import scratch

_TABLES = (
    "place",
    "totals WHERE listed OR seen",
    "messages ORDER BY start",
    "tombstones ORDER BY id",
    "damage ORDER BY start",
)


class Lines(NamedTuple):
    total: int
    first: Damage


class Verdict(NamedTuple):
    index_agrees: bool = True
    damaged: Lines | None = None
    newer: Lines | None = None  # lines that need a newer atm


def verify(inbox: Inbox) -> Verdict:
    # A copy is compared, since a long look at the index itself would keep readers from updating it.
    with scratch.database("") as copy:
        copy.commit()

        def take(db: Connection) -> None:
            db.commit()
            db.backup(copy)

        while True:
            inbox.index.get(take)
            with Log(inbox.path) as log:
                if not log.holds(cursor := log_index.cursor(copy)):
                    continue  # `gc` got in between
                log.size = cursor.offset  # mail that came since is not in the copy
                with scratch.folded(log, f"Checking {inbox.address}") as fresh:
                    damaged, newer = _lines(fresh, newer=False), _lines(fresh, newer=True)
                    agrees = _same(copy, fresh)
            break
    for torn in [each for each in inbox.damage() if each.start == cursor.offset and not each.newer]:
        damaged = damaged._replace(total=damaged.total + 1) if damaged else Lines(1, torn)
    return Verdict(agrees, damaged, newer)


def _lines(db: Connection, *, newer: bool) -> Lines | None:
    query = "SELECT count(*), min(start), stop, line, cause, newer FROM damage WHERE newer=?"
    total, *first = db.execute(query, (newer,)).fetchone()
    return Lines(total, Damage(*first)) if total else None


def _same(copy: Connection, fresh: Connection) -> bool:
    try:
        return copy.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",) and all(
            ours == theirs
            for table in _TABLES
            for ours, theirs in zip_longest(*(db.execute(f"SELECT * FROM {table}") for db in (copy, fresh)))
        )
    except sqlite3.DatabaseError:
        return False
