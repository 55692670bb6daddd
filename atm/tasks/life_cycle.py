"""Closing, cancelling and reassigning a task.

Each change stores its notice first, under a derived id, and its record last. Killed in between,
the task is still open, and running the command again finishes it without a second notice.
"""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import lookup, post, threads
from atm.model import records, states
from atm.model.address import LEAD, Address
from atm.model.errors import NotAllowed, Refused, WrongState
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.records import Record
from atm.model.result import Result
from atm.model.text import check_body, shell_word
from atm.store import clock, share
from atm.store.index import Query
from atm.tasks import deadlines
from atm.tasks.task import Task, group_tasks, moved_copy, moved_id
from atm.teams import directory, identity


class TaskResult(Result):
    task_id: str
    state: str
    assignee: Address
    duplicate: bool

    @property
    def sentence(self) -> str:
        whose = f"to {self.assignee}" if self.action == "reassign" else f"({self.assignee})"
        return f"Task {self.task_id} {'was already' if self.duplicate else 'is now'} {self.state} {whose}"

    def _json(self) -> Json:
        return super()._json() | {"assignee": self.assignee.name}


def finish(caller: Caller, wanted: str, state: str, text: str | None = None) -> TaskResult:
    """The assignee closes a task as done or failed."""
    action = "done" if state == states.DONE else "fail"
    with caller.audited(f"tasks {action}") as event:
        me = identity.me(caller)
        _check_note(caller, text)
        deadlines.sweep(caller, me.team, [me])
        mine = lookup.find(caller, wanted, [me], lambda _: True)
        message = _a_task(mine or lookup.in_team(caller, wanted, me.team))[0]
        if not mine:
            raise NotAllowed(
                f"task {message.task_id} is assigned to {message.to}, and only its assignee may close it",
                f"Its assigner or {LEAD} can run `atm tasks cancel` or `atm tasks reassign`.",
            )
        inbox = caller.inbox(me)
        with inbox.settle_lock():
            task = _current(caller, message)
            _check_open(caller, task, state)
            note = _notice(caller, task, me, state, f"Task {task.task_id} {state}" + (f": {text}" if text else "."))
            told = [to for to in dict.fromkeys(each.sender for each in task.messages) if to != me]
            stored = [post.store_once(caller, to, note) for to in told if post.can_receive(caller, to)]
            inbox.append(*[_ending(task, state, me, note=note["message_id"])] * task.is_open)
        for each in stored:
            post.announce(caller, *each)
        if text and stored and not stored[0].new and not task.is_open:
            caller.warn("the task was already closed; to add to its note, use `atm reply`")
        return _result(caller, event, action, task, state)


def cancel(caller: Caller, wanted: str, text: str | None = None, *, assignee: str | None = None) -> TaskResult:
    with caller.audited("tasks cancel") as event:
        me = identity.me(caller)
        _check_note(caller, text)
        message = _managed(caller, wanted, me, assignee)
        with caller.inbox(message.to).settle_lock():
            task = _current(caller, message)
            _check_open(caller, task, states.CANCELLED)
            why = f"Task {task.task_id} was cancelled; stop work on it" + (f": {text}" if text else ".")
            stored = _withdraw(caller, task, me, why)
        for each in stored:
            post.announce(caller, *each)
        return _result(caller, event, "cancel", task, states.CANCELLED)


def reassign(caller: Caller, wanted: str, to: str, *, assignee: str | None = None) -> TaskResult:
    with caller.audited("tasks reassign") as event:
        me = identity.me(caller)
        target = directory.resolve(caller, to, me.team)
        message = _managed(caller, wanted, me, assignee, moving_to=target)
        stored = []
        with caller.inbox(message.to).settle_lock():
            task = _current(caller, message)
            if task.first.ending.get("moved_to") == str(target) or (task.assignee == target and task.is_open):
                return _moved(caller, event, task, target, duplicate=True)
            if task.state != states.FAILED:  # a declined task is the usual one to hand on
                _check_open(caller, task, None)
            copies = [_copy_for(caller, each, target, me) for each in task.messages]
            reported = [moved_id(each.message_id, target) for each in task.messages if each.status.alerted]
            no_second_alert = [records.event("overdue", reported, clock.now())] if reported else []
            fresh = post.store(caller, target, copies, no_second_alert, once=True)
            stored += [post.Stored(target, copy, new) for copy, new in zip(copies, fresh, strict=True)]
            why = f"Task {task.task_id} was reassigned to {target.seen_from(task.assignee.team)}; stop work on it."
            stored += _withdraw(caller, task, me, why, moved_to=str(target))
        for each in stored:
            post.announce(caller, *each)
        return _moved(caller, event, task, target, duplicate=False)


def _a_task(found: list[Message]) -> list[Message]:
    if found[0].status.role != "task":
        verb = "reply" if found[0].status.role else "ack"
        raise Refused(f"message {found[0].short_id} is not a task", f"Use `atm {verb} {found[0].short_id}`.")
    return found


