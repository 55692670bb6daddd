"""Giving a task to a named member. As in `life_cycle`, a repeat finishes what a kill cut short."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import post
from atm.model import records, states
from atm.model.address import Address
from atm.model.message import Message
from atm.model.records import Record
from atm.store import clock
from atm.tasks import find, life_cycle, moving, on_board, release, returning
from atm.tasks.choosing import chosen, locked
from atm.tasks.life_cycle import TaskResult, check_movable, withdraw
from atm.tasks.task import Task, moved_id
from atm.teams import directory, identity


def reassign(
    caller: Caller, wanted: str, to: str, note: str | None = None, *, assignee: str | None = None
) -> TaskResult:
    with caller.audited("tasks reassign") as event:
        me = identity.me(caller)
        life_cycle.check_note(caller, note)
        target, stored = directory.resolve(caller, to, me.team), []
        found = chosen(caller, wanted, me, assignee, moving_to=target)
        with locked(caller, found, follow=assignee is None) as (task, step):
            by_board = step is not None or _may_have_to_wait(caller, task)
            if step:
                check_movable(caller, task)
                repeat = not returning.offer(step.board, task.name, me, note, only_to=target)
            elif not (repeat := task.moved_to == str(target) or (task.assignee == target and task.is_open)):
                stored = (release.take_back if by_board else _move)(caller, task, me, note, target)
        life_cycle.ended(caller, task, stored)
        now = find.in_team(caller, task.name, task.assigner.team) if by_board else []
        state = states.WAITING if any(each.state == states.WAITING for each in now) else states.ASSIGNED
        result = life_cycle.result_of(caller, event, "reassign", task, state)
        result.assignee, result.duplicate = target, repeat
        return result


def _may_have_to_wait(caller: Caller, task: Task) -> bool:
    """A failed task has let go of its paths, and its prerequisites may have been reopened. So the board decides."""
    if task.state != states.FAILED or task.assigner.machine:
        return False
    board = on_board.board_of(caller, task.assigner.team)
    row = board.row(task.name) if board else None
    if board is None or row is None or (row.state, row.by) != (states.FAILED, str(task.assignee)):
        return False
    return bool(row.paths or (row.message_id and board.record(row).get("after")))


def _move(caller: Caller, task: Task, me: Address, note: str | None, to: Address) -> list[post.Stored]:
    check_movable(caller, task)
    copies = [_copy_for(caller, each, to, me) for each in task.messages]
    copies[0]["task_context"] = [*task.first.task_context, *moving.history(caller, task, me, note)]
    reported = [moved_id(each.message_id, to) for each in task.messages if each.status.alerted]
    no_second_alert = [records.event("overdue", reported, clock.now())] if reported else []
    fresh = post.store(caller, to, copies, no_second_alert, once=True)
    stored = [post.Stored(to, copy, new) for copy, new in zip(copies, fresh, strict=True)]
    if to == task.assignee:
        why = f"Task {task.task_id} is yours again; try again."
    else:
        why = f"Task {task.task_id} was reassigned to {to.seen_from(task.first.to.team)}; stop work on it."
    return stored + withdraw(caller, task, me, why, f"reassigned to {to}", moved_to=str(to))


def _copy_for(caller: Caller, message: Message, to: Address, me: Address) -> Record:
    copy = moving.copy_of(message, moved_id(message.message_id, to))
    if message.sender.machine and to.machine:  # a relay can vouch only for its own members
        del copy["source_machine"]
        copy |= {"from": me.name, "source_team": me.team}
    return moving.with_file_for(caller, copy, message.to, to)
