"""A team's board: the log of tasks that have no owner yet or must wait, its lock and its index."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence

from atm.model import records
from atm.model.errors import Failed
from atm.model.ids import task_key
from atm.model.light_typing import Any, NamedTuple
from atm.model.records import Record
from atm.model.states import DONE, HELD, QUEUED
from atm.store import files
from atm.store.board_fold import BoardFold
from atm.store.database import Connection
from atm.store.layout import Team
from atm.store.lock import Lock
from atm.store.log import Log
from atm.store.log_index import LogIndex

_LOCK_SECONDS = 30.0  # a large plan is indexed under it
_PAGE = 200
_READY = f"state='{QUEUED}' AND unmet=0"
_BLOCKING = f"waiters>0 AND state NOT IN ('{QUEUED}', '{HELD}', '{DONE}')"
_STUCK = f"""WITH RECURSIVE stuck (task, cause) AS (
    SELECT task, task FROM tasks INDEXED BY blocking WHERE {_BLOCKING}
    UNION SELECT edges.task, cause FROM edges JOIN stuck ON after=stuck.task)"""


class Row(NamedTuple):
    """All that the board knows of one task id."""

    task_id: str
    state: str  # queued, held, how it ended, or missing
    position: int | None
    message_id: str | None  # None for a task that was sent as mail
    first_id: str | None  # the same, before it was ever released
    pool: str | None  # who may take it, as JSON: the names in `for`, and those in `not_for`
    paths_json: str
    waiters: int
    changed_at: str | None
    by: str | None
    note: str | None
    assigner: str | None

    @property
    def paths(self) -> list[str]:
        return list(json.loads(self.paths_json))


_ROW = "task, state, position, id, first_id, pool, paths, waiters, changed_at, by, note, assigner"


class Board:
    def __init__(self, team: Team) -> None:
        self.team = team
        self.path = team.board
        self.index = LogIndex(self.path, team.folder("cache").file("board.db"), BoardFold, f"the board of {team.name}")

    def lock(self, wait: float = _LOCK_SECONDS) -> Lock:
        """Held from looking at the board to recording what was decided. No inbox's state lock is taken under it."""
        return Lock(f"{self.path}.lock", wait=wait)

    def append(self, new: Sequence[Record]) -> None:
        """The caller holds the lock."""
        if new:
            data = b"".join(map(records.encode, new))
            if not os.path.lexists(self.team.board_active):
                files.touch(self.team.board_active)
            with Log(self.path, writable=True) as log:
                log.append(data)

    def rest_if_finished(self) -> None:
        """The caller holds the lock, and has sent every alert."""
        if not self._all(f"SELECT 1 FROM tasks WHERE state='{QUEUED}' UNION ALL SELECT 1 FROM owners LIMIT 1"):
            files.remove(self.team.board_active)

    # Tasks

    def row(self, task_id: str) -> Row | None:
        return self.rows([task_id]).get(task_key(task_id))

    def rows(self, task_ids: Iterable[str]) -> dict[str, Row]:
        """By `task_key`."""
        wanted, sql = list(task_ids), f"SELECT {_ROW} FROM tasks WHERE task=?"
        found = self.index.get(lambda db: [db.execute(sql, (each,)).fetchone() for each in wanted])
        return {task_key(row[0]): Row(*row) for row in found if row}

    def row_with_message(self, prefix: str) -> Row | None:
        found = self._rows("id>=?1 AND id<?1||'~' LIMIT 2", prefix)
        return found[0] if len(found) == 1 else None

    def every_row(self) -> list[Row]:
        return self._rows("1")

    def unfinished_plans(self) -> set[str]:
        """Those whose last line was never written."""
        return set(self._column("SELECT DISTINCT plan FROM drafts"))

    def queued(self) -> list[Row]:
        return self._rows(f"state='{QUEUED}' ORDER BY position")

    def never_given(self) -> list[Row]:
        """Tasks that ended while they were on the board."""
        return self._rows("state IN ('cancelled', 'retracted') AND id IS NOT NULL AND NOT given ORDER BY position")

    def ready(self, pools: list[str], after: int, taken_paths: Iterable[str] = ()) -> list[Row]:
        """The next few tasks in these pools that wait on no other, oldest first, less those with these `paths_json`."""
        sql = f"""SELECT {_ROW} FROM tasks INDEXED BY ready WHERE {_READY} AND position>?
        AND pool IN (SELECT value FROM json_each(?)) AND paths NOT IN (SELECT value FROM json_each(?))
        ORDER BY position LIMIT {_PAGE}"""
        return [Row(*each) for each in self._all(sql, after, json.dumps(pools), json.dumps([*taken_paths]))]

    def ready_pools(self) -> list[str]:
        return self._column(f"SELECT DISTINCT pool FROM tasks INDEXED BY ready WHERE {_READY}")

    def hopeful_pools(self, empty_pools: list[str]) -> list[str]:
        """Those of the tasks on the board that are not behind a failure, or behind a ready task in an empty pool."""
        sql = f"SELECT DISTINCT pool FROM tasks WHERE state='{QUEUED}'"
        if not (empty_pools or self.blocking()):
            return self._column(sql)
        stuck = f"""WITH RECURSIVE stuck (task) AS (
        SELECT task FROM tasks INDEXED BY blocking WHERE {_BLOCKING}
        UNION SELECT task FROM tasks INDEXED BY ready WHERE {_READY} AND pool IN (SELECT value FROM json_each(?))
        UNION SELECT edges.task FROM edges JOIN stuck ON after=stuck.task)"""
        return self._column(f"{stuck} {sql} AND task NOT IN (SELECT task FROM stuck)", json.dumps(empty_pools))

    def held_with_paths(self) -> list[Row]:
        return self._rows(f"state='{HELD}' AND paths>'[' AND paths<'[]'")

    def open_count(self, assigner: str | None = None) -> int:
        return int(self._column("SELECT total(open) FROM assigners WHERE ?1 IS NULL OR assigner=?1", assigner)[0])

    def done_count(self) -> int:
        """Since the assigners who still have tasks open last had none. With none open, that of the latest work."""
        sql = "SELECT total(done) FROM assigners WHERE open>0 OR NOT (SELECT total(open) FROM assigners)"
        return int(self._column(sql)[0])

    def task_ids(self, limit: int) -> list[str]:
        return self._column("SELECT task FROM tasks ORDER BY position DESC LIMIT ?", limit)

    def records(self, rows: Sequence[Row]) -> Iterator[Record]:
        """The `board_task` record of each."""
        sql = "SELECT start, stop FROM tasks WHERE task=?"
        places, log = self.index.ask(lambda db: [db.execute(sql, (row.task_id,)).fetchone() for row in rows])
        with log:
            for place in places:
                try:
                    yield records.parse(log.read(*place))
                except (ValueError, TypeError):
                    self.index.database.discard()
                    raise Failed(f"{self.path} changed while it was read", code="ATM_MAILBOX_READ_FAILED") from None

    def record(self, row: Row) -> Record:
        [record] = self.records([row])
        return record

    # Prerequisites

    def edges(self) -> list[tuple[str, str]]:
        """Each task on the board, with each of its prerequisites."""
        return self._all("SELECT task, after FROM edges")

    def unmet(self, task_ids: Iterable[str]) -> list[list[str]]:
        """The prerequisites of each that are not done."""
        wanted = list(task_ids)
        sql = f"SELECT tasks.task FROM edges JOIN tasks ON tasks.task=after WHERE edges.task=? AND state!='{DONE}'"
        return self.index.get(lambda db: [[after for (after,) in db.execute(sql, (each,))] for each in wanted])

    def waiting_for(self, task_id: str, limit: int) -> list[str]:
        return self._column("SELECT task FROM edges WHERE after=? LIMIT ?", task_id, limit)

    def behind(self, task_id: str) -> set[str]:
        """The tasks that wait on this one, however far on, by `task_key`."""
        sql = """WITH RECURSIVE later (task) AS (
        SELECT task FROM edges WHERE after=? UNION SELECT edges.task FROM edges JOIN later ON after=later.task)
        SELECT task FROM later"""
        return set(map(task_key, self._column(sql, task_id)))

    def blocking(self) -> list[Row]:
        """Tasks that ended without success while others wait on them."""
        return [Row(*each) for each in self._all(f"SELECT {_ROW} FROM tasks INDEXED BY blocking WHERE {_BLOCKING}")]

    def stuck_behind(self, task_id: str) -> list[str]:
        """Its prerequisites, however far back, that ended without success."""
        return (
            self._column(f"{_STUCK} SELECT cause FROM stuck WHERE task=? COLLATE NOCASE", task_id)
            if self.blocking()
            else []
        )

    def assigners_waiting_for(self, task_id: str) -> list[str]:
        return self._column("SELECT DISTINCT assigner FROM edges JOIN tasks USING (task) WHERE after=?", task_id)

    # Owners and assigners

    def owners(self, task_id: str) -> dict[str, str]:
        """Each inbox that holds the task, and the id of its message there."""
        return dict(self._all("SELECT inbox, id FROM owners WHERE task=?", task_id))

    def held_in(self, inbox: str) -> list[tuple[str, str]]:
        return self._all("SELECT task, id FROM owners WHERE inbox=?", inbox)

    def holding_inboxes(self) -> list[str]:
        return self._column("SELECT DISTINCT inbox FROM owners")

    def finished_assigners(self) -> list[tuple[str, int, int, str]]:
        """Each with no task open, its counts of done and other tasks, and a name for this occurrence."""
        return self._all("SELECT assigner, done, unsuccessful, last FROM assigners WHERE last IS NOT NULL")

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

    def _rows(self, where: str, *values: object) -> list[Row]:
        return [Row(*row) for row in self._all(f"SELECT {_ROW} FROM tasks WHERE {where}", *values)]
