"""An inbox's index. Every question is answered from a state that is caught up with the log."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing

from atm.model import records
from atm.model.address import Address
from atm.model.errors import Failed
from atm.model.ids import SHORT, shortest_prefix
from atm.model.light_typing import Any, NamedTuple, TypeVar
from atm.model.message import Message
from atm.model.states import Status
from atm.store import fold, progress, tally
from atm.store.database import Connection, Database
from atm.store.log import Cursor, Log
from atm.store.tally import Tally

T = TypeVar("T")

_ROW = f"""id, start, stop, ending_start, ending_stop,
    (SELECT group_concat(id) FROM messages AS other
     WHERE other.id > substr(messages.id, 1, {SHORT}) AND other.id < substr(messages.id, 1, {SHORT}) || '.'),
    {fold.STATUS}"""
_LAG_BYTES = 64 * 1024  # a sender searches a tail this short rather than write to the index


class Query(NamedTuple):
    """Which messages. Every field that is set must match."""

    view: str = "any"  # a key of VIEWS
    prefix: str | None = None  # of the id, or all of it
    task: str | None = None
    thread: str | None = None
    reply_to: str | None = None
    sender: str | None = None  # an Address.key, or its start up to and including the @
    since: int | None = None
    after: str | None = None  # later in the file than the message with this id
    due_by: int | None = None  # expired or overdue by then, and not yet dealt with


# Each names "NOT settled" where it can, which lets SQLite skip all history.
_ACTIONABLE = "NOT settled AND (state='unread' OR owes_ack)"
VIEWS = {
    "any": "1",
    "all": "cleared_at IS NULL",
    "unsettled": "NOT settled",
    "actionable": _ACTIONABLE,
    "unread_only": "NOT settled AND state='unread'",
    "pending_ack_only": "NOT settled AND owes_ack",
    "already_seen": "NOT settled AND owes_ack AND state!='unread'",
    "actionable_with_history": f"cleared_at IS NULL AND ({_ACTIONABLE} OR sent>(SELECT seen FROM place))",
    "owed": "NOT settled AND owes_work",
    "accepted": "NOT settled AND owes_work AND NOT owes_ack",
    "tasks": "role!=''",
    "clearable": "settled AND cleared_at IS NULL",
}
_FILTERS = {
    "prefix": "id>=:prefix AND id<:prefix||'~'",
    "task": "task=:task",
    "thread": "(thread=:thread OR id=:thread)",
    "reply_to": "reply_to=:reply_to",
    "sender": "(sender=:sender OR substr(sender, 1, instr(sender, '@'))=:sender)",
    "since": "sent>=:since",
    "after": "start>(SELECT start FROM messages WHERE id=:after)",
    "due_by": "(state='unread' AND expires<=:due_by OR NOT alerted AND due<=:due_by)",
}


class Damage(NamedTuple):
    start: int
    stop: int
    line: int
    cause: str
    newer: bool  # it needs a newer atm, and is not really damaged


class Index:
    def __init__(self, log_path: str, cache_stem: str, address: Address) -> None:
        self._log_path = log_path
        self._tally_path = f"{cache_stem}.tally"
        self._address = address
        self.database = Database(f"{cache_stem}.db", fold.VERSION, fold.SCHEMA)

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
            cursor, log = fold.cursor(db), reopen()
            if log.holds(cursor) and log.size - cursor.offset <= lag:
                return question(db)
            with progress.Meter(f"Indexing {self._address}", log.size) as meter:
                while True:
                    db.commit()
                    db.execute("BEGIN IMMEDIATE")
                    # Opened under the write lock, so the index never goes back to a log that `gc` replaced.
                    if fold.catch_up(db, reopen()):
                        break
                    meter.reach(fold.cursor(db).offset)
            if not self.database.in_memory:
                tally.save(self._tally_path, fold.count(db))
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

    def select(self, query: Query, *, newest_first: bool = False, limit: int | None = None) -> Iterator[Message]:
        """Matching messages in file order. Bodies are read only as they are taken."""
        # With "+", SQLite finds a few rows by their own index and sorts them, instead of walking all.
        narrow = query.prefix or query.task or query.thread or query.reply_to
        order = f"{'+' if narrow else ''}start {'DESC' if newest_first else ''}"
        sql = f"SELECT {_ROW} FROM messages WHERE {_where(query)} ORDER BY {order} LIMIT :limit"
        values = query._asdict() | {"limit": -1 if limit is None else limit}
        given = 0
        for _ in range(2):
            rows, log = self.ask(lambda db: db.execute(sql, values).fetchall())
            with closing(log):
                for row in rows[given:]:
                    message = self._load(log, row)
                    if message is None:
                        break
                    given += 1
                    yield message
                else:
                    return
            self.database.discard()  # the log was edited in place
        raise Failed(f"{self._log_path} changed while it was read", code="ATM_MAILBOX_READ_FAILED")

    def count(self, query: Query) -> int:
        sql = f"SELECT count(*) FROM messages WHERE {_where(query)}"
        return int(self.get(lambda db: db.execute(sql, query._asdict()).fetchone()[0]))

    def tally(self) -> Tally:
        def recount(db: Connection) -> Tally:
            counted = fold.count(db)
            if not self.database.in_memory:
                tally.save(self._tally_path, counted)
            return counted

        return self.get(recount)

    def watermark(self) -> int:
        return int(self.get(lambda db: db.execute("SELECT seen FROM place").fetchone()[0]))

    def damage(self, limit: int) -> tuple[list[Damage], bool]:
        """The first damaged lines, and whether an unfinished line ends the log."""

        def question(db: Connection) -> tuple[list[Damage], int, int]:
            rows = db.execute("SELECT * FROM damage ORDER BY start LIMIT ?", (limit,)).fetchall()
            offset, line = db.execute("SELECT offset, line FROM place").fetchone()
            return [Damage(*row) for row in rows], offset, line

        (found, offset, line), log = self.ask(question)
        log.close()
        torn = offset < log.size and len(found) < limit
        return found + [Damage(offset, log.size, line, "cut short", False)] * torn, torn

    def stored(self, names: list[str]) -> tuple[dict[str, str], Cursor]:
        """The id stored under each of these ids and keys, as of the cursor. Tombstones count."""
        sql = " UNION ALL ".join(
            f"SELECT id FROM {table} WHERE {column}=:name"
            for table in ("messages", "tombstones")
            for column in ("id", "key")
        )

        def question(db: Connection) -> tuple[dict[str, str], Cursor]:
            rows = {name: db.execute(sql, {"name": name}).fetchall() for name in names}
            return {name: found[0][0] for name, found in rows.items() if found}, fold.cursor(db)

        answer, log = self.ask(question, lag=_LAG_BYTES)
        log.close()
        return answer

    def _load(self, log: Log, row: tuple[Any, ...]) -> Message | None:
        message_id, start, stop, ending_start, ending_stop, alike, *status = row
        try:
            record = records.parse(log.read(start, stop))
            ending = ending_stop and records.parse(log.read(ending_start, ending_stop))
        except ValueError:
            return None
        if record.get("message_id") != message_id or record["type"] != "message":
            return None
        short_id = shortest_prefix(message_id, [each for each in alike.split(",") if each != message_id])
        ending = ending and ending | {"position": ending_start}
        return Message(record, self._address, Status(*status), ending, short_id)


def _where(query: Query) -> str:
    wanted = [sql for field, sql in _FILTERS.items() if getattr(query, field) is not None]
    return " AND ".join([VIEWS[query.view], *wanted])
