"""Withdrawing a message."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import attempts, lookup, post, threads
from atm.model import records, states
from atm.model.address import Address
from atm.model.errors import NotAllowed, WrongState
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.result import Result
from atm.model.task import Task, entry_of, in_an_inbox
from atm.model.text import check_body, one_line
from atm.store import clock
from atm.store.index import Query
from atm.tasks import changing, find, table
from atm.teams import identity

_REASON_BYTES = 1000
_MOST_RETURNS = 100  # of one task to one member


class RetractResult(Result):
    action: str = "retract"
    message_id: str
    recipients: list[Address]
    duplicate: bool

    def _json(self) -> Json:
        names = [str(each) for each in self.recipients]
        return {
            "message_id": self.message_id,
            "recipients": names,
            "duplicate": self.duplicate,
        }


def retract(caller: Caller, wanted: str, reason: str | None = None) -> RetractResult:
    with caller.audited("retract") as event:
        me = identity.me(caller)
        reason = None if reason is None else one_line(check_body(reason, _REASON_BYTES))
        found = lookup.sent(caller, wanted, me)
        if not found:
            other = lookup.in_team(caller, wanted, me.team)[0]
            raise NotAllowed(f"only its sender, {other.sender}, may retract {other.short_id}", "Ask them to.")
        if (task_id := find.task_named(wanted, found)) is not None:
            # An earlier use of the id, which has ended, is left as it is.
            owners = {task.first.to for task in find.standing(find.in_team(caller, task_id, me.team), me)}
            found = [each for each in found if each.to in owners] or found
        copies = list({copy.to: copy for copy in reversed(found)}.values())[::-1]
        outcomes: dict[Address, bool | None] = {}
        for copy in copies:
            to, new = _withdraw_where_it_is(caller, copy, reason)
            outcomes[to] = outcomes.get(to) or new
        if all(new is None for new in outcomes.values()):
            state = find.where_now(caller, copies[0])[1].status.state
            raise WrongState(f"{copies[0].short_id} is already {state}", "Send a correction instead.")
        for copy in _left_behind(caller, copies[0]):
            new = withdraw(caller, copy, reason)
            outcomes[copy.to] = outcomes.get(copy.to) or new
        if copies[0].kind == "notice" and copies[0].task_id:
            _drop_closing_note(caller, copies[0])
        reached = sorted(to for to, new in outcomes.items() if new is not None)
        for to in outcomes.keys() - reached:
            caller.warn(f"the copy of {to} is already closed, and stays as it is")
        event.update(team=me.team, sender=me.name, message_id=copies[0].message_id)
    return RetractResult(
        message_id=copies[0].message_id,
        recipients=reached,
        duplicate=not any(outcomes.values()),
        warnings=caller.warnings,
    )


def withdraw(caller: Caller, copy: Message, reason: str | None) -> bool | None:
    """Retract one copy. Returns whether its notice is new, or None if it is too late."""
    with caller.inbox(copy.to).state_lock():
        copy = caller.inbox(copy.to).message(copy.message_id) or copy
        stored = _store(caller, copy, reason)
    return _announce(caller, copy, stored)


def _withdraw_where_it_is(caller: Caller, copy: Message, reason: str | None) -> tuple[Address, bool | None]:
    if copy.status.role != "task":
        return copy.to, withdraw(caller, copy, reason)
    with changing.locked(caller, copy) as (task, copy, update, told):
        entry, effect, new = entry_of(task), table.effect("retract", task), None
        if in_an_inbox(task) and (stored := _store(caller, copy, reason)):
            told.append(stored)
            new = stored.new
        # An attempt that was open tells the board itself.
        if update and entry and effect and not (task.is_open and in_an_inbox(task)):
            from atm.board import steps

            if copy.round.follows:
                kept = [each for each in entry.follow_ups if each["message_id"] != copy.message_id]
                step = steps.step("note", entry, follow_ups=kept)
            else:
                step = steps.step("closed", entry, state=states.RETRACTED, by=str(copy.sender))
            if changes := entry.is_changed_by(step):
                update.record([step])
            new = new or changes
    return copy.to, new


def _drop_closing_note(caller: Caller, notice: Message) -> None:
    """The board repeats a closing note to later tasks, and to a reviewer. This one has been retracted."""
    from atm.board import steps, views

    for team in dict.fromkeys(each.team for each in (notice.sender, notice.to) if not each.machine):
        if board := views.board_of(caller, team):
            with board.lock():
                entry = board.entry(notice.task_id or "")
                if entry and entry.note and notice.in_reply_to in (*entry.owners.values(), *entry.written.values()):
                    board.append([steps.step("note", entry, note="")])


def _left_behind(caller: Caller, message: Message) -> list[Message]:
    """A task's other copies, such as those of its earlier owners, whose text must go too."""
    places = lookup.inboxes(caller, message.sender.team) if message.status.role == "task" else []
    of_task = Query(task=message.task_id, last_rounds=_MOST_RETURNS)
    copies = [each for place in places for each in caller.inbox(place).index.select(of_task)]
    return [each for each in copies if each.first_id == message.first_id and each.sender == message.sender]


def _store(caller: Caller, copy: Message, reason: str | None) -> post.Stored | None:
    repeat, now = copy.status.state == states.RETRACTED, clock.now()
    if not repeat and "retracted" not in states.NEXT[copy.status.state]:
        return None
    ids, what = [copy.message_id], f"message {copy.short_id}"
    if copy.status.role == "task" and (task := attempts.round_of(caller, copy)).first.message_id == copy.message_id:
        ids = [each.message_id for each in task.messages]  # the task goes, and its follow-ups with it
        what = f"task {copy.task_id} ({copy.short_id})"
    notice = records.message(
        derived_id("retracted", copy.message_id),
        copy.sender,
        now,
        f"{copy.sender.name} retracted {what}; disregard it" + (f": {reason}" if reason else "."),
        kind="notice",
        task_id=copy.task_id,
        **threads.following(copy),
    )
    # The notice goes even if the mail is unread: a reader may be printing it at this moment.
    endings = [] if repeat else [records.event("retracted", ids, now, by=str(copy.sender), reason=reason)]
    return post.store_once(caller, copy.to, notice, *endings)


def _announce(caller: Caller, copy: Message, stored: post.Stored | None) -> bool | None:
    if stored is None:
        return None
    changing.ended(caller, Task([copy]), [stored])
    return stored.new
