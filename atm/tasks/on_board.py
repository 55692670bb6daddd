"""Tasks as the board has them, before any inbox does."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from atm.board.paths import HeldPaths
from atm.caller import Caller
from atm.model import records, states
from atm.model.address import HUMAN, LEAD, NOBODY, Address, parse_address
from atm.model.ids import id_prefix, task_key
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.model.records import Record
from atm.model.states import HELD, QUEUED, Round, Status
from atm.model.text import shell_word
from atm.model.times import parse_timestamp
from atm.store.board import Board, Row
from atm.tasks.task import Task

_BRIEF_CHARS = 2000
_BOARD_KEYS = ("after", "for", "was_for", "not_for", "paths", "due", "plan", "content", "follow_ups")


class Pool(NamedTuple):
    """Who may take a task. With no names, any member but the lead."""

    names: list[str]
    barred: list[str]

    @property
    def only(self) -> str | None:
        """A task for one named member goes to it as soon as it is ready, whether or not it is free."""
        return self.names[0] if len(self.names) == 1 else None

    def admits(self, member: Address) -> bool:
        if self.names:
            return member.key in map(str.lower, self.names)
        return member.name.lower() not in (LEAD, HUMAN) and member.key not in map(str.lower, self.barred)


def pool(text: str | None) -> Pool:
    return Pool(*json.loads(text or "[[], []]"))


def board_of(caller: Caller, team: str) -> Board | None:
    return open_board(caller, team) if os.path.lexists(caller.root.team(team).board) else None


def open_board(caller: Caller, team: str) -> Board:
    """One for each command, which closes it."""
    if team not in caller.boards:
        board = caller.boards[team] = Board(caller.root.team(team))
        if caller.dry_run:
            board.index.database.work_on_a_copy()
    return caller.boards[team]


def held_paths(board: Board) -> HeldPaths:
    held = HeldPaths()
    for row in board.held_with_paths():
        held.add(row.task_id, row.paths)
    return held


def as_mail(record: Record) -> Record:
    """A `board_task` record as the message that its owner will get."""
    return {key: value for key, value in record.items() if key not in _BOARD_KEYS} | {"type": "message"}


def task(caller: Caller, wanted: str, team: str, in_inboxes: Sequence[Message]) -> Task | None:
    """The board's task of this name, unless the inboxes have later word of it."""
    if (board := board_of(caller, team)) is None:
        return None
    row = board.row(wanted.strip()) if wanted.strip().isprintable() else None
    if row is None and not in_inboxes and (prefix := id_prefix(wanted)):
        row = board.row_with_message(prefix)
    if row is None or row.message_id is None or row.state == states.MISSING:
        return None
    if row.state != QUEUED and in_inboxes:
        added = parse_timestamp(board.record(row)["timestamp"])
        if any(each.message_id == row.message_id or each.sent_at >= added for each in in_inboxes):
            return None
    [found] = tasks(board, [row])
    return found


def tasks(board: Board, rows: Sequence[Row], *, brief: bool = False) -> Iterator[Task]:
    held = held_paths(board)
    for row, unmet, record in zip(rows, board.unmet(row.task_id for row in rows), board.records(rows), strict=True):
        waiting_on = (unmet or held.holders(row.paths)) if row.state == QUEUED else []
        mail = [record] if brief else [record, *record.get("follow_ups", [])]
        messages = [_message(board, row, each, waiting=bool(waiting_on)) for each in mail]
        for each in messages[1:]:
            each.round = each.round._replace(follows=True)
        found = Task(messages)
        if brief and len(record["text"]) > _BRIEF_CHARS:
            found.first.drop_body(partial(_mail_of, board, row))
        found.waiting_on = waiting_on
        describe(found, record, board.team.name)
        found.note = row.note
        yield found


def describe(found: Task, record: Record, team: str) -> None:
    found.after, found.paths = record.get("after", []), record.get("paths", [])
    found.eligible = [name.removesuffix(f"@{team}") for name in record.get("for", [])]


def describe_all(board: Board, owned: list[Task]) -> None:
    rows = board.rows(task.task_id for task in owned if task.task_id)
    planned = []
    for each in owned:
        if (row := rows.get(task_key(each.name))) and row.message_id:
            planned.append((each, row))
        elif row:
            each.paths = row.paths
    for (each, _), record in zip(planned, board.records([row for _, row in planned]), strict=True):
        if each.first.first_id == record.get("first_id", record["message_id"]):
            describe(each, record, board.team.name)


def command_to_add(board: Board, row: Row) -> str:
    """What puts a task that has ended on the board again, with the same place in the plan."""
    record: Record = board.record(row) if row.message_id else {"paths": row.paths}
    lists = {key: record.get(key, []) for key in ("after", "for", "paths")}
    lists["for"] = [name.removesuffix(f"@{board.team.name}") for name in lists["for"]]
    flags = [f" --{key} {shell_word(','.join(values))}" for key, values in lists.items() if values]
    due = f" --due {record['due'] // 1000}s" if "due" in record else ""
    return f"atm tasks add {shell_word(row.task_id)} TEXT{''.join(flags)}{due}"


def command_to_retry(board: Board, row: Row, has_member: Callable[[Pool], bool]) -> str:
    """For a failed task. A release is for another member, so it is no use unless the task was for another too."""
    name, names, owner = shell_word(row.task_id), pool(row.pool).names, row.by or ""
    others = Pool([each for each in names if each.lower() != owner.lower()], [row.assigner or "", owner])
    if not owner or ((others.names or not names) and has_member(others)):
        return f"atm tasks release {name}"
    return f"atm tasks reassign {name} {parse_address(owner).seen_from(board.team.name)}"


def _mail_of(board: Board, row: Row) -> Record:
    return as_mail(board.record(row))


def _message(board: Board, row: Row, record: Record, *, waiting: bool) -> Message:
    mail, nobody = as_mail(record), board.team.address(NOBODY)
    status = records.first_status(mail)
    if row.state == QUEUED:
        return Message(mail, nobody, status, round=Round(on_board=states.WAITING if waiting else states.READY))
    if row.state == HELD:  # it is on its way to an inbox
        return Message(mail, nobody, status, round=Round(on_board=states.ASSIGNED))
    ending = {"type": row.state, "timestamp": row.changed_at, "by": row.by}
    return Message(mail, nobody, Status(row.state, "task"), ending)
