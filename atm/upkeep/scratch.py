"""Private databases for upkeep, which must neither trust an index nor hold a whole inbox in memory."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from atm.model.errors import Failed
from atm.store import fold, log_index, progress
from atm.store.database import Connection
from atm.store.log import Log


@contextmanager
def database(schema: str) -> Iterator[Connection]:
    """It spills into a temporary file that has no name, so even `kill -9` leaves nothing."""
    try:
        with closing(sqlite3.connect("", isolation_level=None)) as db:
            db.executescript(f"PRAGMA journal_mode=OFF; PRAGMA cache_size=-16000; {schema}; BEGIN")
            yield db
    except sqlite3.OperationalError as error:
        raise Failed(f"cannot use a temporary file: {error}", "Set TMPDIR to a folder with free space.") from None


@contextmanager
def folded(log: Log, label: str) -> Iterator[Connection]:
    """The tables of an index, made from the log alone."""
    with database(fold.SCHEMA) as db:
        with progress.Meter(label, log.size) as meter:
            while not fold.MailFold(db, log).catch_up():
                meter.reach(log_index.cursor(db).offset)
        yield db
