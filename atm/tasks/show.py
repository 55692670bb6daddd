"""Looking at one message or its thread. Nothing is marked."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import attempts, lookup, moving
from atm.mail.wait_result import receipt
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.result import Result
from atm.model.task import Task, entry_of
from atm.store import clock
from atm.store.index import Query
from atm.tasks import find, listing
from atm.teams import identity


class ShowResult(Result):
    action: str = "show"
    team: str
    message: Message
    task: Task | None  # if it is part of one
    recipients: list[Message]  # each recipient's copy: see `.to` and `.state`
    messages: list[Message]  # the thread, or else the task's messages; oldest first

    def _json(self) -> Json:
        now, task = clock.now(), self.task
        rounds = [each.whole_json(self.team, now) for each in task.earlier] if task else []
        return {
            **({"task": task.to_json(self.team, now), "earlier_rounds": rounds} if task else {}),
            **({"history": [each._asdict() for each in entry.events]} if task and (entry := entry_of(task)) else {}),
            "message": self.message.to_json(),
            "recipients": [receipt(copy, self.team) for copy in self.recipients],
            "messages": [each.to_json() for each in self.messages],
        }


def show(caller: Caller, wanted: str, *, thread: bool = False) -> ShowResult:
    with caller.audited("show") as event:
        team, me = identity.team_in_view(caller), identity.me_if_any(caller)
        caller.extensions.sync_roster(caller.root.team(team))
        caller.extensions.run_due(team)
        found = lookup.in_team(caller, wanted, team)
        earlier: list[Task] = []
        task = None
        if task_id := find.task_named(wanted, found):
            tasks = find.in_team(caller, task_id, team)
            deciding = find.standing(tasks, me)
            # One task id can name different work for different members. The caller's own comes first.
            tasks.sort(key=lambda task: (task.assignee != me, task not in deciding))
            task, found = tasks[0], [message for each in tasks for message in each.messages]
            shown = {each.first_id for each in found}
            earlier = [
                each for each in _earlier(caller, task, team) if entry_of(each) or each.first.first_id not in shown
            ]
        else:
            found.sort(key=lambda each: each.to != me)
        first = found[0]
        if first.status.role == "task":
            task = task or _its_round(caller, first)
            task.earlier = earlier
            listing.describe(caller, team, [task, *earlier])
        copies: dict[str, Message] = {}
        for each in found:
            copies.setdefault(each.to.key, each)
        messages = _thread(caller, team, found) if thread else _distinct(found)
        event.update(team=team, message_id=first.message_id)
    return ShowResult(
        team=team,
        message=first,
        task=task,
        recipients=list(copies.values()),
        messages=messages,
        warnings=caller.warnings,
    )


def _its_round(caller: Caller, message: Message) -> Task:
    now, copy = find.where_now(caller, message, follow=False)
    return now if copy.message_id == message.message_id else attempts.round_of(caller, message)


def _earlier(caller: Caller, task: Task, team: str) -> list[Task]:
    """Those that the inboxes still have, in the board's order where it knows one."""
    rounds, order = moving.earlier_rounds(caller, task, team), []
    if entry_of(task):
        from atm.board import views

        board = views.open_board(caller, team)
        order = list(views.tasks(caller, board, board.earlier(task.name)[-moving.MOST_ROUNDS :]))
    known = {each.first.first_id for each in order}
    return [*(each for each in rounds if each.first.first_id not in known and not find.given_by(each, team)), *order]


def _distinct(messages: list[Message]) -> list[Message]:
    first: dict[str, Message] = {}
    for message in messages:
        first.setdefault(message.message_id, message)
    return list(first.values())


def _thread(caller: Caller, team: str, found: list[Message]) -> list[Message]:
    from graphlib import CycleError, TopologicalSorter

    roots = {each.thread for each in found}
    order: TopologicalSorter[str] = TopologicalSorter()
    messages = {each.message_id: each for each in found if each.round.on_board}  # no inbox has these
    for message_id in messages:
        order.add(message_id)
    for place in lookup.inboxes(caller, team):
        for root in roots:
            earlier: list[str] = []
            for message in filter(lookup.concerns(team), caller.inbox(place).index.select(Query(thread=root))):
                messages.setdefault(message.message_id, message)
                order.add(message.message_id, *earlier, *filter(None, [message.in_reply_to]))
                earlier = [message.message_id]
    # Clocks differ and jump. File order and what each message answers decide; time only breaks ties.
    try:
        order.prepare()
    except CycleError:
        return sorted(messages.values(), key=lambda each: each.sent_at)
    ready: list[str] = []
    ordered = []
    while order.is_active():
        ready += order.get_ready()
        ready.remove(first := min(ready, key=lambda each: messages[each].sent_at if each in messages else 0))
        order.done(first)
        ordered += [messages[first]] if first in messages else []
    return ordered
