"""Rewriting an inbox without its cleared mail and its damaged lines.

The new file is made aside while mail flows. Only the last lines are copied under the append lock,
and one rename commits. Killed before it, the inbox is untouched; killed after it, complete.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice
from typing import BinaryIO, NamedTuple

from atm.model import limits, records, states
from atm.model.errors import Failed
from atm.model.ids import digest, new_id
from atm.model.jsontext import parse_line, to_line
from atm.model.records import Record
from atm.model.times import parse_timestamp, timestamp
from atm.store import clock, files, log_index, progress
from atm.store.database import Connection
from atm.store.inbox import Inbox
from atm.store.log import Line, Log
from atm.upkeep import rewriting, scratch

HEADER = "compacted"

# A task goes whole or not at all, since its state is read from all its messages. An idle notice stays
# while an older one does that it hid, which would otherwise be unread again.
_REMOVABLE = """
SELECT id FROM messages LEFT JOIN (
    SELECT idle, min(start) AS hidden FROM messages
    WHERE idle IS NOT NULL AND moment(cleared_at) > :before GROUP BY idle) USING (idle)
WHERE cleared_at IS NOT NULL AND moment(cleared_at) <= :before AND (hidden IS NULL OR start < hidden)
AND (task IS NULL OR lower(task) NOT IN (SELECT value FROM json_each(:followed)) AND task NOT IN (
    SELECT task FROM messages WHERE task IS NOT NULL AND (cleared_at IS NULL OR moment(cleared_at) > :before)))
