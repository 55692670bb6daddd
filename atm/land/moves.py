"""Changing a task's owner where that loses nothing: its work is collected, and laid out for the next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from atm.agents.hooks import team_alerts
from atm.board import views
from atm.board.members import Members
from atm.board.update import updating
from atm.caller import Caller
from atm.mail import attempts
from atm.model import states
from atm.model.address import HUMAN, SYSTEM, Address, parse_address
from atm.model.entry import GIVEN_AGAIN, MOVED, Entry
from atm.model.presence import LIMIT, LOGIN
from atm.model.times import age
from atm.store import clock, team_rules
from atm.store.layout import Team
from atm.tasks import changing

_LONG_MILLIS = 600_000


def enrol(caller: Caller, team: Team, names: Sequence[str]) -> None:
    """From now on their work lands. A task that one of them has already is given again, once it is laid out."""
    with updating(caller, team.name):  # no hand-over is under way
        team_rules.change(team, add=names)
    for member in map(team.address, names):
        for task in attempts.owed_by(caller, member):
            if not task.task_id or task.assigner != team.address(task.assigner.name):
                continue
            entry = views.open_board(caller, team.name).entry(task.name) if team.has_board else None
            if entry is None or not entry.is_open or not (entry.bench or len(entry.owners) > 1):
                with changing.locked(caller, task.first, needs_board=True) as at:
                    why = f"Task {task.name} will come again, once your worktree is ready for it; stop work on it."
                    again = {"released": True, "only_to": str(member), "may_return": True, "cause": GIVEN_AGAIN}
                    if at.task.is_open and at.task.assignee == member:
                        changing.withdraw(caller, at, team.address(SYSTEM), why, GIVEN_AGAIN, **again)


def from_the_absent(caller: Caller, team: Team) -> Iterator[tuple[Entry, str]]:
    """Take each task from an owner that will not get to it, if a free member can. Yields it, and the reason."""
    board = views.open_board(caller, team.name)
    members, spoken_for = Members(caller, board), {parse_address(each.bench) for each in board.on_benches()}
    for entry in board.begun():
        owner = next(iter(entry.owners), "") if entry.state == states.HELD and entry.bench else ""
        if not (owner := owner or (entry.only_to if entry.state == states.QUEUED and entry.work else "")):
            continue
        if not (why := _absence(caller, team, members, parse_address(owner))):
            continue
        pool = Entry(**vars(entry) | {"only_to": ""}).pool
        others = (each for each in members.here if each not in spoken_for and members.lands(each) and pool.admits(each))
        others = (each for each in others if entry.reviewing or members.leaves_a_reviewer(entry, [owner, str(each)]))
        if free := next((each for each in others if members.is_free(each, to_review=entry.reviewing)), None):
            [task] = views.tasks(caller, board, [entry])
            with changing.locked(caller, task.first, needs_board=True) as at:
                if at.task.is_open and (at.task.state, at.task.assignee) == (task.state, task.assignee):
                    what = "review" if entry.reviewing else "work so far"
                    told = f"Your {what} on task {task.name} went to another member, as you {why}. Leave it."
                    reason = f"{parse_address(owner).name} {why.replace('were', 'was')}"
                    details = {"released": True, "may_return": True, "cause": MOVED, "was": at.task.state}
                    changing.withdraw(caller, at, team.address(SYSTEM), told, "moved", reason=reason, **details)
                    spoken_for.add(free)
                    yield entry, reason


def _absence(caller: Caller, team: Team, members: Members, member: Address) -> str | None:
    if member not in members.here:
        return None if member.name == HUMAN or member != team.address(member.name) else "had left the team"
    there = members.presence(member)
    if there.paused and there.paused_since:
        end = max(there.until or 0, clock.now()) if there.paused == LIMIT else clock.now()
        if there.paused == LOGIN or end - there.paused_since > _LONG_MILLIS:
            return "were at a usage limit" if there.paused == LIMIT else "could not reach the model"
    since = team_alerts.gone_since(caller, team, member.name)
    return f"had stopped {age(clock.now() - since)} before" if since else None
