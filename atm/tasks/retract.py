"""Withdrawing a message."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import lookup, post, threads
from atm.model import records, states
from atm.model.address import Address
from atm.model.errors import NotAllowed, WrongState
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.result import Result
from atm.model.text import check_body, one_line
from atm.store import clock
from atm.store.index import Query
from atm.tasks.task import group_tasks
from atm.teams import identity

_REASON_BYTES = 1000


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
        copies = lookup.sent(caller, wanted, me)
        if not copies:
            other = lookup.in_team(caller, wanted, me.team)[0]
            raise NotAllowed(f"only its sender, {other.sender}, may retract {other.short_id}", "Ask them to.")
        first_in = {copy.to: copy for copy in reversed([*copies, *_reassigned(caller, copies[0], me)])}
        outcomes = {to: _withdraw(caller, copy, reason) for to, copy in sorted(first_in.items())}
        reached = [to for to, new in outcomes.items() if new is not None]
        if not reached:
            raise WrongState(f"{copies[0].short_id} is already {copies[0].status.state}", "Send a correction instead.")
        for to in outcomes.keys() - reached:
            caller.warn(f"the copy of {to} is already closed, and stays as it is")
        event.update(team=me.team, sender=me.name, message_id=copies[0].message_id)
    return RetractResult(
        message_id=copies[0].message_id,
        recipients=reached,
        duplicate=not any(outcomes.values()),
        warnings=caller.warnings,
    )


def _reassigned(caller: Caller, message: Message, me: Address) -> list[Message]:
    """A task's copies at its earlier and later assignees. They have their own ids, but one time of sending."""
    places = lookup.inboxes(caller, me.team) if message.status.role == "task" else []
    of_task = [each for place in places for each in caller.inbox(place).index.select(Query(task=message.task_id))]
    return [each for each in of_task[::-1] if (each.sender, each.timestamp) == (me, message.timestamp)]


def _withdraw(caller: Caller, copy: Message, reason: str | None) -> bool | None:
    """Whether the notice is new, or None if it is too late."""
    inbox, now = caller.inbox(copy.to), clock.now()
    with inbox.settle_lock():
        copy = inbox.message(copy.message_id) or copy
        repeat = copy.status.state == states.RETRACTED
        if not repeat and "retracted" not in states.NEXT[copy.status.state]:
            return None
        ids, what = [copy.message_id], f"message {copy.short_id}"
        if copy.status.role == "task":
            [task] = group_tasks(inbox.index.select(Query(task=copy.task_id)))
            if task.first.message_id == copy.message_id:  # the task goes, and its follow-ups with it
                ids, what = (
                    [each.message_id for each in task.messages],
                    f"task {copy.task_id} ({copy.short_id})",
                )
        notice = records.message(
            derived_id("retracted", copy.message_id),
            copy.sender,
            now,
            f"{copy.sender.name} retracted {what}; disregard it" + (f": {reason}" if reason else "."),
            kind="notice",
            **threads.following(copy),
        )
        # The notice goes even if the mail is unread: a reader may be printing it at this moment.
        ending = records.event("retracted", ids, now, by=str(copy.sender), reason=reason)
        [new] = post.store(caller, copy.to, [notice], [] if repeat else [ending], once=True)
    post.announce(caller, copy.to, notice, new)
    return new
