"""A team's full-text index (SQLite FTS5), caught up from the inboxes and the board by each search."""

from __future__ import annotations

from contextlib import closing

from atm.model import records, search_terms
from atm.model.address import NOBODY
from atm.model.errors import Failed, Refused
from atm.model.light_typing import NamedTuple
from atm.model.times import parse_timestamp
from atm.store import progress
from atm.store.database import Connection, Database, Stale
from atm.store.layout import Team
from atm.store.log import Cursor, Log

_SCHEMA = """
CREATE TABLE cursors (inbox TEXT PRIMARY KEY, offset, mark);
CREATE TABLE copies (number INTEGER PRIMARY KEY, inbox, id, sender);
CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')
"""
RANKED = 1000  # ranking costs time for each match, so only the newest are ranked
# A row's number is its timestamp and then a counter, so FTS5's own order is by time.
_COUNTER_BITS = 20
_LAST_MOMENT = 2 ** (63 - _COUNTER_BITS) - 2
_FIND = """
SELECT inbox, id FROM (
    SELECT inbox, id, number, rank FROM words CROSS JOIN copies ON number = words.rowid
    WHERE words MATCH :match AND words.rowid >= :since AND (:inbox IS NULL OR inbox = :inbox)
    AND (:sender IS NULL OR :sender IN (sender, substr(sender, 1, instr(sender, '@'))))
    ORDER BY words.rowid DESC LIMIT :ranked)
ORDER BY rank, number DESC
"""
_LATEST = """
SELECT inbox, id FROM copies WHERE number >= :since AND (:inbox IS NULL OR inbox = :inbox)
AND (:sender IS NULL OR :sender IN (sender, substr(sender, 1, instr(sender, '@'))))
ORDER BY number DESC
"""


class Match(NamedTuple):
    inbox: str
    message_id: str


def find(
    team: Team, inboxes: list[str], terms: list[str], *, sender: str | None, inbox: str | None, since: int, most: int
) -> list[Match]:
    """Messages that hold every term, best first. With no terms, all of them, newest first."""
    values = {
        "match": " ".join(f'"{search_terms.spaced(term)}"' for term in terms),
        "since": min(max(since, 0), _LAST_MOMENT) << _COUNTER_BITS,
        "inbox": inbox,
        "sender": sender,
        "ranked": max(RANKED, most),
    }

    def work(db: Connection) -> list[Match]:
        for name in [*inboxes, NOBODY]:
            _catch_up(db, team, name)
        if terms:
            return [Match(*row) for row in db.execute(_FIND, values)]
        latest: dict[str, list[Match]] = {}  # by id, so that the copies of a broadcast count once
        for row in db.execute(_LATEST, values):
            latest.setdefault(row[1], []).append(Match(*row))
            if len(latest) > most + RANKED:  # some may have been retracted
                break
        return [match for copies in latest.values() for match in copies]

    with closing(Database(team.folder("cache").file("search.db"), 1, _SCHEMA)) as database:
        try:
            return database.run(work)
        except Failed as error:
            if "no such module" not in str(error):
                raise
    raise Refused(
        "search needs SQLite's FTS5 extension, and this Python's SQLite was built without it",
        "Install atm with a Python that has it, such as Debian's or python.org's. Other commands do not need it.",
        code="ATM_SEARCH_UNAVAILABLE",
    )


def _cursor(db: Connection, name: str) -> Cursor:
    return Cursor(*db.execute("SELECT offset, mark FROM cursors WHERE inbox=?", (name,)).fetchone() or ())


def _catch_up(db: Connection, team: Team, name: str) -> None:
    path = team.board if name == NOBODY else team.inbox_path(name)
    with Log(path) as log:
        if _cursor(db, name) == log.cursor(log.size):
            return
    db.execute("BEGIN IMMEDIATE")
    with Log(path) as log, progress.Meter(f"Indexing {name} for search", log.size) as meter:
        cursor = _cursor(db, name)
        if not log.holds(cursor):
            raise Stale("an inbox was compacted")
        offset, number = cursor.offset, 0
        for line in log.lines(offset):
            try:
                record = line.record()
            except ValueError:
                if not line.whole:
                    break
            else:
                if record["type"] in (("board_task", "board_edit") if name == NOBODY else ("message",)):
                    number = _add(db, name, record, number)
            offset = line.end
            meter.reach(offset)
        db.execute("INSERT OR REPLACE INTO cursors VALUES (?,?,?)", (name, *log.cursor(offset)))
    db.commit()


def _add(db: Connection, inbox: str, record: records.Record, last: int) -> int:
    moment = min(parse_timestamp(record["timestamp"]), _LAST_MOMENT)
    number = last + 1 if last >> _COUNTER_BITS == moment else moment << _COUNTER_BITS
    row = (inbox, record["message_id"], records.sender_of(record).key)
    while not db.execute("INSERT OR IGNORE INTO copies VALUES (?,?,?,?)", (number, *row)).rowcount:
        number += 1
    db.execute(
        "INSERT INTO words (rowid, text) VALUES (?,?)", (number, search_terms.spaced(search_terms.searchable(record)))
    )
    return number