def _managed(
    caller: Caller, wanted: str, me: Address, assignee: str | None, moving_to: Address | None = None
) -> Message:
    """A message of the one task that `wanted` names, if the caller may end or move it."""
    deadlines.sweep(caller, me.team)
    if assignee is None:
        found = lookup.in_team(caller, wanted, me.team)
    else:
        found = lookup.received(caller, wanted, directory.resolve(caller, assignee, me.team, outsiders=True))
    tasks = {each.to: each for each in reversed(_a_task(found))}
    candidates = list(tasks.values())
    for keep in (
        lambda each: each.status.owes_work,
        lambda each: each.to != moving_to,
        lambda each: each.status.state == (states.FAILED if moving_to else states.CANCELLED),
    ):
        candidates = list(filter(keep, candidates)) or candidates
    if len(candidates) > 1:
        names = ", ".join(sorted(each.to.seen_from(me.team) for each in candidates))
        raise Refused(f"task {found[0].task_id} has several assignees: {names}", "Pick one with --assignee NAME.")
    message = candidates[0]
    is_lead = me.name.lower() == LEAD and lookup.concerns(me.team)(message)
    if message.sender.key != me.key and not is_lead:
        raise NotAllowed(
            f"only {message.sender} or {LEAD} may cancel or reassign task {message.task_id}",
            f"Its assignee can decline it: atm tasks fail {shell_word(message.task_id or '')} REASON",
        )
    return message


def _current(caller: Caller, message: Message) -> Task:
    return group_tasks(caller.inbox(message.to).index.select(Query(task=message.task_id)))[0]


def _check_open(caller: Caller, task: Task, repeat_of: str | None) -> None:
    """Passes for an open task, and for a repeat of the command that closed it."""
    if task.is_open:
        return
    if "moved_to" in task.first.ending:
        owners = [each.to for each in lookup.in_team(caller, task.task_id or "", task.assignee.team)]
        owner = next((str(each) for each in owners if each != task.assignee), task.first.ending["moved_to"])
        raise WrongState(f"task {task.task_id} was reassigned to {owner}", "Stop work on it, and tell its new owner.")
    if task.state != repeat_of:
        raise WrongState(f"task {task.task_id} is already {task.state}", "To reopen it, send mail with its --task-id.")


def _check_note(caller: Caller, text: str | None) -> None:
    if text is not None:
        check_body(text, caller.settings.limits.max_body_bytes)


def _notice(caller: Caller, task: Task, me: Address, about: str, text: str) -> Record:
    notice_id = derived_id(about, task.first.message_id, caller.global_name(task.assignee, task.assigner))
    keys = threads.following(task.first)
    return records.message(notice_id, me, clock.now(), text, kind="notice", task_id=task.task_id, **keys)


def _ending(task: Task, state: str, me: Address, **details: object) -> Record:
    return records.event(state, [each.message_id for each in task.messages], clock.now(), by=str(me), **details)


def _withdraw(caller: Caller, task: Task, me: Address, why: str, moved_to: str | None = None) -> list[post.Stored]:
    """Take a task from its assignee, who is told. So is the assigner, when the lead does it."""
    notice = _notice(caller, task, me, f"moved to {moved_to}" if moved_to else states.CANCELLED, why)
    stored = []
    if task.assigner not in (me, task.assignee) and post.can_receive(caller, task.assigner):
        outcome = f"reassigned to {moved_to}" if moved_to else "cancelled"
        text = f"Task {task.task_id} of {task.assignee} was {outcome}."
        copy = _notice(caller, task, me, f"told {outcome}", text)
        stored.append(post.store_once(caller, task.assigner, copy))
    ending = _ending(task, states.CANCELLED, me, moved_to=moved_to)
    changes = task.is_open or moved_to is not None
    return [*stored, post.store_once(caller, task.assignee, notice, *[ending] * changes)]


def _copy_for(caller: Caller, message: Message, to: Address, me: Address) -> Record:
    copy = moved_copy(message, moved_id(message.message_id, to))
    if message.sender.machine and to.machine:  # a relay can vouch only for its own members
        del copy["source_machine"]
        copy |= {"from": me.name, "source_team": me.team}
    if "file" in copy and message.to[1:] != to[1:]:
        from atm.store import files

        old = share.path(caller.root.team(message.to.team, message.to.machine), copy["file"])
        if (content := files.read_file(old, 2**31)) is not None:
            team = caller.root.team(to.team, to.machine)
            copy["file"] = share.put(team, copy["file"].partition("/")[2], content)
            copy["text"] = copy["text"].replace(old, share.path(team, copy["file"]))
    return copy


def _result(caller: Caller, event: Json, action: str, task: Task, state: str) -> TaskResult:
    event.update(team=task.assignee.team, agent=task.assignee.name, task_id=task.task_id)
    return TaskResult(
        action=action,
        task_id=task.task_id or "",
        state=state,
        assignee=task.assignee,
        duplicate=not task.is_open,
        warnings=caller.warnings,
    )


def _moved(caller: Caller, event: Json, task: Task, to: Address, *, duplicate: bool) -> TaskResult:
    result = _result(caller, event, "reassign", task, states.ASSIGNED)
    result.assignee, result.duplicate = to, duplicate
    return result
