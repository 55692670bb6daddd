"""An owner closes its attempt: the work is done or failed, or the review approves or is declined."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from atm.caller import Caller
from atm.mail import attempts, claim, lookup, moving, post
from atm.model import limits, states
from atm.model.address import LEAD, Address
from atm.model.errors import NotAllowed, UnreadMail, WrongState
from atm.model.message import CheckFits, Message
from atm.model.task import Task
from atm.model.text import shell_word, shortened
from atm.tasks import changing, deadlines, find, table
from atm.tasks.changing import TaskResult
from atm.teams import identity

_MOST_UNREAD = 20  # beyond this, notes from the board's tasks are stored as read. `atm report` has them all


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
    """If newer mail has joined the task, nothing is closed and the result has an `error`.

    That mail is then marked as read if the block ends cleanly, so that the same command closes the task the next time.
    With `take_next`, the result has the `next` task, which is accepted if the block ends cleanly.
    """
    verb = "done" if state == states.DONE else "fail"
    with caller.audited(f"tasks {verb}") as event:
        me = identity.me(caller)
        changing.check_note(caller, text)
        claim.prepare(caller, me, run_due=False)
        deadlines.sweep(caller, me.team, [me])
        message = _own(caller, wanted, me)
        goes_on = _goes_on(caller, message, state)
        with caller.inbox(me).state_lock():
            task = attempts.round_of(caller, message)
            if table.effect(verb, task) is None and not task.left_owner:
                if (now := find.where_now(caller, task.first)[0]).is_open and not task.is_open:
                    cause = f"your turn at task {task.name} has ended, and it is now {table.place_of(now)}"
                    raise WrongState(cause, f"To tell its assigner more: atm reply {shell_word(task.name)} TEXT")
                changing.repeats(caller, verb, now)  # for the board's advice
            repeat = changing.repeats(caller, verb, task)
            if task.first.round.reviews and state == states.DONE:
                check_own_name(caller, me)
            newer = lookup.unseen_in(task.messages)
            if check_fits and not newer:
                check_fits([each for each in task.messages if each.unread])
            stored = [] if newer else _close(caller, task, state, text, goes_on, files=files, copy=copy)
        result = changing.result_of(caller, event, verb, task, duplicate=repeat)
        if newer:
            # What a client would cut is left for `read`, which gives it in parts.
            fits = sum(len(each.text.encode(errors="replace")) + 200 for each in newer) <= limits.UNCUT_BYTES
            result.messages = newer if fits else []
            result.error = UnreadMail(task.name, result.messages)
            event.update(outcome="refused", error_code=result.error.code)
            yield result
            claim.mark_shown(caller, me, result.messages)
            return
        changing.ended(caller, task, stored, taker=me if take_next and not repeat else None)
        if text and stored and not stored[0].new and repeat:
            caller.warn("the task was already closed; to add to its note, use `atm reply`")
        result.state, result.messages = state, [each for each in task.messages if each.unread]
        if goes_on:
            with caller.best_effort("the task was closed, but the board could not be read"):
                now = find.where_now(caller, task.first)[0]
                result.state, result.assignee = now.state, now.assignee
        with then(caller, me, result, take_next=take_next):
            yield result


@contextmanager
def then(caller: Caller, me: Address, result: TaskResult, *, take_next: bool) -> Iterator[None]:
    """What a member does once its attempt has ended: it lets its worktree be collected, and may take another task."""
    with ExitStack() as stack:
        if take_next or caller.root.team(me.team).has_rules:
            from atm.tasks import take

            result.took_next = take_next
            with caller.best_effort("the task was closed, but no next one was taken"):
                if take_next:
                    result.next = stack.enter_context(take.next_task(caller, me, again=result.duplicate))
                else:
                    take.await_collection(caller, me)
        yield


def check_own_name(caller: Caller, me: Address) -> None:
    """Names are not authenticated, but an agent's approval at least does not pass for someone else's."""
    if (real := identity.agent_behind(caller)) is not None and real.lower() != me.key:
        raise NotAllowed(f"an agent may not review as {me}", "Only the reviewer approves, from its own session.")


def _own(caller: Caller, wanted: str, me: Address) -> Message:
    if mine := lookup.find(caller, wanted, [me], lambda _: True):
        find.a_task(mine[0])
        return mine[0]
    task = find.named(caller, wanted, me.team)[0]
    if task.assignee is None:
        raise NotAllowed(
            f"task {task.name} is on the board, and only its owner may close it",
            "Take a task with `atm tasks next`, or end this one with `atm tasks cancel`.",
        )
    if task.assignee == me:
        raise NotAllowed(f"task {task.name} is not in your worktree yet", "Wait for it: atm tasks next --timeout 90s")
    raise NotAllowed(
        f"task {task.name} is assigned to {task.assignee}, and only its owner may close it",
        f"Its assigner or {LEAD} can run `atm tasks cancel` or `atm tasks reassign`.",
    )


def _goes_on(caller: Caller, message: Message, state: str) -> str:
    """If the task will not end with this attempt, the words for what its owner has done."""
    if message.round.reviews:
        return "approved" if state == states.DONE else "not reviewed"
    if state != states.DONE or message.sender.machine or not caller.root.team(message.sender.team).has_board:
        return ""
    from atm.board import steps, views

    board = views.open_board(caller, message.sender.team)
    entry = board.entry(message.task_id or "")
    if entry and entry.is_open and entry.work and not entry.bench:
        way = f"To apply it yourself: atm tasks diff {shell_word(entry.task_id)} | git apply"
        caller.warn(f"you have no worktree, so the earlier work on this task does not land. {way}")
    return "handed in" if entry and entry.is_open and (entry.bench or steps.needs_review(board, entry)) else ""


def _close(
    caller: Caller, task: Task, state: str, text: str | None, goes_on: str, *, files: Sequence[str], copy: bool
) -> list[post.Stored]:
    me, opening = task.first.to, f"Task {task.task_id} {goes_on or state}{': ' if text else '.'}"
    note = changing.notice(caller, task, me, state, opening + (text or ""))
    note["words_from"] = len(opening)
    if quiet := bool(goes_on or (state == states.DONE and "from_board" in task.first.record)):
        note["wake"] = False  # the board wakes its assigner once, when all is done
    told = [to for to in dict.fromkeys(each.sender for each in task.messages) if to != me]
    notes = {to: note for to in told if post.can_receive(caller, to)}
    if files:
        from atm.mail import attachment

        attached = attachment.examine(caller, files, [*notes], copy=copy)
        notes = {to: note | attached.keys_for(caller, to, note["text"], store=True) for to in notes}
        if not notes:
            caller.warn("nobody is told that this task has closed, so its files went to nobody")
    stored = []
    for to, each in notes.items():
        crowded = quiet and not files and not to.machine and caller.inbox(to).tally().unread >= _MOST_UNREAD
        stored.append(post.store_once(caller, to, each, *([post.as_read([each])] if crowded else [])))
    # With no notice at hand, as on another machine or for one's own task, the record itself has the note.
    summary = shortened(text, moving.NOTE_CHARS) if text and (not stored or task.assigner.machine) else None
    ending = changing.ending_of(task, state, me, note=note["message_id"], summary=summary)
    caller.inbox(me).append(*([ending] if task.is_open else []))
    return stored
