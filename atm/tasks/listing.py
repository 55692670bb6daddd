"""Who owes what: the open tasks and questions of a team."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.mail import lookup
from atm.model import states
from atm.model.address import Address, parse_address
from atm.model.ids import task_key
from atm.model.jsontext import Json
from atm.model.result import ListResult
from atm.model.times import Since, parse_since, parse_timestamp
from atm.store import clock
from atm.store.index import Query
from atm.tasks import find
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
    since: Since | None = None,
) -> TaskList:
    """Open tasks and questions. `closed` adds all the others, and `since` those that closed in that time."""
    with caller.audited("tasks", quiet=True):
        team, now = identity.team_in_view(caller), clock.now()
        closed_since, closed = 0 if since is None else parse_since(since, now), closed or since is not None
        places = [identity.me(caller)] if mine else lookup.inboxes(caller, team)
        caller.extensions.run_due(team, places)
        assigner = None if sender is None else directory.sender_filter(caller, sender)
        owned = [task for place in places for task in tasks_in(caller, place, closed=closed)]
        owned.sort(key=lambda task: task.first.sent_at)
        tasks = [
            task
            for task in [*owned, *([] if mine else on_the_board(caller, team, closed=closed))]
            if lookup.concerns(team)(task.first)
            and assigner in (None, task.assigner.key, f"{task.assigner.name.lower()}@")
            and (task.overdue(now) or not overdue)
            and (task.closed_at is None or parse_timestamp(task.closed_at) >= closed_since)
        ]
        describe(caller, team, tasks)
    return TaskList(team=team, tasks=tasks, now=now, warnings=caller.warnings)


def on_the_board(caller: Caller, team: str, *, closed: bool = False) -> list[Task]:
    """In the order in which they are handed over. `closed` adds those that ended there."""
    if not os.path.lexists(caller.root.team(team).board):
        return []
    from atm.tasks import on_board

    board = on_board.open_board(caller, team)
    damage, being_written = board.index.damage(1)
    if damage and not being_written:
        cause = f"line {damage[0].line}: {damage[0].cause}"
        caller.warn(f"tasks may be missing, since {board.path} cannot all be read ({cause}). See `atm doctor`.")
    return list(on_board.tasks(board, [*(board.never_given() if closed else ()), *board.queued()], brief=True))


def with_ids(caller: Caller, team: str, task_ids: list[str]) -> list[Task]:
    """These tasks of the board's, each as it stands now."""
    from atm.tasks import on_board

    board = on_board.open_board(caller, team)
    rows = board.rows(task_ids)
    queued = [row for row in rows.values() if row.state == states.QUEUED]
    found = {task_key(task.name): task for task in on_board.tasks(board, queued, brief=True)}
    for owner in board.holding_inboxes() if len(found) < len(rows) else ():
        found |= {task_key(task.name): task for task in find.owed_by(caller, parse_address(owner))}
    tasks = [found.get(task_key(each)) or find.standing(find.in_team(caller, each, team), None)[0] for each in task_ids]
    describe(caller, team, tasks, notes=False)
    return tasks


def describe(caller: Caller, team: str, tasks: list[Task], *, notes: bool = True) -> None:
    """Fill in what is known elsewhere of tasks that have an owner: its presence, its last note, and the plan."""
    owned = [task for task in tasks if task.assignee]
    owners = {task.first.to for task in owned if task.is_open and not task.first.to.machine}
    owners = {owner for owner in owners if not directory.is_the_person(caller, owner)}  # who has no presence
    presence = {owner: caller.extensions.presence(owner).state for owner in owners}
    for task in owned:
        task.presence = presence.get(task.first.to) if task.is_open else None
        if notes and not task.first.unread:
            with caller.best_effort(f"the notes to {task.assigner} could not be read"):
                task.note = find.last_note(caller, task)
    if os.path.lexists(caller.root.team(team).board):
        from atm.tasks import on_board

        on_board.describe_all(on_board.open_board(caller, team), owned)


def tasks_in(caller: Caller, address: Address, *, closed: bool = False) -> list[Task]:
    if not closed:
        return find.owed_by(caller, address)
    rounds = rounds_of(caller.inbox(address).index.select(Query("tasks"), brief=True))
    return list({task_key(task.name): task for task in rounds}.values())
