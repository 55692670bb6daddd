"""How a board's records become the rows of its index."""

from __future__ import annotations

import json

from atm.model import records, states
from atm.model.records import Record
from atm.model.states import HELD, MISSING, QUEUED
from atm.store import log_index
from atm.store.log import Line

SCHEMA = f"""{log_index.SCHEMA}
CREATE TABLE tasks (
    task TEXT PRIMARY KEY COLLATE NOCASE, state, position, start, stop, id, first_id, assigner, pool,
    paths DEFAULT '[]', unmet DEFAULT 0, waiters DEFAULT 0, changed_at, by, note, given) WITHOUT ROWID;
CREATE INDEX queued ON tasks (pool) WHERE state='{QUEUED}';
CREATE INDEX ready ON tasks (position, pool) WHERE state='{QUEUED}' AND unmet=0;
CREATE INDEX held ON tasks (paths) WHERE state='{HELD}';
CREATE INDEX blocking ON tasks (task) WHERE waiters>0 AND state NOT IN ('{QUEUED}', '{HELD}', '{states.DONE}');
CREATE INDEX by_id ON tasks (id);
CREATE TABLE edges (task TEXT COLLATE NOCASE, after TEXT COLLATE NOCASE, PRIMARY KEY (task, after)) WITHOUT ROWID;
CREATE INDEX by_prerequisite ON edges (after);
CREATE TABLE owners (task TEXT COLLATE NOCASE, inbox, id, PRIMARY KEY (task, inbox)) WITHOUT ROWID;
CREATE TABLE assigners (assigner PRIMARY KEY, open, done, unsuccessful, last) WITHOUT ROWID;
CREATE TABLE drafts (start INTEGER PRIMARY KEY, stop, plan, record);
CREATE TABLE checked (inbox PRIMARY KEY, stamp) WITHOUT ROWID;
CREATE TABLE alerted (id PRIMARY KEY) WITHOUT ROWID
"""
_OPEN = (QUEUED, HELD)


class BoardFold(log_index.Fold):
    """One row for each task id. `checked` and `alerted` only save work: without them it is done again, harmlessly."""

    version, schema = 2, SCHEMA
    tables = ("tasks", "edges", "owners", "assigners", "drafts", "checked", "alerted")

    def take(self, record: Record, line: Line) -> None:
        kind, db = record["type"], self.db
        if kind == "board_task" and "plan" in record:
            draft = json.dumps(record | {"text": ""})
            db.execute("INSERT INTO drafts VALUES (?,?,?,?)", (line.offset, line.end, record["plan"], draft))
        elif kind == "board_task":
            self._queue(record, line.offset, line.end)
        elif kind == "board_plan":
            lines = db.execute("SELECT start, stop, record FROM drafts WHERE plan=? ORDER BY start", (record["plan"],))
            for start, stop, draft in lines.fetchall():
                self._queue(json.loads(draft), start, stop)
            db.execute("DELETE FROM drafts WHERE plan=?", (record["plan"],))
        elif kind == "board_held":
            self._hold(record)
        elif kind == "board_closed":
            self._move(record["task_id"], record["state"], record)

    def _queue(self, record: Record, start: int, stop: int) -> None:
        db, task = self.db, record["task_id"]
        self._move(task, MISSING, record, counted=False)
        pool = json.dumps([record.get("for", []), record.get("not_for", [])])
        # A task that comes back to the board keeps its place in the order.
        position = "coalesce(position, :start)" if "first_id" in record else ":start"
        db.execute(
            f"""UPDATE tasks SET task=:task, position={position}, start=:start, stop=:stop, id=:id, assigner=:assigner,
            first_id=:first_id, pool=:pool, paths=:paths WHERE task=:task""",
            {
                **{"task": task, "start": start, "stop": stop, "id": record["message_id"], "pool": pool},
                "first_id": record.get("first_id", record["message_id"]),
                **{"assigner": str(records.sender_of(record)), "paths": json.dumps(record.get("paths", []))},
            },
        )
        self._move(task, QUEUED, record)
        unmet = 0
        for after in record.get("after", []):
            if db.execute("INSERT OR IGNORE INTO edges VALUES (?,?)", (task, after)).rowcount:
                unmet += self._state(after)[0] != states.DONE
                db.execute("UPDATE tasks SET waiters=waiters+1 WHERE task=?", (after,))
        db.execute("UPDATE tasks SET unmet=? WHERE task=?", (unmet, task))

    def _hold(self, record: Record) -> None:
        db, task = self.db, record["task_id"]
        if record.get("outside"):  # sent as mail, and here only because the board must know how it ends
            self._move(task, MISSING, record, counted=False)
            db.execute(
                "UPDATE tasks SET start=NULL, stop=NULL, id=NULL, first_id=NULL, assigner=NULL WHERE task=?", (task,)
            )
        self._move(task, HELD, record)
        if "paths" in record:
            db.execute("UPDATE tasks SET paths=? WHERE task=?", (json.dumps(record["paths"]), task))
        for inbox, message_id in record["owners"].items():
            db.execute("INSERT OR REPLACE INTO owners VALUES (?,?,?)", (task, inbox, message_id))
            db.execute("DELETE FROM checked WHERE inbox=?", (inbox,))

    def _state(self, task: str) -> tuple[str, str | None]:
        """Its state and assigner. An id that is new gets a row, since a plan's tasks come in any order."""
        row = self.db.execute("SELECT state, assigner FROM tasks WHERE task=?", (task,)).fetchone()
        if row is None:
            self.db.execute("INSERT INTO tasks (task, state) VALUES (?,?)", (task, MISSING))
        return row or (MISSING, None)

    def _move(self, task: str, state: str, record: Record, *, counted: bool = True) -> None:
        """Every change of state, with the counts that follow from it."""
        db = self.db
        before, assigner = self._state(task)
        db.execute(
            "UPDATE tasks SET state=?, changed_at=?, by=?, note=?, given=? WHERE task=?",
            (state, record["timestamp"], record.get("by"), record.get("note"), before == HELD, task),
        )
        if before == QUEUED:
            db.execute(
                "UPDATE tasks SET waiters=waiters-1 WHERE task IN (SELECT after FROM edges WHERE task=?)", (task,)
            )
            db.execute("DELETE FROM edges WHERE task=?", (task,))
        elif before == HELD:
            db.execute("DELETE FROM owners WHERE task=?", (task,))
        if change := (before == states.DONE) - (state == states.DONE):
            db.execute(
                "UPDATE tasks SET unmet=unmet+? WHERE task IN (SELECT task FROM edges WHERE after=?)", (change, task)
            )
        if assigner and (before in _OPEN) != (state in _OPEN):
            self._count(assigner, task, state if counted else MISSING, record)

    def _count(self, assigner: str, task: str, state: str, record: Record) -> None:
        """An assigner's tasks since it last had none open. `last` is set while the last of them stands as done."""
        row = self.db.execute("SELECT open, done, unsuccessful, last FROM assigners WHERE assigner=?", (assigner,))
        still_open, done, unsuccessful, last = row.fetchone() or (0, 0, 0, None)
        if state in _OPEN:
            if last:
                done = unsuccessful = 0
            still_open += 1
        else:
            still_open -= 1
            done += state == states.DONE
            unsuccessful += state not in (states.DONE, MISSING)
        last = f"{task} {record['timestamp']}" if state == states.DONE and not still_open else None
        self.db.execute("REPLACE INTO assigners VALUES (?,?,?,?,?)", (assigner, still_open, done, unsuccessful, last))
