"""Finding a task wherever it now is."""

from __future__ import annotations

import os
from collections.abc import Sequence

from atm.caller import Caller
from atm.mail import lookup
from atm.model import records, states
from atm.model.address import NOBODY, Address, parse_address
from atm.model.errors import Refused
from atm.model.ids import task_key
from atm.model.message import Message
from atm.model.times import parse_timestamp
from atm.store.index import Query
from atm.tasks.task import Task, moved_id, rounds_of

MOST_ROUNDS = 5  # that `show` gives before the present one
_MOST_MOVES = 100


def with_id(caller: Caller, task_id: str, places: Sequence[Address]) -> list[Task]:
    """Each owner's latest round under this id. A task that was moved is found only where it went."""
    latest = [task for place in places for task in _rounds(caller, task_id, place, 1)]
    return [task for task in latest if not any(_went_on_as(task, other) for other in latest)] or latest


def in_team(caller: Caller, task_id: str, team: str) -> list[Task]:
    """The task on the board, or else as `in_inboxes`."""
    tasks = in_inboxes(caller, task_id, team)
    waiting = on_the_board(caller, task_id, team, [each for task in tasks for each in task.messages])
    return [waiting] if waiting else tasks


def on_the_board(caller: Caller, wanted: str, team: str, in_inboxes: Sequence[Message] = ()) -> Task | None:
    if not os.path.lexists(caller.root.team(team).board):
        return None
    from atm.tasks import on_board

    return on_board.task(caller, wanted, team, in_inboxes)


def in_inboxes(caller: Caller, task_id: str, team: str) -> list[Task]:
    ours = lookup.concerns(team)
    return [task for task in with_id(caller, task_id, lookup.inboxes(caller, team)) if any(map(ours, task.messages))]


def named(caller: Caller, wanted: str, team: str) -> list[Task]:
    """What a task id or the id of one of a task's messages stands for."""
    found = lookup.in_team(caller, wanted, team)
    a_task(found[0])
    if task_id := task_named(wanted, found):
        return in_team(caller, task_id, team)
    tasks = (round_of(caller, followed(caller, each, team)) for each in found)
    return list({task.first.to: task for task in tasks}.values())


def task_named(wanted: str, found: list[Message]) -> str | None:
    """The task's id, if that is what `wanted` is, rather than the id of a message."""
    task_id = found[0].task_id if found[0].status.role == "task" else None
    return task_id if task_id and task_key(task_id) == task_key(wanted.strip()) else None


def standing(tasks: list[Task], me: Address | None) -> list[Task]:
    """Of the tasks under one id, those that decide its outcome for `me`: its own if any, less any given out again."""
    tasks = [task for task in tasks if task.assigner == me] or tasks
    ended: dict[str, float] = {}  # by the send that began them, so that the copies of a broadcast go together
    for task in tasks:
        moment = max(parse_timestamp(task.closed_at), task.first.sent_at) if task.closed_at else float("inf")
        ended[task.first.first_id] = max(ended.get(task.first.first_id, 0), moment)
    newest = max(tasks, key=lambda task: task.first.sent_at).first
    return [
        task for task in tasks if task.first.first_id == newest.first_id or ended[task.first.first_id] > newest.sent_at
    ]


def a_task(message: Message) -> str:
    """The id of the task that this message belongs to."""
    if message.status.role != "task" or message.task_id is None:
        verb = "reply" if message.status.role else "ack"
        raise Refused(f"message {message.short_id} is not a task", f"Use `atm {verb} {message.short_id}`.")
    return message.task_id


def round_of(caller: Caller, message: Message) -> Task:
    """The round that this message is in, as it stands now."""
    if message.to.name == NOBODY:
        return on_the_board(caller, message.task_id or "", message.to.team) or Task([message])
    query = Query(task=message.task_id, round_of=message.message_id)
    return Task(list(caller.inbox(message.to).index.select(query)) or [message])


