"""An inbox's index."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from atm.model import records
from atm.model.address import Address
from atm.model.errors import Failed, UnknownMessage
from atm.model.ids import SHORT, shortest_prefix
from atm.model.light_typing import Any, NamedTuple
from atm.model.message import Message
from atm.model.states import Round, Status
from atm.store import fold, tally
from atm.store.database import Connection
from atm.store.log import Cursor, Log
from atm.store.log_index import LogIndex, cursor
from atm.store.tally import Tally

_ROW = f"""id, start, stop, ending_start, ending_stop,
    (SELECT group_concat(id) FROM messages AS other
     WHERE other.id > substr(messages.id, 1, {SHORT}) AND other.id < substr(messages.id, 1, {SHORT}) || '.'),
    round, reopens, owes_work AND EXISTS (
        SELECT 1 FROM messages AS other
        WHERE other.task=messages.task AND other.round=messages.round AND other.state='acknowledged'),
    {fold.STATUS}"""
_BRIEF_CHARS = 2000
_LAG_BYTES = 64 * 1024  # a sender searches a tail this short rather than write to the index


class Query(NamedTuple):
    """Which messages. Every field that is set must match."""

    view: str = "any"  # a key of VIEWS
    prefix: str | None = None  # of the id, or all of it
    task: str | None = None
    last_rounds: int | None = None  # with `task`: only its latest rounds
    round_of: str | None = None  # with `task`: only the round of the message with this id
    thread: str | None = None
    reply_to: str | None = None
    sender: str | None = None  # an Address.key, or its start up to and including the @
    since: int | None = None
    after: str | None = None  # later in the file than the message with this id
    due_by: int | None = None  # expired or overdue by then, and not yet dealt with
    without: str | None = None  # ids, with spaces between them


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
    "actionable_with_history": f"cleared_at IS NULL AND ({_ACTIONABLE} OR sent>(SELECT seen FROM totals))",
    "owed": "NOT settled AND owes_work",
    "overdue_questions": "NOT settled AND owes_work AND role='question' AND alerted",
    "open_task": "owes_work",
    "open_tasks": "NOT settled AND owes_work AND role='task'",
    "unaccepted_tasks": "NOT settled AND owes_ack AND role='task'",
    "unaccepted": "NOT settled AND owes_ack AND role!=''",
    "accepted": "NOT settled AND owes_work AND NOT owes_ack",
    "tasks": "role!=''",
    "cancelled": "state='cancelled'",
    "clearable": "settled AND cleared_at IS NULL",
}
_FILTERS = {
    "prefix": "id>=:prefix AND id<:prefix||'~'",
    "task": "task=:task",
    "last_rounds": """round>=(SELECT min(round) FROM (
        SELECT DISTINCT round FROM messages WHERE task=:task ORDER BY round DESC LIMIT :last_rounds))""",
    "round_of": "round=(SELECT round FROM messages WHERE id=:round_of)",
    "thread": "(thread=:thread OR id=:thread)",
    "reply_to": "reply_to=:reply_to",
    "sender": "(sender=:sender OR substr(sender, 1, instr(sender, '@'))=:sender)",
    "without": "NOT instr(:without, id)",
    "since": "sent>=:since",
    "after": "start>(SELECT start FROM messages WHERE id=:after)",
    "due_by": "(state='unread' AND expires<=:due_by OR NOT alerted AND due<=:due_by)",
}


class Index(LogIndex):
    def __init__(self, log_path: str, cache_stem: str, address: Address) -> None:
        super().__init__(log_path, f"{cache_stem}.db", fold.MailFold, str(address))
        self._cache_stem, self._tally_path = cache_stem, f"{cache_stem}.tally"
        self._address = address

    def caught_up(self, db: Connection) -> None:
        if not self.database.in_memory:
            tally.save(self._tally_path, fold.count(db))

    def select(
        self, query: Query, *, newest_first: bool = False, limit: int | None = None, brief: bool = False
    ) -> Iterator[Message]:
        """Matching messages in file order. Bodies are read as they are taken. With `brief`, long ones are not kept."""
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
                    if brief and len(message.text) > _BRIEF_CHARS:
                        message.drop_body(partial(_record, self._log_path, self._cache_stem, self._address, row[0]))
                    given += 1
                    yield message
                else:
                    return
            self.database.discard()  # the log was edited in place
        raise Failed(f"{self._log_path} changed while it was read", code="ATM_MAILBOX_READ_FAILED")

    def states(self, ids: list[str]) -> dict[str, str]:
        sql = f"SELECT id, state FROM messages WHERE id IN ({','.join('?' * len(ids))})"
        return self.get(lambda db: dict(db.execute(sql, ids)))

    def ids(self, query: Query) -> set[str]:
        sql = f"SELECT id FROM messages WHERE {_where(query)}"
        return self.get(lambda db: {each for (each,) in db.execute(sql, query._asdict())})

    def task_ids(self, query: Query, from_team: str | None = None) -> set[str]:
        sql = f"SELECT task, sender FROM messages WHERE {_where(query)}"
        rows = self.get(lambda db: db.execute(sql, query._asdict()).fetchall())
        return {task for task, sender in rows if from_team is None or sender.endswith(f"@{from_team.lower()}")}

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
        return int(self.get(lambda db: db.execute("SELECT coalesce(max(seen), 0) FROM totals").fetchone()[0]))

    def stored(self, names: list[str]) -> tuple[dict[str, str], Cursor]:
        """The id stored under each of these ids and keys, as of the cursor. Tombstones count."""
        sql = " UNION ALL ".join(
            f"SELECT id FROM {table} WHERE {column}=:name"
            for table in ("messages", "tombstones")
            for column in ("id", "key")
        )

        def question(db: Connection) -> tuple[dict[str, str], Cursor]:
            rows = {name: db.execute(sql, {"name": name}).fetchall() for name in names}
            return {name: found[0][0] for name, found in rows.items() if found}, cursor(db)

        answer, log = self.ask(question, lag=_LAG_BYTES)
        log.close()
        return answer

    def _load(self, log: Log, row: tuple[Any, ...]) -> Message | None:
        message_id, start, stop, ending_start, ending_stop, alike, round_start, reopens, accepted, *status = row
        try:
            record = records.parse(log.read(start, stop))
            ending = ending_stop and records.parse(log.read(ending_start, ending_stop))
        except ValueError:
            return None
        if record.get("message_id") != message_id or record["type"] != "message":
            return None
        short_id = shortest_prefix(message_id, [each for each in alike.split(",") if each != message_id])
        ending = ending and ending | {"position": ending_start}
        follows, reviews = round_start not in (None, start), record.get("reviewing", False)
        place = Round(round_start or 0, follows, reopens, accepted, reviews)
        return Message(record, self._address, Status(*status), ending, short_id, place)


def _where(query: Query) -> str:
    wanted = [sql for field, sql in _FILTERS.items() if getattr(query, field) is not None]
    return " AND ".join([VIEWS[query.view], *wanted])


def _record(log_path: str, cache_stem: str, address: Address, message_id: str) -> records.Record:
    for message in Index(log_path, cache_stem, address).select(Query(prefix=message_id)):
        return message.record
    raise UnknownMessage(f"message {message_id} is no longer in the inbox of {address}")
