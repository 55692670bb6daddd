"""How a board's records become the rows of its index."""

from __future__ import annotations

import json

from atm.model.entry import REASSIGNED, RELEASED, SPECS, STEPS, Entry, has_ended
from atm.model.ids import task_key
from atm.model.records import Record
from atm.model.states import DONE, FAILED, HELD, LANDING, MISSING, QUEUED
from atm.store import log_index
from atm.store.database import Connection
from atm.store.log import Line, Log

READY = f"state='{QUEUED}' AND unmet=0"
BLOCKING = f"waiters>0 AND state NOT IN ('{QUEUED}', '{HELD}', '{LANDING}', '{DONE}')"
# `task` is a task's key. `rank` is the priority that it has or inherits, and ready tasks go in the order of `turn`.
SCHEMA = f"""{log_index.SCHEMA}
CREATE TABLE tasks (
    task TEXT PRIMARY KEY, name, state, id, first_id, assigner, pool, paths, position, priority DEFAULT 0,
    reviewing DEFAULT 0, review, begun, bench, rank DEFAULT 0, turn DEFAULT 0, unmet DEFAULT 0, waiters DEFAULT 0,
    facts);
CREATE INDEX queued ON tasks (pool, review) WHERE state='{QUEUED}';
CREATE INDEX ready ON tasks (turn, position, pool) WHERE {READY};
CREATE INDEX begun ON tasks (position) WHERE begun;
CREATE INDEX on_a_bench ON tasks (bench) WHERE bench!='';
CREATE INDEX blocking ON tasks (task) WHERE {BLOCKING};
CREATE INDEX by_id ON tasks (id);
CREATE INDEX by_first_id ON tasks (first_id);
CREATE TABLE earlier (task, facts);
CREATE INDEX earlier_by_task ON earlier (task);
CREATE TABLE edges (task, after, PRIMARY KEY (task, after)) WITHOUT ROWID;
CREATE INDEX by_prerequisite ON edges (after);
CREATE TABLE owners (task, inbox, id, PRIMARY KEY (task, inbox)) WITHOUT ROWID;
CREATE TABLE assigners (assigner PRIMARY KEY, open, latest, finished) WITHOUT ROWID;
CREATE TABLE outcomes (assigner, task, state, PRIMARY KEY (assigner, task)) WITHOUT ROWID;
CREATE INDEX failed ON outcomes (task) WHERE state='{FAILED}';
CREATE TABLE landed (hash);
CREATE TABLE drafts (start INTEGER PRIMARY KEY, stop, plan, record);
CREATE TABLE checked (inbox PRIMARY KEY, stamp) WITHOUT ROWID;
CREATE TABLE alerted (id PRIMARY KEY) WITHOUT ROWID
"""
_AHEAD = 2**40  # more than any priority, since reviews go before new work
_ABOVE = f"""WITH RECURSIVE above (task) AS (
    SELECT task FROM tasks WHERE task IN (SELECT value FROM json_each(?)) AND state!='{DONE}'
    UNION SELECT after FROM above JOIN edges USING (task) JOIN tasks ON tasks.task=after WHERE state!='{DONE}')"""


