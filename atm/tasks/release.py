"""Putting a task that someone has, or has failed, on the board for another member."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import post
from atm.model import states
from atm.model.address import Address
from atm.model.errors import Refused
from atm.model.text import shell_word, shortened
from atm.tasks import board, choosing, find, life_cycle, on_board, returning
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
        stored, repeat, was_for = [], False, _pool(caller, task).names
        with choosing.locked(caller, task) as (task, step):
            life_cycle.check_movable(caller, task)
            if step:
                repeat = not returning.offer(step.board, task.name, me, note)
            else:
                stored = take_back(caller, task, me, note)
        life_cycle.ended(caller, task, stored)
        now = find.in_team(caller, task.name, task.assigner.team)
        after = next((each for each in now if each.is_open), None)
        if after and task.is_open and task.assignee is None and was_for:
            names = ", ".join(name.removesuffix(f"@{me.team}") for name in was_for)
            other = f"atm tasks reassign {shell_word(task.name)} NAME"
            caller.warn(f"it had no owner yet, and is still for {names}. For someone else: {other}")
        elif after and not repeat:
            _say_who_is_left(caller, task, after, was_for)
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


def _pool(caller: Caller, task: Task) -> on_board.Pool:
    its = on_board.board_of(caller, task.assigner.team)
    row = its.row(task.name) if its else None
    return on_board.pool(row.pool if row and row.message_id else None)


def _say_who_is_left(caller: Caller, task: Task, now: Task, was_for: list[str]) -> None:
    pool, name = _pool(caller, task), shell_word(task.name)
    step = board.Step(caller, on_board.open_board(caller, task.assigner.team))
    if now.assignee is None and not step.has_member(pool):
        caller.warn(f"no other member may take task {name}. Add one, or run: atm tasks reassign {name} NAME")
    elif was_for and not pool.names:
        caller.warn(f"nobody is left of those that task {name} was for, so any other member may take it")


def take_back(
    caller: Caller, task: Task, me: Address, note: str | None, only_to: Address | None = None
) -> list[post.Stored]:
    """Under one hold of the board's lock, so that it still follows the task when it ends, even one that had failed."""
    its = on_board.open_board(caller, task.assigner.team)
    with its.lock():
        row = its.row(task.name)
        if row is None or row.state != states.QUEUED:
            its.append([board.word_of_owners(row, [task])])
        why = f"Task {task.task_id} was put back on the board; stop work on it."
        if only_to == task.assignee:
            why = f"Task {task.task_id} will be yours again; try again when it arrives."
        reason = note and shortened(note, NOTE_CHARS)
        details = {"reason": reason, "was": task.state, "only_to": only_to and str(only_to)}
        return life_cycle.withdraw(caller, task, me, why, "released", released=True, **details)
