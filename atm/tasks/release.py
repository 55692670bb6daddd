"""Putting a task that someone has, or has failed, on the board for another member."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import post
from atm.model import states
from atm.model.address import Address
from atm.model.errors import Refused
from atm.model.text import shell_word, shortened
from atm.tasks import board, choosing, find, life_cycle, on_board
from atm.tasks.life_cycle import TaskResult
from atm.tasks.moving import NOTE_CHARS
from atm.tasks.task import Task
from atm.teams import identity


def release(caller: Caller, wanted: str, note: str | None = None) -> TaskResult:
    """The owner's inbox records it, and the board follows. So the task never has two owners, whatever crashes."""
    with caller.audited("tasks release") as event:
        me = identity.me(caller)
        life_cycle.check_note(caller, note)
        task = choosing.chosen(caller, wanted, me, owner_may=True)
        if task.assignee is not None:
            _check(caller, task)
        stored, repeat = [], False
        with choosing.locked(caller, task) as (task, step):
            life_cycle.check_movable(caller, task)
            if step:
                repeat = not step.offer(task.name, me, note)
            else:
                stored = _take_back(caller, task, me, note)
        life_cycle.ended(caller, task, stored)
        now = find.in_team(caller, task.name, task.assigner.team)
        after = next((each for each in now if each.is_open), None)
        result = life_cycle.result_of(caller, event, "release", task, after.state if after else states.READY)
        result.assignee, result.duplicate = after.assignee if after else None, repeat
        return result


def _check(caller: Caller, task: Task) -> None:
    life_cycle.check_movable(caller, task)
    name = shell_word(task.name)
    if task.assigner.machine or not caller.root.team(task.assigner.team).exists:
        raise Refused(
            f"task {name} is from {task.assigner}, whose board is not on this machine",
            f"Use `atm tasks fail {name} WHY` or `atm tasks reassign {name} NAME`.",
        )
    if sum(
        each.is_open and each.assignee != task.assignee
        for each in find.in_inboxes(caller, task.name, task.assigner.team)
    ):
        raise Refused(f"other members have task {name} too", f"Use `atm tasks reassign {name} NAME --assignee NAME`.")


def _take_back(caller: Caller, task: Task, me: Address, note: str | None) -> list[post.Stored]:
    """Under one hold of the board's lock, so that it still follows the task when it ends, even one that had failed."""
    its = on_board.open_board(caller, task.assigner.team)
    with its.lock():
        row = its.row(task.name)
        if row is None or row.state != states.QUEUED:
            its.append([board.word_of_owners(row, [task])])
        why = f"Task {task.task_id} was put back on the board; stop work on it."
        reason = note and shortened(note, NOTE_CHARS)
        return life_cycle.withdraw(caller, task, me, why, "released", released=True, reason=reason)
