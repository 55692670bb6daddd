"""The board under `gc`, restore and `doctor`. Each writes a whole new file under the board's lock, and renames it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, nullcontext

from atm.caller import Caller
from atm.mail import lookup
from atm.model import records, states
from atm.model.address import NOBODY, parse_address
from atm.model.finding import Finding
from atm.model.ids import digest, new_id, task_key
from atm.model.jsontext import to_line
from atm.model.records import Record
from atm.model.states import HELD, MISSING, QUEUED
from atm.model.text import plural
from atm.model.times import parse_timestamp, timestamp
from atm.store import clock, files
from atm.store.board import Board, Row
from atm.store.layout import Team
from atm.store.log import Line, Log
from atm.tasks import find, on_board
from atm.upkeep import backup_files, rewriting, saved_team
from atm.upkeep.checks import fix_command
from atm.upkeep.compact import HEADER, Compacted


def compact(caller: Caller, team: Team, closed_before: int, *, dry_run: bool = False) -> Compacted:
    """Remove tasks that ended by that moment and that nothing open refers to, damaged lines, and unfinished plans."""
    if (board := on_board.board_of(caller, team.name)) is None:
        return Compacted()
    if dry_run:
        return Compacted(len(_removable(caller, board, closed_before)[0]), _damaged(board))
    with rewriting.lock(team), board.lock():
        gone, spent = _removable(caller, board, closed_before)
        unfinished, damaged = board.unfinished_plans(), _damaged(board)
        if not (gone or spent or unfinished or damaged):
            return Compacted()
        size, aside, plans = os.path.getsize(board.path), [], set()
        with Log(board.path) as log, rewriting.draft(draft := files.aside(board.path)) as out:
            out.write(
                to_line(
                    {"v": records.FORMAT, "type": HEADER, "generation": new_id(), "timestamp": timestamp(clock.now())}
                )
            )
            for line, record in _lines(log):
                # The line that would finish a plan may be the damaged one.
                if record is None or (damaged and record.get("plan") in unfinished):
                    aside.append(log.read(line.offset, line.end))
                elif record["type"] == "board_plan" and record["plan"] not in plans:
                    continue
                elif record["type"] != HEADER and _task_of(record) not in gone and record.get("plan") not in unfinished:
                    plans.add(record.get("plan"))
                    forgotten = _task_of(record) in spent and record.pop("content", None)
                    out.write(records.encode(record) if forgotten else (line.data or b"") + b"\n")
            quarantine = team.folder("quarantine").file(f"board.{digest(*aside)[:12]}.txt") if aside else None
            if quarantine:
                files.write_file(quarantine, b"".join(aside))
            if len(aside) > damaged:
                tasks = plural(len(aside) - damaged, "task")
                caller.warn(f"a plan of {tasks} lacks its last line, and is now in {quarantine}. Add the plan again.")
            if ledger := backup_files.ledger(caller.root, team.name, NOBODY):
                with Log(ledger, writable=True) as removed:
                    removed.append("".join(f"{row.first_id}\n" for row in gone.values() if row.first_id).encode())
            freed = max(size - out.tell(), 0)
            rewriting.publish(out, draft, board.path)
    return Compacted(len(gone), damaged, freed, quarantine)


def restore(caller: Caller, team: Team, saved: Team, *, dry_run: bool) -> int:
    """Bring back the tasks that the board lacks, after the inboxes. Returns how many of them have no owner."""
    if not os.path.lexists(saved.board):
        return 0
    board, old = on_board.open_board(caller, team.name), Board(saved)
    old.index.database.work_on_a_copy()
    with closing(old.index.database), nullcontext() if dry_run else board.lock():
        lacking, since = _lacking(caller, board, old)
        if damage := old.index.damage(1000)[0]:
            caller.warn(f"{saved.board} has {plural(len(damage), 'damaged line')}, the first at line {damage[0].line}")
        if (lacking or not os.path.lexists(board.path)) and not dry_run:
            files.touch(team.board_active)
            with (
                Log(board.path) as log,
                Log(saved.board) as backup,
                rewriting.draft(draft := files.aside(board.path)) as out,
            ):
                out.writelines(rewriting.chunks(log, 0, log.size))
                out.write(b"\n")
                for line, record in _lines(backup):
                    if record and (record["type"] == "board_plan" or _task_of(record) in lacking):
                        out.write((line.data or b"") + b"\n")
                out.writelines(map(records.encode, since.values()))
                rewriting.publish(out, draft, board.path)
    return sum(row.state == QUEUED and key not in since for key, row in lacking.items())


def findings(caller: Caller, team: Team) -> Iterator[Finding]:
    if (board := on_board.board_of(caller, team.name)) is None:
        for path in saved_team.newest_first(caller, team.name)[:1]:
            if os.path.lexists(Team(path, team.name).board):  # atm never deletes the file
                message = f"{team.board} is missing, though the latest backup has one"
                remedy = f"Run `atm teams restore {team.name}`. If you deleted it on purpose, make a new backup."
                yield Finding("error", "ATM_BOARD_MISSING", message, remedy)
        return
    with board.lock():
        damage, _ = board.index.damage(1000)
    if broken := [each for each in damage if not each.newer]:
        yield Finding(
            "warning",
            "ATM_WARNING_MAILBOX_RECORD_SKIPPED",
            f"{board.path} has {plural(len(broken), 'damaged line')}; line {broken[0].line}: {broken[0].cause}",
            f"Run {fix_command(team)} to move the damage to {team.file('quarantine')}.",
            lambda: compact(caller, team, -1),
        )
    if len(broken) < len(damage):
        message = f"{board.path} has {plural(len(damage) - len(broken), 'line')} of a newer format"
        yield Finding("warning", "ATM_WARNING_NEWER_FORMAT", message, "Upgrade atm. The lines are kept meanwhile.")
    if board.open_count() and not os.path.lexists(team.board_active):
        message = f"{team.board_active} is missing, so the open tasks on the board are not handed over"
        remedy = f"Run {fix_command(team)}."
        yield Finding("error", "ATM_BOARD_STOPPED", message, remedy, lambda: files.touch(team.board_active))
    for row in board.blocking():
        message = f"{plural(row.waiters, 'task')} cannot start, because task {row.task_id} is {row.state}"
        yield Finding("info", "ATM_BOARD_WAITING", message, "See `atm tasks`.")


def _removable(caller: Caller, board: Board, closed_before: int) -> tuple[dict[str, Row], set[str]]:
    """The tasks to delete, and those that stay only for `board_done` and must no longer count as added."""
    rows = board.every_row()
    old = {
        task_key(row.task_id): row
        for row in rows
        if row.state not in (QUEUED, HELD, MISSING) and parse_timestamp(row.changed_at or "") <= closed_before
        if not row.waiters and not _can_be_released(caller, row)
    }
    # A task that may yet be released needs its prerequisites. The last one done keeps `board_done` from coming twice.
    may_return = [row for row in rows if row.state in (HELD, states.FAILED) and row.message_id]
    earlier = {task_key(each) for record in board.records(may_return) for each in record.get("after", [])}
    needed = earlier | {task_key(last.rpartition(" ")[0]) for *_, last in board.finished_assigners()}
    # Nor may an assigner's work seem to end with a task that is done, because a later failure has gone.
    with_done = {row.assigner for row in rows if row.state == states.DONE and task_key(row.task_id) in needed}
    ended_last = {row.assigner: key for key, row in sorted(old.items(), key=lambda each: each[1].changed_at or "")}
    needed |= {key for assigner, key in ended_last.items() if assigner and assigner in with_done}
    last = [row for key, row in old.items() if key in needed and key not in earlier and row.message_id]
    spent = {_task_of(record) for record in board.records(last) if "content" in record}
    return {key: row for key, row in old.items() if key not in needed}, spent


def _can_be_released(caller: Caller, row: Row) -> bool:
    """A failed task can, for as long as its owner has its mail. Only the board knows its place in the plan."""
    if row.state != states.FAILED or row.by is None:
        return False
    return bool(find.with_id(caller, row.task_id, [parse_address(row.by)]))


def _lacking(caller: Caller, board: Board, old: Board) -> tuple[dict[str, Row], dict[str, Record]]:
    """The backup's tasks that the board lacks, and word of those among them that were handed over since."""
    team = board.team.name
    ledger = backup_files.ledger(caller.root, team, NOBODY)
    collected = set((files.read_file(ledger, 2**31) or b"").decode().split()) if ledger else set()
    known = {task_key(row.task_id) for row in board.every_row() if row.state != MISSING}
    rows = {task_key(row.task_id): row for row in old.every_row() if row.first_id not in collected}
    lacking = {key: row for key, row in rows.items() if key not in known and row.state != MISSING}
    queued = {row.message_id or "": row for row in lacking.values() if row.state == QUEUED}
    since = {}
    for place in lookup.inboxes(caller, team) if queued else ():
        for message_id in caller.inbox(place).index.stored(list(queued))[0]:
            # The next look at the board follows it from that inbox to wherever it now is.
            task_id = queued[message_id].task_id
            since[task_key(task_id)] = records.board(
                "board_held", task_id, clock.now(), owners={str(place): message_id}
            )
    return lacking, since


def _damaged(board: Board) -> int:
    return sum(not each.newer for each in board.index.damage(1_000_000)[0])


def _lines(log: Log) -> Iterator[tuple[Line, Record | None]]:
    """Each line with its record, which is None for damage. A line of a newer format is kept as it is."""
    for line in log.lines():
        try:
            if not line.blank:
                yield line, line.record()
        except records.NewerFormat:
            yield line, {"type": "newer"}
        except ValueError:
            yield line, None


def _task_of(record: Record) -> str:
    return task_key(str(record.get("task_id", "")))
