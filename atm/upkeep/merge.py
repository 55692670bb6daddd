"""Finding what an older copy of an inbox has that the inbox lacks, in bounded memory.

Each batch holds messages together with every record of their state, so that no reader, and no crash
between two batches, sees old mail as unread. What the inbox already has yields nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from atm.model import limits, records, states
from atm.model.ids import digest, task_key
from atm.model.jsontext import parse_line, to_line
from atm.model.records import Record
from atm.model.states import Status
from atm.model.times import parse_timestamp
from atm.store import fold, progress
from atm.store.database import Connection
from atm.store.inbox import Inbox
from atm.store.log import Log
from atm.upkeep import compact, scratch

# A record, or the bytes of a line in a newer format. A source is read twice.
Source = Callable[[], Iterator[Record | bytes]]

_SCHEMA = """
CREATE TABLE events (number INTEGER PRIMARY KEY, body);
CREATE TABLE about (id, number, PRIMARY KEY (id, number)) WITHOUT ROWID;
CREATE TABLE passed (id TEXT PRIMARY KEY, removed) WITHOUT ROWID;
CREATE TABLE unknown (digest UNIQUE, line)
"""
_BATCH = 2000


class Batch(NamedTuple):
    messages: list[Record]
    also: list[Record]  # tombstones, and events about these messages or about ones that the inbox has
    unknown: bytes = b""  # lines that this atm does not understand


def read(path: str, damaged: set[int]) -> Iterator[Record | bytes]:
    """An inbox file as a source. The numbers of its damaged lines are added to `damaged`."""
    with Log(path) as log, progress.Meter(f"Reading {path}", log.size) as meter:
        for number, line in enumerate(log.lines(), 1):
            try:
                if not line.blank:
                    yield line.record()
            except records.NewerFormat:
                yield line.data or b""
            except ValueError:
                damaged.add(number)
            meter.reach(line.end)


def missing(inbox: Inbox, source: Source, ledger: str | None) -> Iterator[Batch]:
    """`ledger` lists mail that `gc` removed, which stays removed."""
    with scratch.database(_SCHEMA) as db:
        if ledger:
            with Log(ledger) as log:
                ids = ([(line.data or b"").decode(errors="replace")] for line in log.lines())
                db.executemany("INSERT OR IGNORE INTO passed VALUES (?, 1)", ids)
        watermark = _take_events(db, source)
        waiting: list[tuple[int, Record]] = []
        latest: dict[str, str] = {}  # of each task in the batch, its last message
        size = 0
        for number, record in enumerate(source()):
            if isinstance(record, dict) and record["type"] in ("message", "tombstone"):
                is_task = record["type"] == "message" and records.first_status(record).role == "task"
                task = task_key(record["task_id"]) if is_task else ""
                # A batch's events follow all its messages, which would make one round of two.
                is_new_round = task in latest and _had_ended(db, latest[task], number)
                if is_new_round or len(waiting) >= _BATCH or size > 4 * limits.MIB:
                    yield _batch(db, inbox, waiting)
                    waiting, latest, size = [], {}, 0
                waiting.append((number, record))
                latest |= {task: record["message_id"]} if task else {}
                size += len(record["text"]) if record["type"] == "message" else 0
        yield _batch(db, inbox, waiting)
        if watermark and parse_timestamp(watermark["seen"]) > (inbox.index.watermark() if inbox.exists else 0):
            yield Batch([], [watermark])
        yield from _unknown(db, inbox)


def _had_ended(db: Connection, message_id: str, before: int) -> bool:
    earlier = "SELECT body FROM about JOIN events USING (number) WHERE id=? AND number<?"
    kinds = {parse_line(body)["type"] for (body,) in db.execute(earlier, (message_id, before))}
    return not kinds.isdisjoint({states.DONE, "refused", *states.UNSUCCESSFUL})


def _take_events(db: Connection, source: Source) -> Record | None:
    """File the events by message, and the unknown lines by content. Returns the last watermark."""
    watermark: Record | None = None
    for number, record in enumerate(source()):
        if isinstance(record, dict) and record["type"] in states.EVENTS:
            body: Record = {key: value for key, value in record.items() if key != "seen"} | {"ids": []}
            db.execute("INSERT INTO events VALUES (?,?)", (number, to_line(body)))
            db.executemany("INSERT OR IGNORE INTO about VALUES (?,?)", ((each, number) for each in record["ids"]))
            watermark = record | {"ids": []} if "seen" in record else watermark
        elif line := _if_unknown(record):
            db.execute("INSERT OR IGNORE INTO unknown VALUES (?,?)", (digest(line), line))
    return watermark


def _if_unknown(record: Record | bytes) -> bytes | None:
    if isinstance(record, bytes):
        return record + b"\n"
    return None if record["type"] in ("message", "tombstone", compact.HEADER, *states.EVENTS) else to_line(record)


def _unknown(db: Connection, inbox: Inbox) -> Iterator[Batch]:
    if db.execute("SELECT 1 FROM unknown").fetchone():
        for line in filter(None, map(_if_unknown, read(inbox.path, set()))):
            db.execute("DELETE FROM unknown WHERE digest=?", (digest(line),))
        found = db.execute("SELECT line FROM unknown ORDER BY rowid")
        while rows := found.fetchmany(100):
            yield Batch([], [], b"".join(line for (line,) in rows))


def _batch(db: Connection, inbox: Inbox, waiting: list[tuple[int, Record]]) -> Batch:
    live = inbox.index.get(lambda index: _look_up(index, waiting)) if inbox.exists else {}
    batch = Batch([], [])
    events: dict[int, Record] = {}
    for number, record in waiting:
        message_id = record["message_id"]
        status = live.get(message_id)
        if status is None:
            earlier = db.execute("SELECT removed FROM passed WHERE id=?", (message_id,)).fetchone()
            db.execute("INSERT OR REPLACE INTO passed VALUES (?, 0)", (message_id,))
            if message_id in live or earlier == (0,):
                continue
            if earlier or record["type"] == "tombstone":
                batch.also.extend(
                    filter(None, [record if record["type"] == "tombstone" else compact.tombstone(record)])
                )
                continue
            batch.messages.append(record)
            status = records.first_status(record)
        later = "SELECT number, body FROM about JOIN events USING (number) WHERE id=? AND number>? ORDER BY number"
        for place, body in db.execute(later, (message_id, number)).fetchall():
            event = events.get(place) or parse_line(body)
            flags = {flag: event.get(flag) is True for flag in ("pending", "relayed")}
            if (after := states.apply(status, event["type"], event["timestamp"], **flags)) != status:
                events.setdefault(place, event)["ids"].append(message_id)
                status = after
    batch.also.extend(events[place] for place in sorted(events))
    return batch


def _look_up(index: Connection, waiting: list[tuple[int, Record]]) -> dict[str, Status | None]:
    """The status of each message that is here, and None for each that something here has overtaken."""
    overtaken = """SELECT 1 FROM tombstones WHERE id=:id OR key=:key UNION ALL SELECT 1 FROM messages WHERE key=:key
    UNION ALL SELECT 1 FROM messages WHERE idle=:idle AND NOT settled AND sent>:sent"""
    found: dict[str, Status | None] = {}
    for _, record in waiting:
        values: Record = {"id": record["message_id"], "key": records.key_of(record), "idle": None, "sent": None}
        if record["type"] == "message" and (idle := records.idle_sender(record)):
            values |= {"idle": idle, "sent": parse_timestamp(record["timestamp"])}
        if row := index.execute(f"SELECT {fold.STATUS} FROM messages WHERE id=:id", values).fetchone():
            found[values["id"]] = Status(*row)
        elif index.execute(overtaken, values).fetchone():
            found[values["id"]] = None
    return found