"""
_CATCH_UP_ROUNDS = 10


class Compacted(NamedTuple):
    removed: int = 0
    quarantined: int = 0  # damaged lines
    freed_bytes: int = 0
    quarantine: str | None = None  # the file that now holds them
    released: dict[str, int] = {}  # each shared file that removed mail named, and when that was last sent


def preview(inbox: Inbox, cleared_before: int, followed: Sequence[str] = ()) -> Compacted:
    """How many messages and damaged lines `compact` would take out."""

    def question(db: Connection) -> tuple[int, int, int]:
        _teach_moments(db)
        values = {"before": cleared_before, "followed": json.dumps(followed)}
        [removable] = db.execute(f"SELECT count(*) FROM ({_REMOVABLE})", values).fetchone()
        return removable, _damaged(db), log_index.cursor(db).offset

    (removable, damaged, offset), log = inbox.index.ask(question)
    log.close()
    return Compacted(removable, damaged + (offset < log.size))


def compact(
    inbox: Inbox, cleared_before: int, followed: Callable[[], list[str]] = list, *, ledger: str | None = None
) -> Compacted:
    """Remove mail that was cleared by that moment, but not of the tasks that `followed` names.

    The ids of it all are added to the file `ledger`.
    """
    draft = inbox.team.folder("inboxes").file(f".{inbox.address.name}.jsonl.new")
    if not inbox.exists or (preview(inbox, cleared_before) == Compacted() and not os.path.lexists(draft)):
        return Compacted()
    with (
        rewriting.lock(inbox.team),
        rewriting.draft(draft) as out,
        rewriting.at_rest(inbox) as log,
        # The index only said that there is work. What is deleted is decided from the log itself.
        scratch.folded(log, f"Reading {inbox.address}") as db,
    ):
        _teach_moments(db)
        db.execute("CREATE TABLE doomed (id TEXT PRIMARY KEY) WITHOUT ROWID")
        # Asked only now: an attempt that is in this log was named on its board before it got here.
        values = {"before": cleared_before, "followed": json.dumps(followed())}
        removed = db.execute(f"INSERT INTO doomed {_REMOVABLE} ORDER BY id", values).rowcount
        if not removed and not _damaged(db) and log_index.cursor(db).offset == log.size:
            return Compacted()
        rewrite = _Rewrite(db, out)
        rewrite.run(log, f"Compacting {inbox.address}")
        quarantined, quarantine = _quarantine(inbox, log, db)
        if ledger and removed:
            _note_removed(db, ledger)
        freed = max(log.size - out.tell() - (os.path.getsize(quarantine) if quarantine else 0), 0)
        _replace(inbox, log, out, draft)
    inbox.tally()  # rebuilds the index now, so that the next reader need not
    inbox.index.database.run(_shrink)
    return Compacted(removed, quarantined, freed, quarantine, rewrite.released)


def tombstone(message: Record) -> Record | None:
    """What must outlast a message that a retry, an import or the relay could store again."""
    derived = message["message_id"][14] == "8"
    if not (derived or message.get("keep_id") or "key" in message or "source_machine" in message):
        return None
    keys = ("key", "from", "source_team", "source_machine") if "key" in message else ()
    kept = {key: message[key] for key in ("message_id", *keys) if key in message}
    return {"v": records.FORMAT, "type": "tombstone", **kept}


class _Rewrite:
    def __init__(self, db: Connection, out: BinaryIO) -> None:
        self.db, self.out = db, out
        self.released: dict[str, int] = {}
        self._watermark = b""  # the latest, if the record that held it was dropped

    def run(self, log: Log, label: str) -> None:
        # Cursors hash the head of the file, so this line is what tells every one of them to start again.
        header = {"v": records.FORMAT, "type": HEADER, "generation": new_id(), "timestamp": timestamp(clock.now())}
        self.out.write(to_line(header))
        known = self.db.execute(
            """SELECT start, iif(id IN doomed, 'remove', 'keep') FROM messages
            UNION ALL SELECT start, iif(newer, 'keep', 'quarantine') FROM damage ORDER BY start"""
        )
        start, verdict = next(known, (-1, ""))
        end = log_index.cursor(self.db).offset
        with progress.Meter(label, log.size) as meter:
            for line in log.lines():
                if line.offset >= end:
                    break
                if line.offset == start:
                    if verdict == "keep":
                        self._keep(line)
                    elif verdict == "remove":
                        self._remove(line.record())
                    start, verdict = next(known, (-1, ""))
                elif not line.blank:
                    self._other(line)
                meter.reach(line.end)
        self.out.write(self._watermark)

    def _keep(self, line: Line) -> None:
        self.out.write((line.data or b"") + b"\n")

    def _remove(self, message: Record) -> None:
        if grave := tombstone(message):
            self.out.write(to_line(grave))
        for file in records.files_of(message):
            self.released[file] = max(self.released.get(file, 0), parse_timestamp(message["timestamp"]))

    def _other(self, line: Line) -> None:
        record = line.record()
        if record["type"] in states.EVENTS:
            self._event(record, line)
        elif record["type"] != HEADER and not (record["type"] == "message" and self._doomed(record["message_id"])):
            self._keep(line)

    def _event(self, record: Record, line: Line) -> None:
        ids = [each for each in record["ids"] if not self._doomed(each)]
        if "seen" in record:
            self._watermark = b"" if ids else _with_ids(line, [])
        if ids and ids != record["ids"]:
            self.out.write(_with_ids(line, ids))
        elif ids or not (record["ids"] or "seen" in record):
            self._keep(line)

    def _doomed(self, message_id: str) -> bool:
        return self.db.execute("SELECT 1 FROM doomed WHERE id=?", (message_id,)).fetchone() is not None


def _with_ids(line: Line, ids: list[str]) -> bytes:
    return to_line(parse_line(line.data or b"") | {"ids": ids})


def _quarantine(inbox: Inbox, log: Log, db: Connection) -> tuple[int, str | None]:
    """Copy the damaged lines to a file named for its content, so that a repeat adds no second one."""
    end = log_index.cursor(db).offset
    count = _damaged(db) + (end < log.size)
    if not count:
        return 0, None
    spans = "SELECT start, stop FROM damage WHERE NOT newer UNION ALL SELECT ?1, ?2 WHERE ?1 < ?2 ORDER BY 1"
    folder, name = inbox.team.folder("quarantine"), ""
    with rewriting.draft(draft := files.aside(folder.file(inbox.address.name))) as out:
        for start, stop in db.execute(spans, (end, log.size)):
            for chunk in rewriting.chunks(log, start, stop):
                out.write(chunk)
                name = digest(name, chunk)
        rewriting.publish(out, draft, path := folder.file(f"{inbox.address.name}.{name[:12]}.txt"))
    return count, path


def _note_removed(db: Connection, ledger: str) -> None:
    lines = (f"{message_id}\n" for (message_id,) in db.execute("SELECT id FROM doomed"))
    with Log(ledger, writable=True) as log:
        while batch := "".join(islice(lines, 100_000)):
            log.append(batch.encode())


def _replace(inbox: Inbox, copied: Log, out: BinaryIO, draft: str) -> None:
    cursor = copied.cursor(copied.size)

    def catch_up(log: Log) -> int:
        nonlocal cursor
        if not log.holds(cursor):
            raise Failed(f"{inbox.path} was changed by another program; gc left it as it is", "Run `atm gc` again.")
        behind = log.size - cursor.offset
        out.writelines(rewriting.chunks(log, cursor.offset, log.size))
        cursor = log.cursor(log.size)
        return behind

    for _ in range(_CATCH_UP_ROUNDS):
        rewriting.flush(out)
        with rewriting.at_rest(inbox) as log:
            if catch_up(log) < limits.MIB:
                break
    with inbox.append_lock():
        with Log(inbox.path) as log:
            catch_up(log)
        if os.name == "nt":
            copied.close()  # elsewhere it stays open, so that freeing its blocks is not done under the lock
        rewriting.publish(out, draft, inbox.path)


def _damaged(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM damage WHERE NOT newer").fetchone()[0])


def _teach_moments(db: Connection) -> None:
    db.create_function("moment", 1, lru_cache(maxsize=64)(_moment), deterministic=True)


def _moment(text: str | None) -> int | None:
    return None if text is None else parse_timestamp(text)


def _shrink(db: Connection) -> None:
    free, pages = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("freelist_count", "page_count"))
    if free > pages // 2:
        db.execute("VACUUM")
