"""Attempts at tasks, as the inboxes have them. This is all that there is of a task that was only ever mailed."""

from __future__ import annotations

from collections.abc import Sequence

from atm.caller import Caller
from atm.model import states
from atm.model.address import Address
from atm.model.message import Message
from atm.model.task import Task, rounds_of
from atm.store.index import Query


def with_id(caller: Caller, task_id: str, places: Sequence[Address]) -> list[Task]:
    """Each owner's latest round under this id. A task that was moved is found only where it went."""
    latest = [task for place in places for task in rounds(caller, task_id, place, 1)]
    return [task for task in latest if not any(_went_on_as(task, other) for other in latest)] or latest


def rounds(caller: Caller, task_id: str, place: Address, count: int) -> list[Task]:
    inbox = caller.inbox(place)
    return rounds_of(inbox.index.select(Query(task=task_id, last_rounds=count))) if inbox.exists else []


def named(caller: Caller, task_id: str, owner: Address, message_id: str) -> Task | None:
    """The round that has this message, as it stands now."""
    inbox = caller.inbox(owner)
    messages = list(inbox.index.select(Query(task=task_id, round_of=message_id))) if inbox.exists else []
    return Task(messages) if messages else None


def round_of(caller: Caller, message: Message) -> Task:
    return named(caller, message.task_id or "", message.to, message.message_id) or Task([message])


def accepted_by(caller: Caller, address: Address) -> list[Task]:
    return rounds_of(caller.inbox(address).index.select(Query("accepted"), limit=200, brief=True))


def owed_by(caller: Caller, address: Address, limit: int | None = None) -> list[Task]:
    """Open tasks and questions."""
    inbox = caller.inbox(address)
    return rounds_of(inbox.index.select(Query("owed"), limit=limit, brief=True)) if inbox.tally().owed else []


def owes_a_task(caller: Caller, member: Address) -> bool:
    inbox = caller.inbox(member)
    return inbox.tally().owed > 0 and inbox.index.count(Query("open_tasks")) > 0


def not_yet_accepted(caller: Caller, member: Address, now: int) -> Task | None:
    inbox = caller.inbox(member)
    for message in inbox.index.select(Query("unaccepted_tasks")) if inbox.tally().pending_ack else ():
        if message.task_state == states.ASSIGNED and not message.has_run_out(now):
            return round_of(caller, message)
    return None


def last_note(caller: Caller, task: Task) -> str | None:
    """What its owner said last: the closing note, or else its latest reply or ack with text."""
    owner, mail = task.first.to, caller.inbox(task.assigner)
    closing = mail.message(task.ending["note"]) if "note" in task.ending and mail.exists else None
    if closing:
        return closing.own_words
    if task.ending.get("type") in ("done", "failed", "refused"):
        return task.ending.get("summary") or task.ending.get("reason")
    for message in reversed(task.messages) if mail.exists else ():
        replies = mail.index.select(Query(reply_to=message.message_id, sender=owner.key), newest_first=True, limit=5)
        if words := next((each.own_words for each in replies if each.own_words), None):
            return words
    return None


def is_copy(message: Message, of: Message) -> bool:
    return message.first_id == of.first_id and message.message_id not in (of.message_id, of.first_id)


def _went_on_as(task: Task, other: Task) -> bool:
    if not task.left_owner or other is task:
        return False
    if other.first.to.key == (task.moved_to or "").lower():
        return True
    # The owners in between may have cleared their mail away.
    return not other.left_owner and any(is_copy(each, task.first) for each in other.messages)
