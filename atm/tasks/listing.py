"""Who owes what: the open tasks and questions of a team."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import lookup
from atm.model.address import Address
from atm.model.jsontext import Json
from atm.model.result import ListResult
from atm.store import clock
from atm.store.index import Query
from atm.tasks import deadlines, find
from atm.tasks.task import Task, rounds_of
from atm.teams import directory, identity


class TaskList(ListResult[Task]):
    action: str = "tasks"
    team: str
    tasks: list[Task]
    now: int

    def _json(self) -> Json:
        shown = [task.to_json(self.team, self.now) for task in self.tasks]
        return {"team": self.team, "tasks": shown}

    def _items(self) -> list[Task]:
        return self.tasks


def list_tasks(
    caller: Caller,
    *,
    mine: bool = False,
    sender: str | None = None,
    overdue: bool = False,
    closed: bool = False,
) -> TaskList:
    with caller.audited("tasks", quiet=True):
        team = identity.team_in_view(caller)
        places = [identity.me(caller)] if mine else lookup.inboxes(caller, team)
        deadlines.sweep(caller, team, places)
        assigner, now = None if sender is None else directory.sender_filter(caller, sender), clock.now()
        tasks = [
            task
            for place in places
            for task in tasks_in(caller, place, closed=closed)
            if lookup.concerns(team)(task.first)
            and assigner in (None, task.assigner.key, f"{task.assigner.name.lower()}@")
            and (task.overdue(now) or not overdue)
        ]
    return TaskList(
        team=team, tasks=sorted(tasks, key=lambda task: task.first.sent_at), now=now, warnings=caller.warnings
    )


def tasks_in(caller: Caller, address: Address, *, closed: bool = False) -> list[Task]:
    if not closed:
        return find.owed_by(caller, address)
    rounds = rounds_of(caller.inbox(address).index.select(Query("tasks"), brief=True))
    return list({task.name.lower(): task for task in rounds}.values())
