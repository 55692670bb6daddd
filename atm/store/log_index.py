"""A disposable index of an append-only log. What the records mean is left to a subclass of `Fold`."""

from __future__ import annotations

from collections.abc import Callable

from atm.model import records
from atm.model.light_typing import NamedTuple, TypeVar
from atm.model.records import Record
from atm.store import progress
from atm.store.database import Connection, Database
from atm.store.log import Cursor, Line, Log

T = TypeVar("T")

SCHEMA = """
CREATE TABLE place (offset, mark, line);
INSERT INTO place VALUES (0, '', 1);
CREATE TABLE damage (start INTEGER PRIMARY KEY, stop, line, cause, newer);
"""
_BATCH_BYTES = 4 * 1024 * 1024  # a long rebuild commits as it goes, so a kill does not undo it


class Damage(NamedTuple):
    start: int
    stop: int
    line: int
    cause: str
    newer: bool  # it needs a newer atm, and is not really damaged


def cursor(db: Connection) -> Cursor:
    return Cursor(*db.execute("SELECT offset, mark FROM place").fetchone())


class Fold:
    """Turns one kind of log into rows. A subclass gives the tables, and takes the record types that it knows."""

    version: int
    schema: str
    tables: tuple[str, ...]

    def __init__(self, db: Connection, log: Log) -> None:
        self.db, self.log = db, log

    def take(self, record: Record, line: Line) -> None:
        """A ValueError makes the line count as damaged."""
        raise NotImplementedError

    def end_batch(self) -> None:
        """Write whatever `take` has kept in memory."""

    def catch_up(self) -> bool:
        """Fold one batch of new lines, inside the caller's transaction. True once the end is reached."""
        db = self.db
        if not self.log.holds(cursor(db)):
            for table in (*self.tables, "damage"):
                db.execute(f"DELETE FROM {table}")
            db.execute("UPDATE place SET offset=0, mark='', line=1")
        offset, number = db.execute("SELECT offset, line FROM place").fetchone()
        stop, finished = offset + _BATCH_BYTES, True
        for line in self.log.lines(offset):
            if line.offset >= stop:
                finished = False
                break
            try:
                if not line.blank:
                    self.take(line.record(), line)
            except ValueError as error:
                if not line.whole and line.data is not None:
                    break  # torn, or still being written: look again next time
                cause = str(error).encode("utf-8", "backslashreplace").decode()
                row = (line.offset, line.end, number, cause, isinstance(error, records.NewerFormat))
                db.execute("INSERT INTO damage VALUES (?,?,?,?,?)", row)
            offset = line.end
            number += line.whole
        self.end_batch()
        db.execute("UPDATE place SET offset=?, mark=?, line=?", (*self.log.cursor(offset), number))
        return finished


class LogIndex:
    """Every question is answered from a state that is caught up with the log."""

    def __init__(self, log_path: str, database_path: str, fold: type[Fold], label: str) -> None:
        self._log_path, self._fold, self._label = log_path, fold, label
        self.database = Database(database_path, fold.version, fold.schema)

    def caught_up(self, db: Connection) -> None:
        """Called in the transaction that took the last new line."""

    def ask(self, question: Callable[[Connection], T], *, lag: int = 0) -> tuple[T, Log]:
        """The answer, and the open log that its offsets belong to, which the caller closes."""
        logs: list[Log] = []

        def reopen() -> Log:
            while logs:
                logs.pop().close()
            logs.append(Log(self._log_path))
            return logs[0]

        def work(db: Connection) -> T:
            db.execute("BEGIN")
            place, log = cursor(db), reopen()
            if log.holds(place) and log.size - place.offset <= lag:
                return question(db)
            with progress.Meter(f"Indexing {self._label}", log.size) as meter:
                while True:
                    db.commit()
                    db.execute("BEGIN IMMEDIATE")
                    # Opened under the write lock, so the index never goes back to a log that `gc` replaced.
                    if self._fold(db, reopen()).catch_up():
                        break
                    meter.reach(cursor(db).offset)
            self.caught_up(db)
            return question(db)

        try:
            return self.database.run(work), logs.pop()
        finally:
            for log in logs:
                log.close()

    def get(self, question: Callable[[Connection], T]) -> T:
        answer, log = self.ask(question)
        log.close()
        return answer

    def damage(self, limit: int) -> tuple[list[Damage], bool]:
        """The first damaged lines, and whether an unfinished line ends the log."""

        def question(db: Connection) -> tuple[list[Damage], int, int]:
            rows = db.execute("SELECT * FROM damage ORDER BY start LIMIT ?", (limit,)).fetchall()
            offset, line = db.execute("SELECT offset, line FROM place").fetchone()
            return [Damage(*row) for row in rows], offset, line

        (found, offset, line), log = self.ask(question)
        log.close()
        torn = offset < log.size and len(found) < limit
        if torn:
            found.append(Damage(offset, log.size, line, "cut short", False))
        return found, torn
