"""A disposable SQLite file under cache/. Corrupt means rebuilt; unwritable means built in memory."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress

from atm.model import limits
from atm.model.errors import BadFile, Failed
from atm.model.light_typing import TypeVar
from atm.store import files

T = TypeVar("T")
Connection = sqlite3.Connection

_CANNOT_WRITE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR")


class Stale(Exception):
    """The cache disagrees with the log, and must be built again."""


class Database:
    def __init__(self, path: str, version: int, schema: str) -> None:
        self.path = path
        self.in_memory = False
        self._version = version
        self._schema = schema
        self._connection: Connection | None = None

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def run(self, work: Callable[[Connection], T]) -> T:
        """Call `work`, which opens its own transactions. It is called again if the cache fails it."""
        for attempt in range(3):
            try:
                return self._attempt(work)
            except (sqlite3.DatabaseError, Stale) as error:
                self.close()
                reason, name = error, getattr(error, "sqlite_errorname", "")
                if not name.startswith(_CANNOT_WRITE):
                    self.discard()
                # One more try on disk: the file may only have been deleted under us.
                self.in_memory = attempt > 0 or name == "SQLITE_BUSY"
        raise Failed(f"cannot build {self.path}: {reason}", code="ATM_MAILBOX_READ_FAILED")

    def discard(self) -> None:
        self.close()
        for path in (f"{self.path}-journal", self.path):
            with suppress(OSError):
                os.unlink(path)

    def _attempt(self, work: Callable[[Connection], T]) -> T:
        db = self._connection or self._connect()
        try:
            result = work(db)
            db.commit()
        except BaseException:
            db.rollback()
            raise
        return result

    def _connect(self) -> Connection:
        self.in_memory = self.in_memory or not self._usable()
        db = self._connection = sqlite3.connect(
            ":memory:" if self.in_memory else self.path,
            timeout=limits.LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        # The journal keeps it whole through kill -9. It is never worth an fsync.
        db.executescript("PRAGMA synchronous=OFF; PRAGMA trusted_schema=OFF")
        if self._found_version(db) != self._version:
            db.execute("BEGIN IMMEDIATE")
            if self._found_version(db) == 0:
                for statement in self._schema.split(";"):
                    db.execute(statement)
                db.execute(f"PRAGMA user_version={self._version}")
            elif self._found_version(db) != self._version:
                raise Stale("made by another version")
            db.commit()
        return db

    def _usable(self) -> bool:
        """Make the file ourselves: SQLite would follow a link, and let others read it."""
        try:
            for path in (self.path, f"{self.path}-journal"):
                if os.path.islink(path) or (os.path.lexists(path) and not os.path.isfile(path)):
                    files.remove(path)
            if not os.path.exists(self.path):
                files.make_folder(os.path.dirname(self.path))
                # Not opened under its own name: closing it would drop another thread's SQLite locks.
                files.write_file(self.path, b"", replace=False, durable=False)
        except (OSError, BadFile):
            return False
        return True

    @staticmethod
    def _found_version(db: Connection) -> int:
        return int(db.execute("PRAGMA user_version").fetchone()[0])