def followed(caller: Caller, message: Message, team: str) -> Message:
    """This message as it stands now, or its copy where its task has gone."""
    if message.to.name == NOBODY:
        tasks = in_team(caller, message.task_id or "", message.to.team)
        same = [each for task in tasks for each in task.messages if each.first_id == message.first_id]
        if not same or same[-1].to.name == NOBODY:
            return same[-1] if same else message
        message = same[-1]
    message = caller.inbox(message.to).message(message.message_id) or message
    for _ in range(_MOST_MOVES):
        if not records.moves(message.ending) or not (moved := _next_copy(caller, message, team)):
            break
        message = moved
    return message


def accepted_by(caller: Caller, address: Address) -> list[Task]:
    return rounds_of(caller.inbox(address).index.select(Query("accepted"), limit=200, brief=True))


def owed_by(caller: Caller, address: Address, limit: int | None = None) -> list[Task]:
    """Open tasks and questions."""
    inbox = caller.inbox(address)
    return rounds_of(inbox.index.select(Query("owed"), limit=limit, brief=True)) if inbox.tally().owed else []


def earlier_rounds(caller: Caller, task: Task, team: str) -> list[Task]:
    """The last few closed rounds under its id, each as it ended with its last owner."""
    places, ours, present = lookup.inboxes(caller, team), lookup.concerns(team), task.first
    rounds = [each for place in places for each in _rounds(caller, task.name, place, MOST_ROUNDS + 1)]
    rounds.sort(key=lambda each: (each.first.sent_at, not each.left_owner))
    by_send = {
        each.first.first_id: each
        for each in rounds
        if ours(each.first) and not each.is_open and each.first.sent_at <= present.sent_at
    }
    by_send.pop(present.first_id, None)
    return list(by_send.values())[-MOST_ROUNDS:]


def last_note(caller: Caller, task: Task) -> str | None:
    """What its owner said last: the closing note, or else its latest reply or ack with text."""
    if task.assignee is None:
        return task.note
    owner, mail = task.first.to, caller.inbox(task.assigner)
    closing = mail.message(task.ending["note"]) if "note" in task.ending and mail.exists else None
    if closing is None and task.ending.get("type") in ("done", "failed", "refused"):
        return task.ending.get("summary") or task.ending.get("reason")
    replies = [closing] if closing else []
    for message in task.messages if mail.exists and not closing else ():
        replies += mail.index.select(Query(reply_to=message.message_id, sender=owner.key), newest_first=True, limit=5)
    said = [(each.sent_at, words) for each in replies if (words := _own_words(each))]
    return max(said)[1] if said else None


def _own_words(reply: Message) -> str | None:
    """What the owner wrote, less what atm wrote for it."""
    if reply.state == states.RETRACTED or reply.text == f"Accepted {reply.task_id}":
        return None
    if reply.kind != "notice":
        return reply.text
    starts = [f"Task {reply.task_id} {state}: " for state in (states.DONE, states.FAILED)]
    return next((reply.text.removeprefix(each) for each in starts if reply.text.startswith(each)), None)


def _rounds(caller: Caller, task_id: str, place: Address, count: int) -> list[Task]:
    inbox = caller.inbox(place)
    return rounds_of(inbox.index.select(Query(task=task_id, last_rounds=count))) if inbox.exists else []


def _went_on_as(task: Task, other: Task) -> bool:
    if not task.left_owner or other is task:
        return False
    if other.first.to.key == (task.moved_to or "").lower():
        return True
    # The owners in between may have cleared their mail away.
    return not other.left_owner and any(_is_copy(each, task.first) for each in other.messages)


def _is_copy(message: Message, of: Message) -> bool:
    return message.first_id == of.first_id and message.message_id not in (of.message_id, of.first_id)


def _next_copy(caller: Caller, message: Message, team: str) -> Message | None:
    if "moved_to" in message.ending:
        to = parse_address(message.ending["moved_to"])
        if found := caller.inbox(to).message(message.ending.get("moved_as") or moved_id(message.message_id, to)):
            return found
    team = message.sender.team if "released" in message.ending and not message.sender.machine else team
    tasks = [task for task in in_team(caller, message.task_id or "", team) if not task.left_owner]
    return next((each for task in tasks for each in task.messages if _is_copy(each, message)), None)
