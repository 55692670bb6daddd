"""How an inbox's records become the rows of its index."""

from __future__ import annotations

from atm.model import records, states
from atm.model.light_typing import Any
from atm.model.records import Record
from atm.model.states import Status
from atm.model.times import parse_timestamp
from atm.store import log_index
from atm.store.database import Connection
from atm.store.log import Line
from atm.store.log_index import Fold
from atm.store.tally import Tally

SCHEMA = f"""{log_index.SCHEMA}
CREATE TABLE totals (listed, seen);
CREATE TABLE messages (
    start INTEGER PRIMARY KEY, stop, id TEXT UNIQUE, sender, sent, task COLLATE NOCASE, thread, reply_to,
    key, idle, expires, due, ending_start, ending_stop,
    state, role, pending_at, acked_at, cleared_at, alerted, read_at, owes_ack, owes_work, settled, round, reopens);
CREATE INDEX unsettled ON messages (start) WHERE NOT settled;
CREATE INDEX by_task ON messages (task, round) WHERE task IS NOT NULL;
CREATE INDEX by_thread ON messages (thread) WHERE thread IS NOT NULL;
CREATE INDEX by_parent ON messages (reply_to) WHERE reply_to IS NOT NULL;
CREATE INDEX by_key ON messages (key) WHERE key IS NOT NULL;
CREATE INDEX by_idle ON messages (idle) WHERE idle IS NOT NULL AND NOT settled;
CREATE TABLE tombstones (id TEXT PRIMARY KEY, key) WITHOUT ROWID;
CREATE INDEX tombstones_by_key ON tombstones (key) WHERE key IS NOT NULL
"""
STATUS = "state, role, pending_at, acked_at, cleared_at, alerted, read_at"
_DERIVED = "owes_ack, owes_work, settled"


def count(db: Connection) -> Tally:
    *counts, oldest, expires, due = db.execute(
        """SELECT total(state='unread'), total(owes_ack), total(state='unread' OR owes_ack),
        count(DISTINCT iif(owes_work, lower(coalesce(task, id)), NULL)),
        min(sent), min(iif(state='unread', expires, NULL)), min(iif(alerted, NULL, due))
        FROM messages WHERE NOT settled"""
    ).fetchone()
    unread, pending, unfinished, owed = map(int, counts)
    offset, mark, listed, damaged = db.execute(
        "SELECT offset, mark, (SELECT coalesce(max(listed), 0) FROM totals), (SELECT count(*) FROM damage) FROM place"
    ).fetchone()
    next_due = min((each for each in (expires, due) if each is not None), default=None)
    return Tally(offset, mark, unread, pending, unfinished, owed, listed - unfinished, damaged, oldest, next_due)


class MailFold(Fold):
    version, schema, tables = 4, SCHEMA, ("messages", "tombstones", "totals")
    listed = 0  # how many more messages are not cleared, since this batch began
    seen: int | None = None

    def take(self, record: Record, line: Line) -> None:
        kind = record["type"]
        if kind == "message":
            self._add(record, line)
        elif kind == "tombstone":
            row = (record["message_id"], records.key_of(record))
            self.db.execute("INSERT OR IGNORE INTO tombstones VALUES (?,?)", row)
        elif kind in states.EVENTS:
            for message_id in record["ids"]:
                self._apply(message_id, kind, record, line)
            if "seen" in record:
                self.seen = parse_timestamp(record["seen"])

    def end_batch(self) -> None:
        self.db.execute("INSERT OR IGNORE INTO totals (rowid, listed, seen) VALUES (1, 0, 0)")
        self.db.execute("UPDATE totals SET listed=listed+?, seen=coalesce(?, seen)", (self.listed, self.seen))

    def _add(self, record: Record, line: Line) -> None:
        idle, status = records.idle_sender(record), records.first_status(record)
        task = record["task_id"] if status.role == "task" else None
        row = (
            *(line.offset, line.end, record["message_id"], records.sender_of(record).key),
            *(_moment(record, "timestamp"), task),
            *(record.get("thread"), record.get("in_reply_to"), records.key_of(record), idle),
            *(_moment(record, "expires_at"), _moment(record, "due_at"), None, None, *_columns(status)),
            *(self._round(task, line) if task else (None, False)),
        )
        if not self.db.execute(f"INSERT OR IGNORE INTO messages VALUES ({'?,' * 25}?)", row).rowcount:
            return self._check_repeat(record)
        self.listed += 1
        if idle:
            older = "SELECT id FROM messages WHERE idle=? AND NOT settled AND start<?"
            for (message_id,) in self.db.execute(older, (idle, line.offset)).fetchall():
                for kind in ("read", "cleared"):
                    self._apply(message_id, kind, record, line)

    def _round(self, task: str, line: Line) -> tuple[int, bool]:
        """Mail joins its task's round while that is open. Otherwise it starts one, which may reopen the task."""
        latest = self.db.execute(
            """SELECT round, reopens, owes_work FROM messages
            WHERE task=?1 AND round=(SELECT max(round) FROM messages WHERE task=?1) ORDER BY owes_work DESC LIMIT 1""",
            (task,),
        ).fetchone()
        if latest is None:
            return line.offset, False
        start, reopens, is_open = latest
        return (start, reopens) if is_open else (line.offset, True)

    def _was_moved(self, start: int) -> bool:
        place = self.db.execute("SELECT ending_start, ending_stop FROM messages WHERE start=?", (start,))
        return records.moves(records.parse(self.log.read(*place.fetchone())))

    def _check_repeat(self, record: Record) -> None:
        place = self.db.execute("SELECT start, stop FROM messages WHERE id=?", (record["message_id"],))
        if records.parse(self.log.read(*place.fetchone()))["text"] != record["text"]:
            raise ValueError(f"another message already has the id {record['message_id']}")

    def _apply(self, message_id: str, kind: str, record: Record, line: Line) -> None:
        row = self.db.execute(f"SELECT start, {STATUS} FROM messages WHERE id=?", (message_id,)).fetchone()
        if row is None:
            return
        before = Status(*row[1:])
        after = states.apply(
            before, kind, record["timestamp"], **{flag: record.get(flag) is True for flag in ("pending", "relayed")}
        )
        if after == before:
            return
        self.listed += bool(before.cleared_at) - bool(after.cleared_at)
        self.db.execute(
            f"UPDATE messages SET ({STATUS}, {_DERIVED}) = (?,?,?,?,?,?,?,?,?,?) WHERE start=?",
            (*_columns(after), row[0]),
        )
        if before.state == states.CANCELLED and self._was_moved(row[0]):
            return  # a retraction hides its text, but where it went must still be known
        if after.state not in (before.state, states.READ, states.ACKNOWLEDGED):
            ended = (line.offset, line.end, row[0])
            self.db.execute("UPDATE messages SET ending_start=?, ending_stop=? WHERE start=?", ended)


def _columns(status: Status) -> tuple[Any, ...]:
    return (*status, status.owes_ack, status.owes_work, status.settled)


def _moment(record: Record, key: str) -> int | None:
    return parse_timestamp(record[key]) if key in record else None
