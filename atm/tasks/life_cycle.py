"""Closing and cancelling a task, and taking it from its owner.

Each change stores its notice first, under a derived id, and its record last. Killed in between,
the task is still open, and running the command again finishes it without a second notice.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from atm.caller import Caller
from atm.mail import claim, lookup, post, threads
from atm.model import limits, records, states
from atm.model.address import LEAD, NOBODY, Address
from atm.model.errors import NotAllowed, UnreadMail, WrongState
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.light_typing import TYPE_CHECKING
from atm.model.message import CheckFits, Message
from atm.model.records import Record
from atm.model.result import Result
from atm.model.text import check_body, shortened
from atm.store import clock
from atm.tasks import deadlines, find, moving
from atm.tasks.choosing import chosen, locked
from atm.tasks.task import Task
from atm.teams import identity

if TYPE_CHECKING:
    from atm.tasks.board import Step


class TaskResult(Result):
    task_id: str
    state: str
    assignee: Address | None
    duplicate: bool
    messages: Sequence[Message] = ()  # the task's mail that was unread until now
    error: UnreadMail | None = None  # why it was not closed
    took_next: bool = False
    next: Task | None = None

    @property
    def sentence(self) -> str:
        whose = f"({self.assignee})" if self.assignee else "on the board"
        if self.action in ("reassign", "release") and self.assignee:
            whose = f"{'for' if self.state == states.WAITING else 'to'} {self.assignee}"
        return f"Task {self.task_id} {'was already' if self.duplicate else 'is now'} {self.state} {whose}"

    def _json(self) -> Json:
        shown: Json = {
            "task_id": self.task_id,
            "state": self.state,
            "assignee": self.assignee and self.assignee.name,
            "duplicate": self.duplicate,
        }
        if self.messages:
            shown["messages"] = [each.as_read() for each in self.messages]
        if self.took_next:
            shown["next"] = self.next and self.next.whole_json(self.assignee.team if self.assignee else "", clock.now())
        if self.error:
            shown["error"] = self.error.to_json()
        return shown


@contextmanager
def finishing(
    caller: Caller,
    wanted: str,
    state: str,
    text: str | None = None,
    *,
    take_next: bool = False,
    files: Sequence[str] = (),
    copy: bool = False,
    check_fits: CheckFits | None = None,
) -> Iterator[TaskResult]:
    """The owner closes a task as done or failed.

    If newer mail has joined the task, nothing is closed and the result has an `error`. That mail is then marked as
    read if the block ends cleanly, so that the same command closes the task the next time.
    With `take_next`, the result has the `next` task, which is accepted if the block ends cleanly.
    """
    action = "done" if state == states.DONE else "fail"
    with caller.audited(f"tasks {action}") as event:
        me = identity.me(caller)
        check_note(caller, text)
        claim.prepare(caller, me, run_due=False)
        deadlines.sweep(caller, me.team, [me])
        message = _own(caller, wanted, me)
        with caller.inbox(me).state_lock():
            task = find.round_of(caller, message)
            _check_open(caller, task, state)
            newer = lookup.unseen_in(task.messages)
            if check_fits and not newer:
                check_fits([each for each in task.messages if each.unread])
            stored = [] if newer else _close(caller, task, state, text, files=files, copy=copy)
        result = result_of(caller, event, action, task, task.state if newer else state)
        if newer:
            # What a client would cut is left for `read`, which gives it in parts.
            fits = sum(len(each.text.encode(errors="replace")) + 200 for each in newer) <= limits.UNCUT_BYTES
            result.messages = newer if fits else []
            result.error = UnreadMail(task.name, result.messages)
            event.update(outcome="refused", error_code=result.error.code)
            yield result
            claim.mark_shown(caller, me, result.messages)
            return
        ended(caller, task, stored, taker=me if take_next else None)
        if text and stored and not stored[0].new and not task.is_open:
            caller.warn("the task was already closed; to add to its note, use `atm reply`")
        result.messages = [each for each in task.messages if each.unread]
        with ExitStack() as stack:
            if take_next:
                from atm.tasks import take

                result.took_next = True
                with caller.best_effort("the task was closed, but no next one was taken"):
                    result.next = stack.enter_context(take.next_task(caller, me))
            yield result


def cancel(caller: Caller, wanted: str, text: str | None = None, *, assignee: str | None = None) -> TaskResult:
    with caller.audited("tasks cancel") as event:
        me = identity.me(caller)
        check_note(caller, text)
        with locked(caller, chosen(caller, wanted, me, assignee), follow=assignee is None) as (task, step):
            _check_open(caller, task, states.CANCELLED)
            stored = end_on_board(step, task, me, states.CANCELLED, text) if step else call_off(caller, task, me, text)
        ended(caller, task, stored)
        return result_of(caller, event, "cancel", task, states.CANCELLED)


def end_on_board(step: Step, task: Task, me: Address, state: str, note: str | None) -> list[post.Stored]:
    """Cancel or retract a task that has no owner. Its assigner is told, when someone else does it."""
    stored = []
    if task.assigner != me and post.can_receive(step.caller, task.assigner):
        notice = _notice(step.caller, task, me, state, f"Task {task.task_id} on the board was {state}.")
        stored.append(post.store_once(step.caller, task.assigner, notice))
    if task.first.status.state != state and (task.is_open or state == states.RETRACTED):
        note = note and shortened(note, moving.NOTE_CHARS)
        step.board.append([records.board("board_closed", task.name, clock.now(), state=state, by=str(me), note=note)])
    return stored


def call_off(caller: Caller, task: Task, me: Address, text: str | None) -> list[post.Stored]:
    """Cancel a task whose inbox the caller has locked."""
    why = f"Task {task.task_id} was cancelled; stop work on it" + (f": {text}" if text else ".")
    return withdraw(caller, task, me, why, "cancelled")


def withdraw(caller: Caller, task: Task, me: Address, why: str, outcome: str, **details: object) -> list[post.Stored]:
    """Take a task from its owner, who is told. So is the assigner, when someone else does it."""
    owner, stored = task.first.to, []
    if task.assigner not in (me, owner) and post.can_receive(caller, task.assigner):
        because = f": {reason}" if (reason := details.get("reason")) else "."
        copy = _notice(caller, task, me, f"told {outcome}", f"Task {task.task_id} of {owner} was {outcome}{because}")
        if "released" in details:
            copy["wake"] = False  # the work goes on
        stored.append(post.store_once(caller, task.assigner, copy))
    notice = _notice(caller, task, me, outcome.replace("reassigned", "moved"), why)
    endings = [_ending(task, states.CANCELLED, me, **details)] if task.is_open or details else []
    if owner == me and "released" in details:  # it knows
        caller.inbox(owner).append(*endings)
        return stored
    return [*stored, post.store_once(caller, owner, notice, *endings)]


def ended(caller: Caller, task: Task, stored: list[post.Stored], *, taker: Address | None = None) -> None:
    """What follows any change of a task, once its locks are free. None of it can fail the command."""
    for each in stored:
        post.announce(caller, *each)
    if task.assignee is None:
        return
    deadlines.drop_alarms(caller, task.messages)
    for team in dict.fromkeys(each.team for each in (task.assignee, task.assigner) if not each.machine):
        if task.task_id and os.path.lexists(caller.root.team(team).board):
            from atm.tasks import board

            with caller.best_effort("the board was not updated"):
                board.advance(caller, team, taker=taker, changed=task.task_id)


def check_note(caller: Caller, text: str | None) -> None:
    if text is not None:
        check_body(text, caller.settings.limits.max_body_bytes)


def check_movable(caller: Caller, task: Task) -> None:
    if task.state != states.FAILED:  # a declined task is the usual one to hand on
        _check_open(caller, task, None)


def result_of(caller: Caller, event: Json, action: str, task: Task, state: str) -> TaskResult:
    event.update(team=task.first.to.team, agent=task.assignee and task.assignee.name, task_id=task.task_id)
    return TaskResult(
        action=action,
        task_id=task.name,
        state=state,
        assignee=task.assignee,
        duplicate=not task.is_open,
        warnings=caller.warnings,
    )


def _own(caller: Caller, wanted: str, me: Address) -> Message:
    mine = lookup.find(caller, wanted, [me], lambda _: True)
    message = (mine or lookup.in_team(caller, wanted, me.team))[0]
    task_id = find.a_task(message)
    if message.to.name == NOBODY:
        raise NotAllowed(
            f"task {task_id} is on the board, and only its owner may close it",
            "Take a task with `atm tasks next`, or end this one with `atm tasks cancel`.",
        )
    if not mine:
        raise NotAllowed(
            f"task {task_id} is assigned to {message.to}, and only its owner may close it",
            f"Its assigner or {LEAD} can run `atm tasks cancel` or `atm tasks reassign`.",
        )
    return message


def _close(
    caller: Caller, task: Task, state: str, text: str | None, *, files: Sequence[str], copy: bool
) -> list[post.Stored]:
    me = task.first.to
    note = _notice(caller, task, me, state, f"Task {task.task_id} {state}" + (f": {text}" if text else "."))
    if state == states.DONE and task.first.record.get("from_board"):
        note["wake"] = False  # the board wakes its assigner once, when all is done
    told = [to for to in dict.fromkeys(each.sender for each in task.messages) if to != me]
    notes = {to: note for to in told if post.can_receive(caller, to)}
    if files:
        from atm.mail import attachment

        attached = attachment.examine(caller, files, [*notes], copy=copy)
        notes = {to: note | attached.keys_for(caller, to, note["text"], store=True) for to in notes}
        if not notes:
            caller.warn("nobody is told that this task has closed, so its files went to nobody")
    stored = [post.store_once(caller, to, each) for to, each in notes.items()]
    # With no notice at hand, as on another machine or for one's own task, the record itself has the note.
    summary = shortened(text, moving.NOTE_CHARS) if text and (not stored or task.assigner.machine) else None
    endings = [_ending(task, state, me, note=note["message_id"], summary=summary)] if task.is_open else []
    caller.inbox(me).append(*endings)
    return stored


def _check_open(caller: Caller, task: Task, repeat_of: str | None) -> None:
    """Passes for an open task, and for a repeat of the command that closed it."""
    if task.is_open:
        return
    if "released" in task.ending:
        raise WrongState(f"task {task.name} was put back on the board", "Stop work on it.")
    if task.left_owner:
        now_at = find.followed(caller, task.first, task.first.to.team)
        owner = task.moved_to if now_at.message_id == task.first.message_id else now_at.to
        raise WrongState(f"task {task.name} was reassigned to {owner}", "Stop work on it, and tell its new owner.")
    if task.state != repeat_of:
        raise WrongState(f"task {task.name} is already {task.state}", _way_to_reopen(caller, task))


def _way_to_reopen(caller: Caller, task: Task) -> str:
    """Mail would start a task of the board's at once, whatever it has to wait for."""
    planned = task.assignee is None or task.first.record.get("from_board")
    if planned and not task.assigner.machine and task.state in (states.FAILED, states.CANCELLED, states.EXPIRED):
        from atm.tasks import on_board
        from atm.tasks.board import Step

        if (board := on_board.board_of(caller, task.assigner.team)) and (row := board.row(task.name)):
            if task.state == states.FAILED:
                return f"To try again: {on_board.command_to_retry(board, row, Step(caller, board).has_member)}"
            return f"To try again: {on_board.command_to_add(board, row)}"
    return "To reopen it, send mail with its --task-id."


def _notice(caller: Caller, task: Task, me: Address, about: str, text: str) -> Record:
    notice_id = derived_id(about, task.first.message_id, caller.global_name(task.first.to, task.assigner))
    keys = threads.following(task.first)
    return records.message(notice_id, me, clock.now(), text, kind="notice", task_id=task.task_id, **keys)


def _ending(task: Task, state: str, me: Address, **details: object) -> Record:
    return records.event(state, [each.message_id for each in task.messages], clock.now(), by=str(me), **details)
