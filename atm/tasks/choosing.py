"""Choosing the one task that a command is to change, and locking it wherever it now is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from atm.caller import Caller
from atm.mail import lookup
from atm.model import states
from atm.model.address import LEAD, NOBODY, Address
from atm.model.errors import NotAllowed, Refused
from atm.model.light_typing import TYPE_CHECKING
from atm.model.message import Message
from atm.model.text import shell_word
from atm.tasks import find
from atm.tasks.task import Task, moved_id
from atm.teams import directory

if TYPE_CHECKING:
    from atm.tasks.board import Step


def chosen(
    caller: Caller,
    wanted: str,
    me: Address,
    assignee: str | None = None,
    *,
    moving_to: Address | None = None,
    owner_may: bool = False,
) -> Task:
    """The one task that `wanted` names, if the caller may end or move it."""
    caller.extensions.run_due(me.team)
    if assignee is None:
        tasks = find.named(caller, wanted, me.team)
    else:
        message = lookup.received(caller, wanted, directory.resolve(caller, assignee, me.team, outsiders=True))[0]
        find.a_task(message)
        tasks = [find.round_of(caller, message)]
    # While a move is under way both owners have the task. The old one's lock is the one to wait for.
    copies = [task.first for task in tasks if task.first.first_id != task.first.message_id]
    on_its_way = {moved_id(task.first.message_id, copy.to) for task in tasks if task.is_open for copy in copies}
    preferences: list[Callable[[Task], bool]] = [
        lambda task: task.is_open,
        lambda task: owner_may and task.assignee == me,
        lambda task: task.first.message_id not in on_its_way,
        lambda task: task.assignee != moving_to or not task.is_open,
        lambda task: task.state == (states.FAILED if moving_to or owner_may else states.CANCELLED),
    ]
    for preferred in preferences:
        tasks = list(filter(preferred, tasks)) or tasks
    if not tasks[0].is_open:
        tasks = find.standing(tasks, me)
    if owner_may and all(task.state == states.FAILED for task in tasks):
        tasks = tasks[:1]  # one goes back to the board, in place of them all
    if len(tasks) > 1:
        names = ", ".join(sorted(task.first.to.seen_from(me.team) for task in tasks))
        name = shell_word(tasks[0].name)
        way = f"`atm tasks reassign {name} NAME --assignee NAME`" if owner_may else "--assignee NAME"
        raise Refused(f"task {tasks[0].name} has several owners: {names}", f"Pick one with {way}.")
    [task] = tasks
    in_charge = me.name.lower() == LEAD or directory.is_the_person(caller, me)
    is_lead = in_charge and lookup.concerns(me.team)(task.first)
    if task.assigner.key != me.key and not is_lead and not (owner_may and _was_mine(caller, task, me)):
        if owner_may:
            raise NotAllowed(f"only its owner, {task.assigner} or {LEAD} may release task {task.name}", "Ask them to.")
        raise NotAllowed(
            f"only {task.assigner} or {LEAD} may cancel or reassign task {task.name}",
            f"Its owner can decline it: atm tasks fail {shell_word(task.name)} REASON",
        )
    return task


@contextmanager
def locked(caller: Caller, task: Task, *, follow: bool = True) -> Iterator[tuple[Task, Step | None]]:
    """The task where it now is, which nothing else changes during the block. On the board, it comes with the board."""
    with locked_message(caller, task.first, follow=follow) as (message, step):
        yield find.round_of(caller, message), step


@contextmanager
def locked_message(caller: Caller, message: Message, *, follow: bool = True) -> Iterator[tuple[Message, Step | None]]:
    """Whatever moves a task holds the lock of where it was. So under it, it is still there or can be followed."""
    while True:
        with ExitStack() as stack:
            step = None
            if message.to.name == NOBODY:
                from atm.tasks import board

                step = stack.enter_context(board.changing(caller, message.to.team))
            else:
                stack.enter_context(caller.inbox(message.to).state_lock())
            now = find.followed(caller, message, message.to.team) if follow or step else message
            if now.to == message.to:
                yield now, step
                return
        message = now


def _was_mine(caller: Caller, task: Task, me: Address) -> bool:
    """Also true of a task that `me` has just released, so that a retry is no error."""
    if task.assignee is not None:
        return task.assignee == me
    return any("released" in each.ending for each in find.with_id(caller, task.name, [me]))
