"""Looking at one message or its thread. Nothing is marked."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import lookup
from atm.mail.wait_result import receipt
from atm.model.address import NOBODY
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.result import Result
from atm.store import clock
from atm.store.index import Query
from atm.tasks import find, listing
from atm.tasks.task import Task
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
        if task_id := find.task_named(wanted, found):
            tasks = find.in_team(caller, task_id, team)
            deciding = find.standing(tasks, me)
            # One task id can name different work for different members. The caller's own comes first.
            tasks.sort(key=lambda task: (task.assignee != me, task not in deciding))
            found = [message for task in tasks for message in task.messages]
            shown = {each.first_id for each in found}
            earlier = [each for each in find.earlier_rounds(caller, tasks[0], team) if each.first.first_id not in shown]
        else:
            found.sort(key=lambda each: each.to != me)
        first = found[0]
        task = None
        if first.status.role == "task":
            task = find.round_of(caller, first)
            task.earlier = earlier
            listing.describe(caller, team, [task])
            for one in earlier:
                one.note = find.last_note(caller, one)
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


def _distinct(messages: list[Message]) -> list[Message]:
    first: dict[str, Message] = {}
    for message in messages:
        first.setdefault(message.message_id, message)
    return list(first.values())


def _thread(caller: Caller, team: str, found: list[Message]) -> list[Message]:
    from graphlib import CycleError, TopologicalSorter

    roots = {each.thread for each in found}
    order: TopologicalSorter[str] = TopologicalSorter()
    messages = {each.message_id: each for each in found if each.to.name == NOBODY}  # no inbox has these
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
