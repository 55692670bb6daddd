"""Stopping what `atm up` started. Mail, tasks and all unmerged work stay as they are."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from atm.agents.hooks import team_alerts
from atm.agents.hooks.hook_shortcut import GONE
from atm.agents.sessions import presence, window_file
from atm.caller import Caller
from atm.git import worktrees
from atm.git.member_trees import Repository, Unmerged
from atm.launch import landing, lineup, started
from atm.launch.tmux import Tmux
from atm.mail import attempts
from atm.model.address import LEAD
from atm.model.errors import UnknownMember, nearest
from atm.model.jsontext import Json
from atm.model.result import ListResult
from atm.store import roster, team_rules
from atm.store.layout import Team
from atm.store.lock import is_held
from atm.teams import directory, rosters

if TYPE_CHECKING:
    import psutil

STOPPED, KILLED, NOT_RUNNING, NOT_OURS, STUCK = "stopped", "killed", "offline", "left", "failed"

_ASK_SECONDS = 10
_NO_MEMBERS = {started.TOP, started.LAND}


class StoppedMember(NamedTuple):
    name: str
    # stopped; killed, if it did not exit when asked; offline already; left, if `up` did not start it; or failed
    state: str
    tasks: list[str]  # that it still owes
    unmerged: Unmerged | None
    pids: list[int]  # of what could not be ended
    removed: bool = False  # its worktree and branch were

    def to_json(self) -> Json:
        return self._asdict() | {"unmerged": self.unmerged and self.unmerged._asdict()}


class DownResult(ListResult[StoppedMember]):
    action: str = "down"
    team: str
    members: list[StoppedMember]

    @property
    def exit_code(self) -> int:
        return 5 if any(each.state == STUCK for each in self.members) else 0

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def _json(self) -> Json:
        return {"team": self.team, "members": [each.to_json() for each in self.members]}

    def _items(self) -> list[StoppedMember]:
        return self.members


def down(caller: Caller, words: Sequence[str] = (), *, clean: bool = False) -> DownResult:
    with lineup.in_project(caller).audited("down") as event:
        started.check_allowed(caller, "down")
        team = directory.open_team(caller, caller.team or caller.own_team or lineup.team_name(caller))
        caller.cwd, everyone = _started_in(caller, team), _members(team)
        names = _named(everyone, words) or everyone
        with started.one_at_a_time(caller):
            stopping = _Stopping(caller, team, names)
            stopping.run()
            if not any(is_held(_lock(team, name)) for name in everyone):
                _Stopping(caller, team, [started.TOP, started.LAND]).run()
            repository = Repository(caller.cwd, caller.environ)
            own = [name for name in names if not lineup.other_user_of(caller, team.name, name, repository.path(name))]
            at_rest = [name for name in own if stopping.state(name) not in (NOT_OURS, STUCK)]
            with caller.best_effort("the worktrees were not tidied"):
                landing.tidy(caller, team, at_rest, clean=clean)
            members = [_left_by(stopping, repository, name, clean=clean and name in at_rest) for name in names]
        event.update(team=team.name, stopped=sorted(stopping.found))
    return DownResult(team=team.name, members=members, warnings=caller.warnings)


def _started_in(caller: Caller, team: Team) -> str:
    """Its members' worktrees may be in another work tree of this repository."""
    made_in = rosters.folder_of(listed) if (listed := roster.load(team)) else ""
    has_some = os.path.isdir(Repository(caller.cwd, caller.environ).path(""))
    return (
        made_in if not has_some and made_in in worktrees.project(caller.cwd, caller.environ).elsewhere else caller.cwd
    )


def _left_by(stopping: _Stopping, repository: Repository, name: str, *, clean: bool) -> StoppedMember:
    caller, member = stopping.caller, StoppedMember(name, stopping.state(name), [], None, stopping.pids(name))
    with caller.best_effort(f"what {name} leaves open is not known"):
        member = member._replace(tasks=[task.name for task in attempts.owed_by(caller, stopping.team.address(name))])
        into = team_rules.load(stopping.team).into
        member = member._replace(
            unmerged=repository.unmerged(name, ["HEAD", f"refs/heads/{into}"] if into else ["HEAD"])
        )
        if clean and not (member.unmerged or (into and member.tasks)):
            with caller.best_effort(f"the worktree or branch of {name} is not removed"):
                member = member._replace(removed=repository.remove(name))
    return member


class _Stopping:
    def __init__(self, caller: Caller, team: Team, names: list[str]) -> None:
        self.caller, self.team = caller, team
        self.names = {started.mark(caller, team.address(name)): name for name in names}
        self.family = started.family_of(self.names)
        self.found = {self.names[mark] for mark in self.family.look().values()}
        self.killed: set[str] = set()

    def run(self) -> None:
        for name in self.names.values():
            started.withdraw_order(self.caller, self.team.address(name))
            if name in self.found and name not in _NO_MEMBERS:
                team_alerts.expect_absence(self.team, name)
        self.killed = {self.names[mark] for mark in self.family.end(_ASK_SECONDS, self._may_ask)}
        for name in self.found - _NO_MEMBERS:
            if not self.pids(name):
                self._end_unwatched_sessions(name)
        tmux = Tmux(self.caller.environ, self.caller.cwd)
        for pane in tmux.panes():
            if pane.last_word in self.names:
                tmux.close(pane.id)

    def state(self, name: str) -> str:
        if self.pids(name) or is_held(_lock(self.team, name)):
            return STUCK
        if presence.summary(self.team, name).running:
            return NOT_OURS
        if name not in self.found:
            return NOT_RUNNING
        return KILLED if name in self.killed else STOPPED

    def pids(self, name: str) -> list[int]:
        return [process.pid for process, mark in self.family.processes.items() if self.names[mark] == name]

    def _may_ask(self, process: psutil.Process) -> bool:
        """A window asks its client. The rest are asked once the client has had its turn to end them."""
        return started.is_window(process) or not self._is_there(self.names[self.family.processes[process]])

    def _end_unwatched_sessions(self, name: str) -> None:
        """A hook that outlived its client, and was then stopped half way, leaves a session that seems to run."""
        with self.caller.best_effort(f"{name} may still be shown as running"):
            for session, info, _ in presence.look(self.team, name).sessions:
                if not info.process:
                    session.set_state(GONE)

    def _is_there(self, name: str) -> bool:
        if name in _NO_MEMBERS:
            return name == started.LAND and is_held(team_rules.window_lock(self.team))
        wakers = {each.info.waker for each in presence.look(self.team, name).sessions}
        return is_held(_lock(self.team, name)) or not wakers.isdisjoint(self.pids(name))


def _lock(team: Team, name: str) -> str:
    return window_file.lock_path(presence.folder(team, name))


def _members(team: Team) -> list[str]:
    """Also one that has left the roster, but still has its window."""
    listed = roster.load(team)
    names = [each.name for each in listed.members.values() if not each.machine] if listed else []
    names += [name for name in team.folder("presence").names() if is_held(_lock(team, name))]
    return sorted(dict.fromkeys(names), key=lambda each: each != LEAD)


def _named(everyone: list[str], words: Sequence[str]) -> list[str]:
    spellings = {name.lower(): name for name in everyone}
    typed = [each.strip() for several in words for each in several.split(",")]
    for name in typed:
        if name.lower() not in spellings:
            raise UnknownMember(f"{name[:80]!r} is not a member", f"{nearest(name, everyone)}`atm status` lists them.")
    return [*dict.fromkeys(spellings[name.lower()] for name in typed)]
