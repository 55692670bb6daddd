"""The board under `gc`, restore and `doctor`. Each writes a whole new file under the board's lock, and renames it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, nullcontext

from atm.board import steps, views
from atm.board.update import BoardUpdate
from atm.caller import Caller
from atm.mail import attempts, lookup
from atm.model import records, states
from atm.model.address import NOBODY, Address, parse_address
from atm.model.entry import SPECS, Entry, has_ended
from atm.model.finding import Finding
from atm.model.ids import digest, new_id, task_key
from atm.model.jsontext import to_line
from atm.model.records import Record
from atm.model.states import QUEUED
from atm.model.text import plural
from atm.model.times import parse_timestamp, timestamp
from atm.store import clock, files
from atm.store.board import Board
from atm.store.layout import Team
from atm.store.log import Line, Log
from atm.upkeep import backup_files, rewriting, saved_team
from atm.upkeep.checks import fix_command
from atm.upkeep.compact import HEADER, Compacted

# What stays of a task that `gc` collects: how it ended, that a plan has added it, and its place in that plan.
_KEPT = {*records.REQUIRED, "task_id", "first_id", "content", "added_as", "state", "by", "commit", "ticked", "outside"}
_PLACE = ("after", "for", "was_for", "paths", "due", "priority", "review")


def compact(caller: Caller, team: Team, closed_before: int, *, dry_run: bool = False) -> Compacted:
    """Empty the tasks that ended by then and that nothing open refers to. Remove damage and unfinished plans."""
    if (board := views.board_of(caller, team.name)) is None:
        return Compacted()
    if dry_run:
        return Compacted(len(_removable(caller, board, closed_before)), _damaged(board))
    with rewriting.lock(team), board.lock():
        gone, unfinished, damaged = _removable(caller, board, closed_before), board.unfinished_plans(), _damaged(board)
        if not (gone or unfinished or damaged):
            return Compacted()
        size, aside = os.path.getsize(board.path), []
        with Log(board.path) as log, rewriting.draft(draft := files.aside(board.path)) as out:
            header = {"v": records.FORMAT, "type": HEADER, "generation": new_id(), "timestamp": timestamp(clock.now())}
            out.write(to_line(header))
            for line, record in _lines(log):
                # The line that would finish a plan may be the damaged one.
                if record is None or (damaged and record.get("plan") in unfinished):
                    aside.append(log.read(line.offset, line.end))
                elif record["type"] != HEADER and record.get("plan") not in unfinished:
                    out.write(_emptied(record) if _task_of(record) in gone else (line.data or b"") + b"\n")
            quarantine = team.folder("quarantine").file(f"board.{digest(*aside)[:12]}.txt") if aside else None
            if quarantine:
                files.write_file(quarantine, b"".join(aside))
            if len(aside) > damaged:
                tasks = plural(len(aside) - damaged, "task")
                caller.warn(f"a plan of {tasks} lacks its last line, and is now in {quarantine}. Add the plan again.")
            if ledger := backup_files.ledger(caller.root, team.name, NOBODY):
                with Log(ledger, writable=True) as removed:
                    lines = [
                        *(f"{each.first_id} {each.state}\n" for each in gone.values()),
                        f"{header['generation']}\n",
                    ]
                    removed.append("".join(lines).encode())
            freed = max(size - out.tell(), 0)
            rewriting.publish(out, draft, board.path)
    return Compacted(len(gone), damaged, freed, quarantine)


def followed_in(caller: Caller, inbox: Address) -> list[str]:
    """The tasks whose attempt in this inbox some board has yet to see the end of. `gc` must keep their mail."""
    boards = filter(None, (views.board_of(caller, name) for name in caller.root.team_names()))
    return [key for board in boards for key, owner, _ in board.attempts() if owner.lower() == inbox.key]


def restore(caller: Caller, team: Team, saved: Team, *, dry_run: bool) -> int:
    """Bring back the tasks that the board lacks, after the inboxes. Returns how many of them have no owner."""
    if not os.path.lexists(saved.board):
        return 0
    board, old = views.open_board(caller, team.name), Board(saved)
    old.index.database.work_on_a_copy()
    with closing(old.index.database), nullcontext() if dry_run else board.lock():
        known = {task_key(entry.task_id) for entry in board.every_entry()}
        lacking = {key: entry for entry in old.every_entry() if (key := task_key(entry.task_id)) not in known}
        endings = _collected_since(caller, team, saved)
        # Version 0.2 did not note how a task had ended, so those that its `gc` deleted stay deleted.
        lacking = {key: entry for key, entry in lacking.items() if has_ended(endings.get(entry.first_id, states.DONE))}
        collected = {key: entry for key, entry in lacking.items() if entry.first_id in endings}
        queued = [entry for key, entry in lacking.items() if entry.state == QUEUED and key not in collected]
        unowned = len(queued) - len(_handed_over(caller, team, queued))
        if damage := old.index.damage(1000)[0]:
            caller.warn(f"{saved.board} has {plural(len(damage), 'damaged line')}, the first at line {damage[0].line}")
        if dry_run or (not lacking and team.has_board):
            return unowned
        files.touch(team.board_active)
        with (
            Log(board.path) as log,
            Log(saved.board) as backup,
            rewriting.draft(draft := files.aside(board.path)) as out,
        ):
            out.writelines(rewriting.chunks(log, 0, log.size))
            out.write(b"\n")
            for line, record in _lines(backup):
                if record and (record["type"] in ("board_plan", HEADER) or _task_of(record) in lacking):
                    out.write(_emptied(record) if _task_of(record) in collected else (line.data or b"") + b"\n")
            for entry in (each for each in collected.values() if each.is_open):
                out.write(_emptied(steps.step("closed", entry, state=endings[entry.first_id])))
            out.writelines(map(records.encode, _handed_over(caller, team, queued)))
            rewriting.publish(out, draft, board.path)
        # Each attempt's id follows from the last one's, so the board finds all that has happened since the backup.
        update = BoardUpdate(caller, board)
        update.catch_up()
        while since := _handed_over(caller, team, board.queued()):
            update.record(since)
            update.catch_up()
    return unowned


def findings(caller: Caller, team: Team) -> Iterator[Finding]:
    if (board := views.board_of(caller, team.name)) is None:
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
    for entry in board.blocking():
        waiting = plural(len(board.waiting_for(entry.task_id)), "task")
        message = f"{waiting} cannot start, because task {entry.task_id} is {entry.state}"
        yield Finding("info", "ATM_BOARD_WAITING", message, "See `atm tasks`.")


def _removable(caller: Caller, board: Board, closed_before: int) -> dict[str, Entry]:
    entries = board.every_entry()
    old = {
        task_key(entry.task_id): entry
        for entry in entries
        if has_ended(entry.state) and not entry.collected and parse_timestamp(entry.changed_at) <= closed_before
        if not entry.bench and not _can_be_released(caller, board, entry)
    }
    # What is open, or may be again, will be told its prerequisites' notes.
    kept = [entry for entry in entries if entry.is_open or entry.state == states.FAILED]
    needed = {task_key(each) for entry in kept if task_key(entry.task_id) not in old for each in entry.after}
    return {key: entry for key, entry in old.items() if key not in needed}


def _can_be_released(caller: Caller, board: Board, entry: Entry) -> bool:
    """A failed task can, for as long as its owner has its mail or it has work that never landed."""
    if entry.state != states.FAILED or not entry.by:
        return False
    return bool(entry.work or attempts.with_id(caller, entry.task_id, [parse_address(entry.by)]))


def _emptied(record: Record) -> bytes:
    """Each step stays where it was, so that the board counts its tasks as it did before."""
    if record["type"] == "board_note":
        return b""
    kept = {key: value for key, value in record.items() if key in _KEPT or key == "plan"}
    if record["type"] in SPECS:
        return records.encode(kept | {key: record[key] for key in _PLACE if key in record} | {"text": ""})
    if record["type"] == "board_closed":
        return records.encode(kept | {"collected": True})
    return records.encode(kept | ({"owners": {}} if record["type"] == "board_held" else {}))


def _collected_since(caller: Caller, team: Team, saved: Team) -> dict[str, str]:
    """How each task had ended that `gc` has emptied since this backup, by its first message's id.

    Each `gc` ends its lines with the board's new generation. A task from before the backup's may have been reopened.
    """
    ledger = backup_files.ledger(caller.root, team.name, NOBODY)
    lines = (files.read_file(ledger, 2**31) or b"").decode(errors="replace").splitlines() if ledger else []
    with Log(saved.board) as backup:
        known = {str(each.get("generation")) for _, each in _lines(backup) if each and each["type"] == HEADER}
    start = max((number for number, line in enumerate(lines) if line in known), default=0)
    return {first_id: state for first_id, _, state in (line.partition(" ") for line in lines[start:]) if first_id}


def _handed_over(caller: Caller, team: Team, queued: list[Entry]) -> list[Record]:
    """For those of these tasks whose next attempt some inbox has already."""
    by_id, found = {entry.message_id: entry for entry in queued}, []
    for place in lookup.inboxes(caller, team.name) if queued else ():
        for message_id in caller.inbox(place).index.stored(list(by_id))[0]:
            found.append(steps.step("held", by_id.pop(message_id), owners={str(place): message_id}))
    return found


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
