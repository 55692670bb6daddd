"""The records that put a task on the board again, or change it there. The caller holds the board's lock."""

from __future__ import annotations

from atm.caller import Caller
from atm.model import records, states
from atm.model.address import Address, parse_address
from atm.model.ids import derived_id, task_key
from atm.model.message import Message
from atm.model.records import Record
from atm.model.times import parse_timestamp, timestamp
from atm.store import clock
from atm.store.board import Board, Row
from atm.tasks import moving
from atm.tasks.task import Task


def released(caller: Caller, board: Board, row: Row, task: Task) -> Record:
    """For a task whose owner's inbox says that it goes back to the board."""
    first, owner, ending = task.first, task.first.to, task.ending
    before = board.record(row) if row.message_id else {}
    record, *follow_ups = [_copy(caller, board, each) for each in task.messages]
    if task.due_at and "due" not in before:
        record["due"] = max(parse_timestamp(task.due_at) - first.sent_at, 0)
    record |= {key: before[key] for key in ("due", "content") if key in before}
    record |= _place(board, row, before, task.assigner, owner)
    if "only_to" in ending:
        record |= _for_one(record, ending["only_to"])
    if follow_ups:
        record["follow_ups"] = follow_ups
    releaser = parse_address(ending.get("by", str(owner)))
    earlier = [line for line in first.task_context if not line.startswith(("Paths: ", "After "))]
    return record | {
        "type": "board_task",
        "timestamp": timestamp(max(clock.now(), task.messages[-1].sent_at + 1)),
        "paths": row.paths,
        "task_context": [*earlier, *moving.history(caller, task, releaser, ending.get("reason"))],
    }


def offer(board: Board, task_id: str, mover: Address, note: str | None, *, only_to: Address | None = None) -> bool:
    """Release or reassign a task that no inbox has: it is on the board, or failed and `gc` took its mail.

    False if that changes nothing.
    """
    row = board.rows([task_id])[task_key(task_id)]
    before = board.record(row)
    changes: Record = {}
    context = [*before.get("task_context", [])]
    if row.state == states.FAILED:
        owner = parse_address(row.by or "")
        context.append(moving.had_it(owner.seen_from(board.team.name), row.state, row.note))
        changes = _place(board, row, before, records.sender_of(before), owner)
        changes |= {"message_id": derived_id("released", before["message_id"]), "timestamp": timestamp(clock.now())}
    if only_to:
        changes |= _for_one(before | changes, str(only_to))
    if note and (line := f"{mover.name} adds: {note}") not in context[-1:]:
        context.append(line)
    if context:
        changes["task_context"] = context
    return _change(board, row, before, changes)


def drop_follow_up(board: Board, follow_up: Message) -> bool:
    row = board.rows([follow_up.task_id or ""])[task_key(follow_up.task_id or "")]
    before = board.record(row)
    kept = [each for each in before.get("follow_ups", []) if each["message_id"] != follow_up.message_id]
    return row.state == states.QUEUED and _change(board, row, before, {"follow_ups": kept})


def drop_note(board: Board, notice: Message) -> None:
    """The board repeats a closing note to later tasks. This one has been retracted."""
    row = board.row(notice.task_id or "")
    if row and row.note and row.by == str(notice.sender) and notice.text.startswith(f"Task {row.task_id} {row.state}"):
        ended_at = parse_timestamp(row.changed_at or "")  # the same moment, or its alert would come again
        board.append([records.board("board_closed", row.task_id, ended_at, state=row.state, by=row.by)])


def _change(board: Board, row: Row, before: Record, changes: Record) -> bool:
    if before | changes == before:
        return False
    record = before | changes | {"first_id": row.first_id}
    record.pop("plan", None)
    board.append([record])
    return True


def _copy(caller: Caller, board: Board, message: Message) -> Record:
    copy = moving.copy_of(message, derived_id("released", message.message_id))
    copy = {key: value for key, value in copy.items() if key not in ("due_at", "copies")}
    return moving.with_file_for(caller, copy, message.to, board.team.address(""))


def _place(board: Board, row: Row, before: Record, assigner: Address, owner: Address) -> Record:
    """Who may take a task that `owner` has given up, and what it waits on."""
    # A prerequisite that was done may have been added again since, to follow this task. Both would wait for ever.
    behind = board.behind(row.task_id) if row.waiters and before.get("after") else set()
    left = [name for name in _first_for(before) if name.lower() != owner.key]
    return {
        "after": [each for each in before.get("after", []) if task_key(each) not in behind],
        "for": left,
        "was_for": left,
        "not_for": [str(assigner), str(owner)],
    }


def _for_one(record: Record, name: str) -> Record:
    """Those that the task was for get it again if this member gives it up."""
    if record.get("for") == [name]:
        return {}
    return {"for": [name], "was_for": _first_for(record)}


def _first_for(record: Record) -> list[str]:
    return [*record.get("was_for" if "was_for" in record else "for", [])]
