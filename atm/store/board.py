"""A team's board: the log of what was asked and how far each task has come, its lock and its index."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence

from atm.model import records
from atm.model.entry import Entry, Pool
from atm.model.errors import Failed
from atm.model.ids import new_id, task_key
from atm.model.light_typing import Any
from atm.model.records import Record
from atm.model.states import DONE, FAILED, MISSING, QUEUED
from atm.store import clock, files
from atm.store.board_fold import BLOCKING, READY, BoardFold
from atm.store.database import Connection
from atm.store.layout import Team
from atm.store.lock import Lock
from atm.store.log import Log
from atm.store.log_index import LogIndex

LOCK_SECONDS = 30.0  # a large plan is indexed under it
_PAGE = 50
_IN = "IN (SELECT value FROM json_each(?))"


class Board:
    def __init__(self, team: Team) -> None:
        self.team = team
        self.path = team.board
        self.index = LogIndex(self.path, team.folder("cache").file("board.db"), BoardFold, f"the board of {team.name}")

    def lock(self, wait: float = LOCK_SECONDS) -> Lock:
        """Held from looking at the board to recording what was decided. It is taken before any inbox's lock."""
        return Lock(f"{self.path}.lock", wait=wait)

    def append(self, new: Sequence[Record], *, all_or_none: bool = False) -> None:
        """The caller holds the lock."""
        if all_or_none and len(new) > 1:  # they count only once the last line is there
            plan = new_id()
            new = [*(each | {"plan": plan} for each in new), records.board("board_plan", None, clock.now(), plan=plan)]
        if new:
            data = b"".join(map(records.encode, new))
            if not os.path.lexists(self.team.board_active):
                files.touch(self.team.board_active)
            with Log(self.path, writable=True) as log:
                log.append(data)

    def rest_if_finished(self) -> None:
        """The caller holds the lock, and has sent every alert."""
        tests = (f"state='{QUEUED}'", "begun", "bench!=''")
        if not self._all(" UNION ALL ".join(f"SELECT 1 FROM tasks WHERE {each}" for each in tests) + " LIMIT 1"):
            files.remove(self.team.board_active)

    # Tasks

    def entry(self, task_id: str) -> Entry | None:
        return self.entries([task_id]).get(task_key(task_id))

    def entries(self, task_ids: Iterable[str]) -> dict[str, Entry]:
        """By `task_key`, in the order given."""
        keys, sql = list(map(task_key, task_ids)), "SELECT task, facts FROM tasks WHERE task=?"
        found = self.index.get(lambda db: [db.execute(sql, (each,)).fetchone() for each in keys]) if keys else []
        return {row[0]: Entry(**json.loads(row[1])) for row in found if row}

    def entry_with_message(self, prefix: str) -> Entry | None:
        found = self._entries("(id>=?1 AND id<?1||'~') OR (first_id>=?1 AND first_id<?1||'~') LIMIT 2", prefix)
        return found[0] if len(found) == 1 else None

    def every_entry(self) -> list[Entry]:
        return self._entries(f"state!='{MISSING}' ORDER BY position")

    def ended(self) -> list[Entry]:
        return self._entries(f"NOT begun AND state NOT IN ('{QUEUED}', '{MISSING}') ORDER BY position")

    def lately_failed(self) -> list[Entry]:
        """Those among its assigners' latest work."""
        return self._entries(f"task IN (SELECT task FROM outcomes WHERE state='{FAILED}' LIMIT 20) ORDER BY position")

    def earlier(self, task_id: str | None = None) -> list[Entry]:
        """As it stood each time that it had ended and was opened again, oldest first. With no id, of every task."""
        where, values = ("WHERE task=?", [task_key(task_id)]) if task_id else ("", [])
        found = self._column(f"SELECT facts FROM earlier {where} ORDER BY rowid", *values)
        return [Entry(**json.loads(each)) for each in found]

    def queued(self, limit: int = -1) -> list[Entry]:
        """In the order in which they are handed over."""
        return self._entries(f"state='{QUEUED}' ORDER BY turn, position LIMIT ?", limit, index="queued")

    def queued_count(self) -> int:
        return int(self._column(f"SELECT count(*) FROM tasks WHERE state='{QUEUED}'")[0])

    def highest_priority(self, but: str) -> int:
        sql = f"SELECT max(priority) FROM tasks WHERE state='{QUEUED}' AND task!=?"
        return int(self._column(sql, task_key(but))[0] or 0)

    def begun(self) -> list[Entry]:
        """The open tasks that hold their paths: with an owner, landing, or between two attempts."""
        return self._entries("begun ORDER BY position", index="begun")

    def on_benches(self) -> list[Entry]:
        """The tasks that are in a member's worktree, or are about to be."""
        return self._entries("bench!=''")

    def ready(self, pools: list[Pool], taken_paths: set[str]) -> Iterator[Entry]:
        """The tasks in these pools that wait on no other, best first, less those whose paths have this JSON.

        The caller may change both arguments as it goes, and the index then skips what it no longer wants.
        """
        sql = f"""SELECT turn, position, facts FROM tasks INDEXED BY ready WHERE {READY} AND (turn, position)>(?,?)
        AND pool {_IN} AND (begun OR paths NOT {_IN}) ORDER BY turn, position LIMIT {_PAGE}"""
        place = [-(2**62), 0]
        while pools and (rows := self._all(sql, *place, _texts(pools), json.dumps([*taken_paths]))):
            for *place, facts in rows:  # noqa: B007  # the next page starts from the last place
                if pools:
                    yield Entry(**json.loads(facts))

    def has_a_review_ready(self) -> bool:
        """Reviews come first in the order."""
        return any(self._column(f"SELECT reviewing FROM tasks INDEXED BY ready WHERE {READY} ORDER BY turn LIMIT 1"))

    def ready_pools(self) -> list[Pool]:
        return _pools(self._column(f"SELECT DISTINCT pool FROM tasks INDEXED BY ready WHERE {READY}"))

    def hopeful(self, empty_pools: list[Pool]) -> list[tuple[Pool, bool | list[str] | None]]:
        """The pool and `review` of tasks on the board that are behind no failure, and no task in an empty pool."""
        sql = f"SELECT DISTINCT pool, review FROM tasks WHERE state='{QUEUED}'"
        stuck = f"""WITH RECURSIVE stuck (task) AS (
        SELECT task FROM tasks INDEXED BY blocking WHERE {BLOCKING}
        UNION SELECT task FROM tasks INDEXED BY ready WHERE {READY} AND pool {_IN}
        UNION SELECT edges.task FROM edges JOIN stuck ON after=stuck.task)"""
        if empty_pools or self.blocking():
            found = self._all(f"{stuck} {sql} AND task NOT IN (SELECT task FROM stuck)", _texts(empty_pools))
        else:
            found = self._all(sql)
        return [(Pool(*json.loads(pool)), json.loads(review)) for pool, review in found]

    def open_count(self, assigner: str | None = None) -> int:
        return int(self._column("SELECT total(open) FROM assigners WHERE ?1 IS NULL OR assigner=?1", assigner)[0])

    def done_count(self) -> int:
        """Since the assigners who still have tasks open last had none. With none open, that of the latest work."""
        sql = f"""SELECT count(*) FROM assigners JOIN outcomes USING (assigner)
        WHERE state='{DONE}' AND (open>0 OR NOT (SELECT total(open) FROM assigners))"""
        return int(self._column(sql)[0])

    def task_ids(self, limit: int) -> list[str]:
        return self._column("SELECT name FROM tasks ORDER BY position DESC LIMIT ?", limit)

    def specs(self, entries: Sequence[Entry]) -> Iterator[Record]:
        """The record that says what was asked of each."""

        def spans(db: Connection) -> list[Sequence[int]]:
            """Looked up again, in case `gc` has replaced the file since."""
            sql = "SELECT json_extract(facts, '$.span') FROM tasks WHERE task=? AND first_id=?"
            rows = [db.execute(sql, (task_key(each.task_id), each.first_id)).fetchone() for each in entries]
            return [
                json.loads(row[0]) if row and row[0] else each.span for row, each in zip(rows, entries, strict=True)
            ]

        places, log = self.index.ask(spans)
        with log:
            for place in places:
                try:
                    yield records.parse(log.read(*place))
                except (ValueError, TypeError):
                    self.index.database.discard()
                    raise Failed(f"{self.path} changed while it was read", code="ATM_MAILBOX_READ_FAILED") from None

    def spec(self, entry: Entry) -> Record:
        [record] = self.specs([entry])
        return record

    def unfinished_plans(self) -> set[str]:
        """Those whose last line was never written."""
        return set(self._column("SELECT DISTINCT plan FROM drafts"))

    # Prerequisites

    def edges(self) -> list[tuple[str, str]]:
        """The key of each task on the board, with that of each of its prerequisites."""
        return self._all("SELECT task, after FROM edges")

    def unmet(self, entries: Sequence[Entry]) -> list[list[str]]:
        """The prerequisites of each that are not done."""
        sql = f"SELECT name FROM tasks WHERE task=? AND state!='{DONE}'"

        def of(db: Connection, entry: Entry) -> list[str]:
            return [name for key in sorted(map(task_key, entry.prerequisites)) for (name,) in db.execute(sql, (key,))]

        return self.index.get(lambda db: [of(db, each) for each in entries])

    def waiting_for(self, task_id: str) -> list[tuple[str, str]]:
        """Each task that waits on this one directly, and its assigner."""
        return self._all("SELECT name, assigner FROM edges JOIN tasks USING (task) WHERE after=?", task_key(task_id))

    def behind(self, task_id: str) -> list[str]:
        """The keys of the tasks that wait on this one, however far on."""
        sql = """WITH RECURSIVE later (task) AS (
        SELECT task FROM edges WHERE after=? UNION SELECT edges.task FROM edges JOIN later ON after=later.task)
        SELECT task FROM later"""
        return self._column(sql, task_key(task_id))

    def blocking(self) -> list[Entry]:
        """Tasks that ended without success while others wait on them."""
        return self._entries(BLOCKING, index="blocking")

    def stuck_behind(self, task_id: str) -> list[str]:
        """Its prerequisites, however far back, that ended without success."""
        sql = f"""WITH RECURSIVE above (task) AS (
        SELECT after FROM edges WHERE task=? UNION SELECT after FROM edges JOIN above USING (task))
        SELECT name FROM above JOIN tasks USING (task) WHERE {BLOCKING}"""
        return self._column(sql, task_key(task_id)) if self.blocking() else []

    # Owners and assigners

    def attempts(self) -> list[tuple[str, str, str]]:
        """Of each attempt that the board follows: its task's key, its inbox, and its message's id."""
        return self._all("SELECT task, inbox, id FROM owners")

    def finished_assigners(self) -> list[tuple[str, str]]:
        """Each whose last open task is done, and a name for this occurrence."""
        found = self._all("SELECT assigner, latest FROM assigners WHERE finished")
        return [(assigner, " ".join(latest.split(" ", 1)[::-1])) for assigner, latest in found]

    def outcomes(self, assigner: str) -> dict[str, int]:
        """How many of its latest tasks ended in each state."""
        return dict(self._all("SELECT state, count(*) FROM outcomes WHERE assigner=? GROUP BY state", assigner))

    def latest_commit(self) -> str | None:
        """That of the task which landed last."""
        return next(iter(self._column("SELECT hash FROM landed")), None)

    # Work that need not be done again

    def checked(self) -> dict[str, str]:
        return dict(self._all("SELECT inbox, stamp FROM checked"))

    def note_checked(self, stamps: dict[str, str]) -> None:
        self._write("REPLACE INTO checked VALUES (?,?)", list(stamps.items()))

    def was_alerted(self, alert_id: str) -> bool:
        return bool(self._all("SELECT 1 FROM alerted WHERE id=?", alert_id))

    def note_alerted(self, alert_id: str) -> None:
        self._write("REPLACE INTO alerted VALUES (?)", [(alert_id,)])

    def _write(self, sql: str, rows: list[Any]) -> None:
        def write(db: Connection) -> None:
            db.commit()
            db.execute("BEGIN IMMEDIATE")
            db.executemany(sql, rows)

        if rows:
            self.index.get(write)

    def _all(self, sql: str, *values: object) -> list[Any]:
        return self.index.get(lambda db: db.execute(sql, values).fetchall())

    def _column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self._all(sql, *values)]

    def _entries(self, where: str, *values: object, index: str = "") -> list[Entry]:
        sql = f"SELECT facts FROM tasks {index and f'INDEXED BY {index}'} WHERE {where}"
        return [Entry(**json.loads(each)) for each in self._column(sql, *values)]


def _texts(pools: list[Pool]) -> str:
    return json.dumps([json.dumps(each) for each in pools])


def _pools(texts: list[str]) -> list[Pool]:
    return [Pool(*json.loads(each)) for each in texts]
