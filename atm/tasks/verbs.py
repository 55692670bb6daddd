"""Cancelling, releasing, reassigning and rejecting: each takes a task from wherever it is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from atm.board import steps, views
from atm.board.members import Members
from atm.board.update import BoardUpdate
from atm.caller import Caller
from atm.mail import moving, post
from atm.model import records, states
from atm.model.address import LEAD, Address, parse_address
from atm.model.entry import REJECTED, is_among
from atm.model.errors import NotAllowed, Refused
from atm.model.ids import task_key
from atm.model.message import Message
from atm.model.records import Record
from atm.model.task import Task, entry_of, moved_id
from atm.model.text import plural, shell_word, shortened
from atm.store import clock, team_rules
from atm.tasks import changing, find, life_cycle, table
from atm.tasks.changing import Locked, TaskResult, withdraw
from atm.teams import directory, identity


def cancel(
    caller: Caller, wanted: str, text: str | None = None, *, assignee: str | None = None, dependents: bool = False
) -> TaskResult:
    with caller.audited("tasks cancel") as event:
        me = identity.me(caller)
        changing.check_note(caller, text)
        task = changing.chosen(caller, "cancel", wanted, me, assignee)
        with changing.locked(caller, task.first, follow=assignee is None) as at:
            # What waits on a task that has failed can be given up too.
            only_others = dependents and not at.task.is_open and at.task.state != states.DONE
            repeat = only_others or changing.repeats(caller, "cancel", at.task)
            others = _cancel_dependents(caller, at, at.update, me, text) if dependents and at.update else []
            if not repeat:
                call_off(caller, at, me, text)
        result = changing.result_of(caller, event, "cancel", at.task, duplicate=repeat)
        result.state, result.dependents = at.task.state if repeat else states.CANCELLED, others
        return result


def call_off(caller: Caller, at: Locked, me: Address, text: str | None) -> None:
    why = f"Task {at.task.task_id} was cancelled; stop work on it" + (f": {text}" if text else ".")
    withdraw(caller, at, me, why, "cancelled", reason=_short(text))


def release(caller: Caller, wanted: str, note: str | None = None, *, may_return: bool = False) -> TaskResult:
    """With `may_return`, its owner only cannot do it now, and may take it again."""
    with caller.audited("tasks release") as event:
        me = identity.me(caller)
        changing.check_note(caller, note)
        task = changing.chosen(caller, "release", wanted, me)
        if not entry_of(task):
            changing.repeats(caller, "release", task)
            check_can_join_the_board(caller, task)
        with changing.locked(caller, task.first, needs_board=True) as at:
            changing.repeats(caller, "release", at.task)
            changed = put_back(caller, at, me, note, may_return=may_return or None)
        now = find.where_now(caller, at.task.first)[0]
        _warn_about_release(caller, at.task, now, note, changed=changed)
        return changing.result_of(caller, event, "release", now, duplicate=not changed)


def put_back(caller: Caller, at: Locked, me: Address, note: str | None, **details: object) -> bool:
    why = f"Task {at.task.task_id} was put back on the board; stop work on it."
    return withdraw(caller, at, me, why, "released", released=True, reason=_short(note), was=at.task.state, **details)


def reassign(
    caller: Caller, wanted: str, to: str, note: str | None = None, *, assignee: str | None = None
) -> TaskResult:
    with caller.audited("tasks reassign") as event:
        me = identity.me(caller)
        changing.check_note(caller, note)
        target = directory.resolve(caller, to, me.team)
        task = changing.chosen(caller, "reassign", wanted, me, assignee, moving_to=target)
        lands = task.assigner.team == target.team and _lands(caller, target)
        with changing.locked(caller, task.first, follow=assignee is None, needs_board=lands) as at:
            task, entry = at.task, entry_of(at.task)
            changed = task.moved_to != str(target) and not (task.assignee == target and task.state in _HELD)
            if changed:
                changing.repeats(caller, "reassign", task)
                if entry and entry.reviewing and is_among(target, entry.authors):
                    raise Refused(f"{target.name} wrote task {task.name}, and may not review it", "Name someone else.")
                changed = _move(caller, at, me, note, target, by_board=bool(entry) or lands or _needs_its_paths(at))
        now = find.where_now(caller, task.first)[0]
        result = changing.result_of(caller, event, "reassign", now, duplicate=not changed)
        result.assignee, result.state = target, now.state if now.state != states.ACCEPTED else states.ASSIGNED
        return result


@contextmanager
def rejecting(caller: Caller, wanted: str, why: str | None, *, take_next: bool = False) -> Iterator[TaskResult]:
    """With `take_next`, the result has the `next` task, which is accepted if the block ends cleanly."""
    with caller.audited("tasks reject") as event:
        me = identity.me(caller)
        if not (why and why.strip()):
            raise Refused("a rejection needs a reason", f"Write: atm tasks reject {shell_word(wanted)} WHY")
        changing.check_note(caller, why)
        task = changing.chosen(caller, "reject", wanted, me)
        if not entry_of(task):
            changing.repeats(caller, "reject", task)
            check_can_join_the_board(caller, task)
        with changing.locked(caller, task.first, needs_board=True) as at:
            repeat = _was_just_rejected(at.task, me) and table.effect("reject", at.task) is None
            if not repeat:
                changing.repeats(caller, "reject", at.task)
                _reject(caller, at, me, why)
        result = changing.result_of(caller, event, "reject", find.where_now(caller, at.task.first)[0], duplicate=repeat)
        with life_cycle.then(caller, me, result, take_next=take_next):
            yield result


def check_can_join_the_board(caller: Caller, task: Task) -> None:
    """For a task that was only mailed."""
    name = shell_word(task.name)
    if task.assigner.machine or not caller.root.team(task.assigner.team).exists:
        raise Refused(
            f"task {name} is from {task.assigner}, whose board is not on this machine",
            f"Use `atm tasks fail {name} WHY` or `atm tasks reassign {name} NAME`.",
        )
    if any(
        each.is_open and each.assignee != task.assignee for each in find.in_team(caller, task.name, task.assigner.team)
    ):
        raise Refused(f"other members have task {name} too", f"Use `atm tasks reassign {name} NAME --assignee NAME`.")


def with_spec(caller: Caller, at: Locked) -> Locked:
    """A task that was only mailed gets a spec on the board, from its first message."""
    if entry_of(at.task) or at.update is None:
        return at
    changing.follow_on_the_board(at.update, at.task)
    at.update.follow([at.task.name])
    at.update.record(steps.spec_of(caller, at.update.board, at.task), all_or_none=True)
    return at._replace(task=find.where_now(caller, at.task.first, ahead=False)[0])


_HELD = (states.ASSIGNED, states.ACCEPTED, states.IN_REVIEW)


def _cancel_dependents(caller: Caller, at: Locked, update: BoardUpdate, me: Address, text: str | None) -> list[str]:
    """They go first, so that a kill cannot leave them to raise an alert."""
    waiting = sorted(update.board.entries(update.board.behind(at.task.name)).values(), key=lambda each: each.position)
    assigners = [each for each in dict.fromkeys(parse_address(each.assigner) for each in waiting) if each != me]
    if assigners and me.name.lower() != LEAD and not directory.is_the_person(caller, me):
        raise NotAllowed(f"tasks of {assigners[0]} wait on task {at.task.name}", f"Ask {LEAD} to cancel them all.")
    for to in assigners:
        names = [each.task_id for each in waiting if each.assigner == str(to)]
        told = (
            f"With task {at.task.name}, {plural(len(names), 'task')} of yours were cancelled: {', '.join(names[:20])}"
        )
        if post.can_receive(caller, to):
            at.stored.append(post.store_once(caller, to, changing.notice(caller, at.task, me, "dependents", told)))
    ending = records.event(states.CANCELLED, [], clock.now(), by=str(me), reason=_short(text))
    update.record([steps.after_ending(caller, update.board, each, ending) for each in waiting], all_or_none=True)
    return [each.task_id for each in waiting]


def _warn_about_release(caller: Caller, task: Task, now: Task, note: str | None, *, changed: bool) -> None:
    name, entry, board = shell_word(task.name), entry_of(now), views.open_board(caller, task.assigner.team)
    members, other = Members(caller, board), f"atm tasks reassign {name} NAME"
    if note and len(note) <= 200 and note.isprintable() and task_key(note) != task_key(task.name):
        named = find.in_team(caller, note, board.team.name)
        if named:
            caller.warn(f"{note} was taken as a note, and that task was not released. Release one at a time.")
    if entry is None or not now.is_open:
        return
    takers = list(filter(entry.pool.admits, members.here))
    if task.assignee is None and now.eligible and not (entry.reviewing and changed):
        caller.warn(f"it had no owner yet, and is still for {', '.join(now.eligible)}. For someone else: {other}")
    elif changed and now.assignee is None and not members.can_fill(entry.pool):
        caller.warn(f"no other member may take task {name}. Add one, or run: {other}")
    elif changed and not entry.reviewing and [members.only_reviewer(entry_of(task) or entry)] == takers:
        cause = f"only {takers[0].name} may take task {name}, and no member could then review it"
        caller.warn(f"{cause}. To give it to another: {other}")
    elif changed and entry.names and not entry.pool.names and not entry.reviewing:
        able = ", ".join(each.name for each in takers)
        caller.warn(f"nobody is left of those that task {name} was for, so any other member may take it: {able}")


def _lands(caller: Caller, member: Address) -> bool:
    team = caller.root.team(member.team)
    return team_rules.load(team).lands(member, team)


def _needs_its_paths(at: Locked) -> bool:
    """A mailed task that has failed has let go of its paths, so the board decides when it starts again."""
    entry = at.update.board.entry(at.task.name) if at.update and not at.task.is_open else None
    return bool(entry and entry.paths)


def _move(caller: Caller, at: Locked, me: Address, note: str | None, to: Address, *, by_board: bool) -> bool:
    task, outcome = at.task, f"reassigned to {to}"
    why = f"Task {task.task_id} was reassigned to {to.seen_from(task.first.to.team)}; stop work on it."
    if to == task.assignee:
        why = f"Task {task.task_id} is yours again; try again."
    if by_board and at.update:
        back = {"released": True, "only_to": str(to), "reason": _short(note), "was": task.state}
        return withdraw(caller, at, me, why, outcome, **back)
    copies = [_copy_for(caller, each, to, me) for each in task.messages]
    copies[0]["task_context"] = [*task.first.task_context, *moving.history(caller, task, me, note)]
    reported = [moved_id(each.message_id, to) for each in task.messages if each.status.alerted]
    no_second_alert = [records.event("overdue", reported, clock.now())] if reported else []
    fresh = post.store(caller, to, copies, no_second_alert, once=True)
    at.stored.extend(post.Stored(to, copy, new) for copy, new in zip(copies, fresh, strict=True))
    return withdraw(caller, at, me, why, outcome, moved_to=str(to))


def _copy_for(caller: Caller, message: Message, to: Address, me: Address) -> Record:
    copy = moving.copy_of(message, moved_id(message.message_id, to))
    if message.sender.machine and to.machine:  # a relay can vouch only for its own members
        del copy["source_machine"]
        copy |= {"from": me.name, "source_team": me.team}
    return moving.with_file_for(caller, copy, message.to, to)


def _was_just_rejected(task: Task, me: Address) -> bool:
    last = entry.events[-1:] if (entry := entry_of(task)) else []
    return any((each.cause, each.who) == (REJECTED, str(me)) for each in last)


def _reject(caller: Caller, at: Locked, me: Address, why: str) -> None:
    at = with_spec(caller, at)
    if at.update and not at.task.is_open:
        _hold_back_dependents(caller, at, at.update, me)
    stop = f"Task {at.task.task_id} was sent back to its author; stop reviewing it."
    withdraw(caller, at, me, stop, "rejected", released=True, rejected=True, reason=shortened(why, steps.REASON_CHARS))


def _hold_back_dependents(caller: Caller, at: Locked, update: BoardUpdate, me: Address) -> None:
    """Those that were handed over but that their owners have not seen wait again, like those on the board."""
    after = [each for each in update.board.begun() if task_key(at.task.name) in map(task_key, each.after)]
    for task in views.tasks(caller, update.board, [each for each in after if not each.tries], ahead=False):
        have_it = task.first.to == at.message.to and not at.message.round.on_board
        with nullcontext() if have_it else caller.inbox(task.first.to).state_lock():
            now, message = find.where_now(caller, task.first, ahead=False)
            if now.state == states.ASSIGNED and message.unread:
                put_back(caller, Locked(now, message, update, at.stored), me, None, may_return=True)
                update.follow([now.name])


def _short(note: str | None) -> str | None:
    return note and shortened(note, moving.NOTE_CHARS)
