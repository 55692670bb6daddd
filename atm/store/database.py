"""A disposable SQLite file under cache/. Corrupt means rebuilt; unwritable means built in memory."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress

from atm.model import limits
from atm.model.errors import BadFile, Failed
from atm.model.light_typing import TYPE_CHECKING, TypeVar
from atm.store import files

if TYPE_CHECKING:
    import sqlite3
else:
    import _sqlite3 as sqlite3  # the package around it adds only adapters for dates, and is slow to load

T = TypeVar("T")
Connection = sqlite3.Connection

_CANNOT_WRITE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR")


_STILL_SECONDS = 0.5  # a holder that writes nothing for this long may have been stopped


class Stale(Exception):
    """The cache disagrees with the log, and must be built again."""


class Database:
    def __init__(self, path: str, version: int, schema: str) -> None:
        self.path = path
        self.in_memory = False
        self._from_copy = False
        self._version = version
        self._schema = schema
        self._connection: Connection | None = None

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def work_on_a_copy(self) -> None:
        """From now on the file is only read, for a private database to start from."""
        self.close()
        self.in_memory = self._from_copy = True

    def run(self, work: Callable[[Connection], T]) -> T:
        """Call `work`, which opens its own transactions. It is called again if the cache fails it."""
        for attempt in range(3):
            try:
                return self._in_turn(work)
            except (sqlite3.DatabaseError, Stale) as error:
                self.close()
                reason, name = error, getattr(error, "sqlite_errorname", "")
                if name == "SQLITE_BUSY":
                    self.work_on_a_copy()
                    continue
                if not name.startswith(_CANNOT_WRITE):
                    self.discard()
                # One more try on disk: the file may only have been deleted under us.
                self.in_memory, self._from_copy = self.in_memory or attempt > 0, False
        raise Failed(f"cannot build {self.path}: {reason}", code="ATM_MAILBOX_READ_FAILED")

    def discard(self) -> None:
        self.close()
        if self._from_copy:
            self._from_copy = False
            return
        for path in (f"{self.path}-journal", self.path):
            with suppress(OSError):
                os.unlink(path)

    def _in_turn(self, work: Callable[[Connection], T]) -> T:
        """Wait for another process that has the file, but only while it is seen to write."""
        give_up, last_stamp = time.monotonic() + limits.LOCK_SECONDS, self._stamp()
        while True:
            try:
                return self._attempt(work)
            except sqlite3.OperationalError as error:
                stamp = self._stamp()
                if error.sqlite_errorname != "SQLITE_BUSY" or stamp == last_stamp or time.monotonic() > give_up:
                    raise
                self.close()
                last_stamp = stamp

    def _stamp(self) -> int:
        try:
            return os.lstat(self.path).st_mtime_ns
        except OSError:
            return 0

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
        private = "" if self._from_copy else ":memory:"  # a copy may be large, and "" spills into a nameless file
        db = self._connection = sqlite3.connect(
            private if self.in_memory else self.path,
            timeout=_STILL_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        if self._from_copy:
            self._copy_into(db)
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

    def _copy_into(self, db: Connection) -> None:
        """Only to save time: if the file cannot be read now, `db` is built from nothing."""
        from pathlib import Path

        if os.path.islink(self.path) or not os.path.isfile(self.path):
            return
        uri = f"{Path(self.path).absolute().as_uri()}?mode=ro"
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(uri, uri=True, timeout=0)) as source:
            source.execute("BEGIN")
            self._found_version(source)  # takes the read lock or fails, where `backup` would wait for ever
            source.backup(db)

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
