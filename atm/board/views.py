"""The board's entries as the `Task` and `Message` that users see."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from atm.board.paths import HeldPaths
from atm.caller import Caller
from atm.mail import attempts
from atm.model import records, states
from atm.model.address import NOBODY, Address, parse_address
from atm.model.entry import Entry
from atm.model.ids import id_prefix
from atm.model.message import Message
from atm.model.records import Record
from atm.model.states import HELD, LANDING, QUEUED, Round, Status
from atm.model.task import Task, moved_id
from atm.store.board import Board

_BRIEF_CHARS = 2000
_SPEC_KEYS = ("after", "for", "was_for", "not_for", "paths", "due", "priority", "review", "plan", "content", "added_as")
FindAttempt = Callable[[str, Address, str], Task | None]  # by its task's id, its inbox and its message's id


def board_of(caller: Caller, team: str) -> Board | None:
    return open_board(caller, team) if caller.root.team(team).has_board else None


def open_board(caller: Caller, team: str) -> Board:
    """One for each command, which closes it."""
    if team not in caller.boards:
        board = caller.boards[team] = Board(caller.root.team(team))
        if caller.dry_run:
            board.index.database.work_on_a_copy()
    return caller.boards[team]


def held_paths(board: Board) -> HeldPaths:
    held = HeldPaths()
    for entry in board.begun():
        held.add(entry.task_id, entry.paths)
    return held


def planned(caller: Caller, wanted: str, team: str, *, ahead: bool = True) -> list[Task]:
    """The task with this id, or this message, if the board has its spec. Each of its owners has one view of it."""
    if (board := board_of(caller, team)) is None or not wanted.strip().isprintable():
        return []
    entry = board.entry(wanted.strip())
    if entry is None and (prefix := id_prefix(wanted)):
        entry = board.entry_with_message(prefix)
    return list(tasks(caller, board, [entry], ahead=ahead)) if entry and entry.planned else []


def tasks(
    caller: Caller,
    board: Board,
    entries: Sequence[Entry],
    *,
    find: FindAttempt | None = None,
    brief: bool = False,
    ahead: bool = True,
) -> Iterator[Task]:
    """With `ahead`, an attempt's ending counts at once, though the board has yet to record it."""
    find = find or partial(attempts.named, caller)
    held = held_paths(board) if any(entry.waits and entry.paths for entry in entries) else HeldPaths()
    for entry, unmet, spec in zip(entries, board.unmet(entries), board.specs(entries), strict=True):
        found = _attempts(entry, find)
        if ahead and entry.state == HELD and found and not any(each.is_open for each in found):
            from atm.board import steps

            entry = entry.after_record(steps.after_attempts(caller, board, entry, found))
            found, [unmet] = _attempts(entry, find), board.unmet([entry])
        if entry.state == HELD or any(each.first.status.state == entry.state and not each.left_owner for each in found):
            yield from (Task(each.messages, entry) for each in found)
            if found:
                continue
        waiting_on = unmet or (held.holders(entry.paths) if entry.waits else [])
        task = shown(board, entry, spec, waiting_on, brief=brief)
        if brief and len(task.first.text) > _BRIEF_CHARS:
            task.first.drop_body(partial(_first_mail, board, entry))
        yield task


def shown(board: Board, entry: Entry, spec: Record, waiting_on: Sequence[str] = (), *, brief: bool = False) -> Task:
    """A task that no inbox has as it now stands."""
    state, ending = entry.state, None
    owner = {QUEUED: "", HELD: next(iter(entry.owners), ""), LANDING: entry.author}.get(state)
    if owner is None:
        owner = entry.by if state in (states.DONE, states.FAILED) else ""
        ending = {"type": state, "timestamp": entry.changed_at, "by": entry.by}
    if entry.is_open and state != LANDING:
        ready = states.ASSIGNED if state == HELD else states.WAITING if waiting_on else states.READY
        state = states.IN_REVIEW if entry.reviewing else ready
    to = parse_address(owner) if owner else board.team.address(NOBODY)
    place = Round(on_board=states.TASK_STATE.get(state, state))
    messages: list[Message] = []
    for mail in mail_of(entry, spec)[: 1 if brief else None]:
        status = Status(state, "task") if ending else records.first_status(mail)
        messages.append(Message(mail, to, status, ending, round=place._replace(follows=bool(messages))))
    task = Task(messages, entry, waiting_on)
    task.note = entry.note or None if ending or state in (LANDING, states.IN_REVIEW) else None
    return task


def mail_of(entry: Entry, spec: Record) -> list[Record]:
    """The messages of its next attempt, before the hand-over adds to them."""
    first = (entry.opening or as_mail(spec)) | {"message_id": entry.message_id, "task_context": entry.context}
    if entry.message_id != entry.first_id:
        first = {"first_id": entry.first_id, "thread": entry.first_id} | first
        first |= {"timestamp": entry.changed_at} if entry.is_open else {}
    if entry.due_at and not entry.reviewing:
        first["due_at"] = entry.due_at
    if not entry.context:
        del first["task_context"]
    return [first, *entry.follow_ups]


def as_mail(spec: Record) -> Record:
    return {key: value for key, value in spec.items() if key not in (*_SPEC_KEYS, "follow_ups")} | {"type": "message"}


def _attempts(entry: Entry, find: FindAttempt) -> list[Task]:
    named = entry.owners.items() if entry.state not in (QUEUED, LANDING) else ()
    found = []
    for inbox, message_id in named:
        attempt = find(entry.task_id, parse_address(inbox), message_id)
        while attempt and "moved_to" in attempt.ending and (copy := find(entry.task_id, *moved_to(attempt))):
            attempt = copy
        found += [attempt] if attempt else []
    return list({each.first.to: each for each in found}.values())


def moved_to(attempt: Task) -> tuple[Address, str]:
    """Where an attempt's copy is, if it was moved from one inbox straight to another."""
    to = parse_address(attempt.ending["moved_to"])
    return to, attempt.ending.get("moved_as") or moved_id(attempt.first.message_id, to)


def _first_mail(board: Board, entry: Entry) -> Record:
    return mail_of(entry, board.spec(entry))[0]
