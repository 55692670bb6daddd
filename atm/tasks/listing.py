"""Who owes what: the open tasks and questions of a team."""

from __future__ import annotations

from collections.abc import Sequence

from atm.caller import Caller
from atm.mail import attempts, lookup
from atm.model import states
from atm.model.address import Address
from atm.model.ids import task_key
from atm.model.jsontext import Json
from atm.model.result import ListResult
from atm.model.task import Task, entry_of, in_an_inbox, rounds_of
from atm.model.times import Since, parse_since, parse_timestamp
from atm.store import clock
from atm.store.index import Query
from atm.tasks import find
from atm.teams import directory, identity


class TaskList(ListResult[Task]):
    action: str = "tasks"
    team: str
    tasks: list[Task]
    now: int
    failed: Sequence[Task] = ()  # of the latest work on the board, if they are not among `tasks`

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
    every_round: bool = False,
) -> TaskList:
    """Open tasks and questions. `closed` adds all the others, and `since` those that closed in that time."""
    with caller.audited("tasks", quiet=True):
        team, now = identity.team_in_view(caller), clock.now()
        closed_since, closed = 0 if since is None else parse_since(since, now), closed or since is not None
        places = [identity.me(caller)] if mine else lookup.inboxes(caller, team)
        caller.extensions.run_due(team, places)
        assigner = None if sender is None else directory.sender_filter(caller, sender)
        found = [task for place in places for task in tasks_in(caller, place, closed=closed)]
        tasks = [
            task
            for task in with_the_board(caller, team, found, closed=closed, every_round=every_round)
            if lookup.concerns(team)(task.first)
            and (not mine or (task.assignee == places[0] and task.state != states.LANDING))
            and assigner in (None, task.assigner.key, f"{task.assigner.name.lower()}@")
            and (task.overdue(now) or not overdue)
            and (task.closed_at is None or parse_timestamp(task.closed_at) >= closed_since)
        ]
        failed = [] if closed or mine or overdue or sender else _failed(caller, team)
        describe(caller, team, [*tasks, *failed])
    return TaskList(team=team, tasks=tasks, now=now, failed=failed, warnings=caller.warnings)


def tasks_in(caller: Caller, address: Address, *, closed: bool = False) -> list[Task]:
    if not closed:
        return attempts.owed_by(caller, address)
    return rounds_of(caller.inbox(address).index.select(Query("tasks"), brief=True))


def with_the_board(
    caller: Caller, team: str, found: list[Task], *, closed: bool = False, every_round: bool = False, most: int = -1
) -> list[Task]:
    """The attempts in `found` that no spec accounts for, and the board's tasks. Those with no owner come last.

    `most` limits how many of those there are.
    """
    latest = found if every_round else list({(task.first.to, task_key(task.name)): task for task in found}.values())
    known: list[Task] = []
    if caller.root.team(team).has_board:
        from atm.board import views

        board = views.open_board(caller, team)
        damage, being_written = board.index.damage(1)
        if damage and not being_written:
            cause = f"line {damage[0].line}: {damage[0].cause}"
            caller.warn(f"tasks may be missing, since {board.path} cannot all be read ({cause}). See `atm doctor`.")
        entries = [*(board.earlier() if every_round else ()), *(board.ended() if closed else ())]
        entries += [*(each for each in board.begun() if each.state != states.QUEUED), *board.queued(most)]
        entries = [entry for entry in entries if entry.planned]
        at_hand = {(task.first.to, each.message_id): task for task in found for each in task.messages}

        def attempt(task_id: str, owner: Address, message_id: str) -> Task | None:
            return at_hand.get((owner, message_id)) or attempts.named(caller, task_id, owner, message_id)

        shown = views.tasks(caller, board, [each for each in entries if not each.collected], find=attempt, brief=True)
        known = [task for task in shown if closed or task.is_open]
        keys = {task_key(entry.task_id) for entry in entries}
        its = {(task.first.to, task.first.message_id) for task in known}
        first_ids = {entry.first_id for entry in entries if not entry.collected}
        latest = [
            task
            for task in latest
            if (task.first.to, task.first.message_id) not in its
            and task.first.first_id not in first_ids
            and not (
                task_key(task.name) in keys and not every_round and (find.given_by(task, team) or not task.is_open)
            )
        ]
    owned = sorted((task for task in (*latest, *known) if task.assignee), key=lambda task: task.first.sent_at)
    return [*owned, *(task for task in known if not task.assignee)]


def with_ids(caller: Caller, team: str, task_ids: list[str]) -> list[Task]:
    """These tasks of the board's, each as it stands now."""
    from atm.board import views

    board = views.open_board(caller, team)
    entries = [entry for entry in board.entries(task_ids).values() if entry.planned]
    found = {task_key(task.name): task for task in views.tasks(caller, board, entries, brief=True)}
    tasks = [found.get(task_key(each)) or find.standing(find.in_team(caller, each, team), None)[0] for each in task_ids]
    describe(caller, team, tasks, notes=False)
    return tasks


def as_planned(caller: Caller, attempt: Task) -> Task:
    """An open attempt, with what its assigner's board knows of it."""
    sender, entry = attempt.assigner, None
    if not sender.machine and caller.root.team(sender.team).has_board:
        from atm.board import views

        entry = views.open_board(caller, sender.team).entry(attempt.name)
    task = Task(attempt.messages, entry if entry and str(attempt.first.to) in entry.owners else None)
    describe(caller, task.first.to.team, [task], notes=False)
    return task


def describe(caller: Caller, team: str, tasks: list[Task], *, notes: bool = True) -> None:
    """Fill in what is known elsewhere: each owner's presence and last note, and what has gone wrong."""
    owned = [task for task in tasks if task.assignee and in_an_inbox(task)]
    owners = {task.first.to for task in owned if task.is_open and not task.first.to.machine}
    owners = {owner for owner in owners if not directory.is_the_person(caller, owner)}  # who has no presence
    presence = {owner: caller.extensions.presence(owner) for owner in owners}
    for task in owned:
        if task.is_open and (there := presence.get(task.first.to)):
            task.presence, task.trouble = there.state, there.reason
        if notes and not task.first.unread:
            with caller.best_effort(f"the notes to {task.assigner} could not be read"):
                task.note = attempts.last_note(caller, task) or (None if task.is_open else _kept_note(task))
    mailed = [task for task in owned if task.task_id and not entry_of(task)]
    queued = [(task, entry) for task in tasks if (entry := entry_of(task)) and entry.state == states.QUEUED]
    if caller.root.team(team).has_board and (mailed or queued):
        from atm.board import views
        from atm.board.members import Members

        board = views.open_board(caller, team)
        entries, stopped = board.entries(task.name for task in mailed), board.blocking()
        for task in mailed:
            task.paths = entry.paths if (entry := entries.get(task_key(task.name))) else ()
        members = Members(caller, board)
        for task, entry in queued:
            if not task.waiting_on and not task.assignee:
                task.trouble = members.trouble_of(entry)
        for task in tasks if stopped else ():
            causes = [f"{each.task_id} {each.state}" for each in stopped if each.task_id in task.waiting_on]
            task.trouble = ", ".join(causes) or task.trouble


def _kept_note(task: Task) -> str | None:
    """The board's copy, for a note whose message `gc` has deleted."""
    return entry.note or None if (entry := entry_of(task)) else None


def _failed(caller: Caller, team: str) -> list[Task]:
    if not caller.root.team(team).has_board:
        return []
    from atm.board import views

    board = views.open_board(caller, team)
    return list(views.tasks(caller, board, [each for each in board.lately_failed() if not each.collected], brief=True))
