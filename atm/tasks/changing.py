"""What every verb shares: choosing the task, locking it where it is, and taking it from there.

Each change stores its notices first, under derived ids, and its record last. Killed in between, the task is as it was,
and running the command again finishes it without a second notice.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from atm.caller import Caller
from atm.mail import lookup, post, threads
from atm.model import limits, records, states
from atm.model.address import LEAD, Address
from atm.model.errors import NotAllowed, Refused, UnreadMail, WrongState
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.light_typing import TYPE_CHECKING, NamedTuple
from atm.model.message import Message
from atm.model.records import Record
from atm.model.result import Result
from atm.model.task import Task, entry_of, in_an_inbox, moved_id
from atm.model.text import check_body, shell_word
from atm.store import clock
from atm.tasks import deadlines, find, table
from atm.teams import directory

if TYPE_CHECKING:
    from atm.board.update import BoardUpdate


class TaskResult(Result):
    task_id: str
    state: str
    assignee: Address | None
    duplicate: bool
    messages: Sequence[Message] = ()  # the task's mail that was unread until now
    error: UnreadMail | None = None  # why it was not closed
    took_next: bool = False
    next: Task | None = None
    dependents: Sequence[str] = ()  # those that were cancelled with it

    @property
    def sentence(self) -> str:
        whose = f" ({self.assignee})" if self.assignee else "" if self.state == states.IN_REVIEW else " on the board"
        if self.action in ("reassign", "release", "reject") and self.assignee:
            whose = f" {'to' if self.state in (states.ASSIGNED, states.ACCEPTED) else 'for'} {self.assignee}"
        others = f"{'. Cancelled' if self.duplicate else ', with'} {', '.join(self.dependents[:20])}"
        others = others if self.dependents else ""
        state = self.state.replace("_", " ") + whose
        if self.action == "edit":
            return f"Task {self.task_id} {'is unchanged' if self.duplicate else 'was edited'}, and is {state}"
        return f"Task {self.task_id} {'was already' if self.duplicate else 'is now'} {state}{others}"

    def _json(self) -> Json:
        shown: Json = {
            "task_id": self.task_id,
            "state": self.state,
            "assignee": self.assignee and self.assignee.name,
            "duplicate": self.duplicate,
        }
        if self.dependents:
            shown["dependents"] = list(self.dependents)
        if self.messages:
            shown["messages"] = [each.as_read() for each in self.messages]
        if self.took_next:
            shown["next"] = self.next and self.next.whole_json(self.next.first.to.team, clock.now())
        if self.error:
            shown["error"] = self.error.to_json()
        return shown


class Locked(NamedTuple):
    """A task that nothing else can change meanwhile."""

    task: Task
    message: Message  # the one that was asked for, as it is there
    update: BoardUpdate | None  # its assigner's board, if there is one
    stored: list[post.Stored]  # to be announced afterwards


def chosen(
    caller: Caller, verb: str, wanted: str, me: Address, assignee: str | None = None, moving_to: Address | None = None
) -> Task:
    """The one task that `wanted` names, if `me` may use the verb on it."""
    caller.extensions.run_due(me.team)
    if assignee is None:
        tasks = find.named(caller, wanted, me.team)
    else:
        message = lookup.received(caller, wanted, directory.resolve(caller, assignee, me.team, outsiders=True))[0]
        find.a_task(message)
        tasks = [find.where_now(caller, message, follow=False)[0]]
    task = tasks[0] if len(tasks) == 1 else _one_of(verb, tasks, me, moving_to)
    in_charge = (me.name.lower() == LEAD or directory.is_the_person(caller, me)) and lookup.concerns(me.team)(
        task.first
    )
    if not (in_charge or task.assigner.key == me.key or _as_its_owner(verb, task, me)):
        its = {"release": "its owner, ", "reject": "its reviewer, "}.get(verb, "")
        raise NotAllowed(
            f"only {its}{task.assigner} or {LEAD} may {verb} task {task.name}",
            "Ask them to." if its else f"Its owner can decline it: atm tasks fail {shell_word(task.name)} REASON",
        )
    return task


@contextmanager
def locked(caller: Caller, message: Message, *, follow: bool = True, needs_board: bool = False) -> Iterator[Locked]:
    """Whatever moves a task holds the lock of where it was. So under it, it is still there or can be followed."""
    stored: list[post.Stored] = []
    team = None if message.sender.machine else caller.root.team(message.sender.team)
    with ExitStack() as stack:
        update = None
        while True:
            if update is None and team and (needs_board or team.has_board):
                from atm.board.update import updating

                update = stack.enter_context(updating(caller, team.name))
            with ExitStack() as inbox_lock:
                if not message.round.on_board:
                    inbox_lock.enter_context(caller.inbox(message.to).state_lock())
                if update:
                    update.follow([message.task_id or ""])
                task, now = find.where_now(caller, message, ahead=False, follow=follow)
                same_lock = now.round.on_board or (now.to == message.to and not message.round.on_board)
                if same_lock and (update or not (team and team.has_board)):
                    yield Locked(task, now, update, stored)
                    if update:
                        update.follow([task.name])
                    break
            message = now
    ended(caller, task, stored, but=update.board.team.name if update else None)


def repeats(caller: Caller, verb: str, task: Task) -> bool:
    """Whether the verb has been used on it already. Raises where the table refuses it."""
    if effect := table.effect(verb, task):
        return effect == table.REPEATS
    name, place, entry = shell_word(task.name), table.place_of(task), entry_of(task)
    if place == table.LEFT and task.first.round.reviews:
        raise WrongState(f"your review of task {task.name} has ended, and its work may have changed since", "Leave it.")
    if place == table.LEFT and not task.moved_to:
        raise WrongState(f"task {task.name} was put back on the board", "Stop work on it.")
    if place == table.LEFT:
        owner = find.where_now(caller, task.first)[0].assignee
        owner = owner if owner != task.assignee else None
        cause = f"task {task.name} was reassigned to {owner or task.moved_to}"
        raise WrongState(cause, "Stop work on it, and tell its new owner.")
    if not task.is_open:
        raise WrongState(f"task {task.name} is already {task.state}", _way_to_reopen(caller, task))
    if entry and entry.commit:
        raise WrongState(f"task {task.name} is being put on the branch", "Try again once `atm land` has finished that.")
    ways = {states.LANDING: f"To send it back: atm tasks reject {name} WHY"}
    raise WrongState(f"task {task.name} is {place}", ways.get(place, "Only work that was handed in can be rejected."))


def withdraw(caller: Caller, at: Locked, me: Address, why: str, outcome: str, **details: object) -> bool:
    """Take a task from where it is. Its owner is told `why`, and its assigner the outcome. False if nothing changed.

    An attempt that is open ends in its inbox, and the board follows. With none, the board takes the same ending itself.
    """
    task, update, entry = at.task, at.update, entry_of(at.task)
    ending, owner = ending_of(task, states.CANCELLED, me, **details), task.assignee
    step = None
    if update and entry and not (task.is_open and in_an_inbox(task)):
        from atm.board import steps

        step = steps.after_ending(caller, update.board, entry, ending)
        if not entry.is_changed_by(step):
            return False
    if task.assigner not in (me, owner) and post.can_receive(caller, task.assigner):
        because = f": {reason}" if (reason := details.get("reason")) else "."
        subject = f"Task {task.task_id} of {owner}" if owner else f"Task {task.task_id} on the board"
        if entry and "rejected" in details and (entry.author or entry.by):
            subject = f"Task {task.task_id} of {entry.author or entry.by}"
        elif entry and entry.reviewing and "released" in details:
            subject = f"The review of task {task.task_id}"
        told = notice(caller, task, me, f"told {outcome}", f"{subject} was {outcome}{because}")
        quiet = {"wake": False} if "released" in details else {}  # the work goes on
        at.stored.append(post.store_once(caller, task.assigner, told | quiet))
    if update and step:
        update.record([step])
        return True
    if update and records.moves(ending):
        follow_on_the_board(update, task, always="released" in details)
    if owner == me and "released" in details:  # it knows
        caller.inbox(me).append(ending)
    else:
        told = notice(caller, task, me, outcome.replace("reassigned", "moved"), why)
        at.stored.append(post.store_once(caller, task.first.to, told, ending))
    return True


def follow_on_the_board(update: BoardUpdate, task: Task, *, always: bool = True) -> None:
    """For a task that was only mailed. Unless `always`, only if the board has heard of it."""
    from atm.board.update import following

    entry = update.board.entry(task.name)
    if entry and entry.planned and entry.is_open:
        if always and not entry_of(task):
            way = f"Use `atm tasks reassign {shell_word(task.name)} NAME --assignee NAME`."
            raise Refused(f"the board has another task {task.name}", way)
    elif always or (entry and not entry.planned):
        record = following(task.name, [task])
        others = entry.owners if entry and (entry.is_open or str(task.first.to) in entry.owners) else {}
        update.record([record | {"owners": others | record["owners"]}])


def ended(
    caller: Caller, task: Task, stored: list[post.Stored], *, taker: Address | None = None, but: str | None = None
) -> None:
    """What follows any change of a task, once its locks are free. None of it can fail the command."""
    for each in stored:
        post.announce(caller, *each)
    if not in_an_inbox(task):
        return
    deadlines.drop_alarms(caller, task.messages)
    for team in dict.fromkeys(each.team for each in (task.first.to, task.assigner) if not each.machine):
        if task.task_id and team != but and os.path.lexists(caller.root.team(team).board_active):
            from atm.board.update import advance

            with caller.best_effort("the board was not updated yet"):
                advance(caller, team, taker=taker, wait=limits.LOCK_SECONDS)


def check_note(caller: Caller, text: str | None) -> None:
    if text is not None:
        check_body(text, caller.settings.limits.max_body_bytes)


def result_of(caller: Caller, event: Json, action: str, task: Task, *, duplicate: bool) -> TaskResult:
    event.update(team=task.first.to.team, agent=task.assignee and task.assignee.name, task_id=task.task_id)
    facts: Json = {"task_id": task.name, "state": task.state, "assignee": task.assignee}
    return TaskResult(action=action, duplicate=duplicate, warnings=caller.warnings, **facts)


def notice(caller: Caller, task: Task, me: Address, about: str, text: str) -> Record:
    notice_id = derived_id(about, task.first.message_id, caller.global_name(task.first.to, task.assigner))
    keys = threads.following(task.first) | {"words_from": len(text)}
    return records.message(notice_id, me, clock.now(), text, kind="notice", task_id=task.task_id, **keys)


def ending_of(task: Task, state: str, me: Address, **details: object) -> Record:
    return records.event(state, [each.message_id for each in task.messages], clock.now(), by=str(me), **details)


def _one_of(verb: str, tasks: list[Task], me: Address, moving_to: Address | None) -> Task:
    """Of a task that was mailed to several members, or that is on its way from one to another."""
    # While a move is under way both owners have the task. The old one's lock is the one to wait for.
    copies = [task.first for task in tasks if task.first.first_id != task.first.message_id]
    on_its_way = {moved_id(task.first.message_id, copy.to) for task in tasks if task.is_open for copy in copies}
    preferences: list[Callable[[Task], bool]] = [
        lambda task: task.is_open,
        lambda task: table.owner_may(verb, task) and task.assignee == me,
        lambda task: task.first.message_id not in on_its_way,
        lambda task: task.assignee != moving_to or not task.is_open,
        lambda task: table.effect(verb, task) is not None,
    ]
    for preferred in preferences:
        tasks = list(filter(preferred, tasks)) or tasks
    if not tasks[0].is_open:
        tasks = find.standing(tasks, me)
    if len(tasks) == 1 or (verb == "release" and not tasks[0].is_open):  # one goes back, in place of them all
        return tasks[0]
    names, name = ", ".join(sorted(task.first.to.seen_from(me.team) for task in tasks)), shell_word(tasks[0].name)
    way = "--assignee NAME" if verb in ("cancel", "reassign") else f"`atm tasks reassign {name} NAME --assignee NAME`"
    raise Refused(f"task {tasks[0].name} has several owners: {names}", f"Pick one with {way}.")


def _as_its_owner(verb: str, task: Task, me: Address) -> bool:
    """Also true of a task that `me` has just let go of, so that a retry is no error."""
    if task.assignee == me and table.owner_may(verb, task):
        return True
    last = entry.events[-1:] if (entry := entry_of(task)) else []
    just = {"release": task.assignee is None and "released", "reject": "rejected"}.get(verb)
    return any((each.cause, each.who.lower()) == (just, me.key) for each in last)


def _way_to_reopen(caller: Caller, task: Task) -> str:
    """Mail would start a task of the board's at once, whatever it has to wait for."""
    entry = entry_of(task)
    if entry is None or entry.state == states.DONE:
        return "To reopen it, send mail with its --task-id."
    from atm.board import board_alerts, views
    from atm.board.members import Members

    board = views.open_board(caller, task.assigner.team)
    return f"To try again: {board_alerts.command_to_retry(board, entry, Members(caller, board))}"