class BoardFold(log_index.Fold):
    """One row for each task id. `checked` and `alerted` only save work: without them it is done again, harmlessly."""

    version, schema = 3, SCHEMA
    tables: tuple[str, ...] = ("tasks", "earlier", "edges", "owners", "assigners", "outcomes", "landed", "drafts")
    tables += ("checked", "alerted")

    def __init__(self, db: Connection, log: Log) -> None:
        super().__init__(db, log)
        self._to_rank: set[str] = set()

    def take(self, record: Record, line: Line) -> None:
        kind, db = record["type"], self.db
        if kind == "board_plan":
            lines = db.execute("SELECT start, stop, record FROM drafts WHERE plan=? ORDER BY start", (record["plan"],))
            for start, stop, draft in lines.fetchall():
                self._apply(json.loads(draft), (start, stop))
            db.execute("DELETE FROM drafts WHERE plan=?", (record["plan"],))
        elif kind not in SPECS and kind not in STEPS:
            return
        elif "plan" in record:
            draft = json.dumps(record | {"text": ""})
            db.execute("INSERT INTO drafts VALUES (?,?,?,?)", (line.offset, line.end, record["plan"], draft))
        else:
            self._apply(record, (line.offset, line.end))

    def end_batch(self) -> None:
        """A task has the highest priority of itself and all that waits on it."""
        if not self._to_rank:
            return
        db, changed = self.db, (json.dumps([*self._to_rank]),)
        own = dict(db.execute(f"{_ABOVE} SELECT task, priority FROM above JOIN tasks USING (task)", changed))
        sql = f"{_ABOVE} SELECT edges.task, after, rank FROM above JOIN edges ON after=above.task"
        before: dict[str, list[str]] = {}
        for task, after, rank in db.execute(f"{sql} JOIN tasks ON tasks.task=edges.task", changed).fetchall():
            if task in own:
                before.setdefault(task, []).append(after)
            else:
                own[after] = max(own[after], rank)
        ranks: dict[str, int] = {}
        for top in sorted(own, key=lambda task: -own[task]):
            reached = [top]
            while reached:
                if (task := reached.pop()) not in ranks:
                    ranks[task] = own[top]
                    reached += before.get(task, [])
        sql = f"UPDATE tasks SET rank=?2, turn=-?2-reviewing*{_AHEAD} WHERE task=?1 AND rank!=?2"
        db.executemany(sql, ranks.items())

    def _apply(self, record: Record, span: tuple[int, int]) -> None:
        db, key = self.db, task_key(record["task_id"])
        before = self._entry(record["task_id"])
        now = before.after_record(record, span)
        row = (
            *(now.task_id, now.state, now.message_id, now.first_id, now.assigner, json.dumps(now.pool)),
            *(json.dumps(now.paths), now.position, now.priority, now.reviewing, json.dumps(now.review)),
            *(now.is_open and not now.waits, now.bench, json.dumps(vars(now))),
        )
        db.execute(
            f"""UPDATE tasks SET (name, state, id, first_id, assigner, pool, paths, position, priority, reviewing,
            review, begun, bench, facts) = ({"?," * 13}?), turn=-rank-?*{_AHEAD} WHERE task=?""",
            (*row, now.reviewing, key),
        )
        reopened = has_ended(before.state) and now.is_open
        if reopened and before.planned and not before.collected and record.get("cause") not in (RELEASED, REASSIGNED):
            db.execute("INSERT INTO earlier VALUES (?,?)", (key, json.dumps(vars(before))))
        if reopened or before.priority != now.priority:
            self._to_rank.add(key)
        if change := (before.state == DONE) - (now.state == DONE):
            db.execute(
                "UPDATE tasks SET unmet=unmet+? WHERE task IN (SELECT task FROM edges WHERE after=?)", (change, key)
            )
        if before.prerequisites != now.prerequisites:
            self._wait_on(key, before.prerequisites, now.prerequisites)
        if before.state == HELD:
            db.execute("DELETE FROM owners WHERE task=?", (key,))
        for inbox, message_id in now.owners.items() if now.state == HELD else ():
            db.execute("INSERT INTO owners VALUES (?,?,?)", (key, inbox, message_id))
            db.execute("DELETE FROM checked WHERE inbox=?", (inbox,))
        if now.commit and now.state == DONE != before.state:
            db.execute("REPLACE INTO landed (rowid, hash) VALUES (1, ?)", (now.commit,))
        if (before.assigner, before.is_open) != (now.assigner, now.is_open):
            self._count(before, now, record)

    def _entry(self, task_id: str) -> Entry:
        """An id that is new gets a row, since a plan's tasks come in any order."""
        row = self.db.execute("SELECT facts FROM tasks WHERE task=?", (task_key(task_id),)).fetchone()
        if row is None:
            row = (json.dumps({"task_id": task_id}),)
            values = (task_key(task_id), task_id, MISSING, *row)
            self.db.execute("INSERT INTO tasks (task, name, state, facts) VALUES (?,?,?,?)", values)
        return Entry(**json.loads(row[0]))

    def _wait_on(self, key: str, old: list[str], new: list[str]) -> None:
        db, unmet = self.db, 0
        db.execute("UPDATE tasks SET waiters=waiters-1 WHERE task IN (SELECT after FROM edges WHERE task=?)", (key,))
        db.execute("DELETE FROM edges WHERE task=?", (key,))
        for after in new:
            if db.execute("INSERT OR IGNORE INTO edges VALUES (?,?)", (key, task_key(after))).rowcount:
                unmet += self._entry(after).state != DONE
                db.execute("UPDATE tasks SET waiters=waiters+1 WHERE task=?", (task_key(after),))
        db.execute("UPDATE tasks SET unmet=? WHERE task=?", (unmet, key))
        self._to_rank.update(map(task_key, [*old, *new]))

    def _count(self, before: Entry, now: Entry, record: Record) -> None:
        """An assigner's tasks since its work was last finished, which it is when the last open one is done."""
        db, key, assigner = self.db, task_key(now.task_id), now.assigner
        if before.is_open:
            db.execute("UPDATE assigners SET open=open-1 WHERE assigner=?", (before.assigner,))
        if not assigner or not (before.is_open or now.is_open):
            return
        row = db.execute("SELECT open, latest, finished FROM assigners WHERE assigner=?", (assigner,))
        still_open, latest, finished = row.fetchone() or (0, "", False)
        if finished:
            db.execute("DELETE FROM outcomes WHERE assigner=?", (assigner,))
        counted = not now.is_open and not record.get("ticked")  # a plan's finished tasks are nobody's work
        db.execute("DELETE FROM outcomes WHERE assigner=? AND task=?", (assigner, key))
        if counted:
            db.execute("INSERT INTO outcomes VALUES (?,?,?)", (assigner, key, now.state))
        # It only names this occurrence, in a way that does not depend on the order in which the board heard.
        latest = max("" if finished else latest, f"{now.changed_at} {now.task_id}" if counted else "")
        finished = counted and now.state == DONE and not still_open
        db.execute("REPLACE INTO assigners VALUES (?,?,?,?)", (assigner, still_open + now.is_open, latest, finished))
