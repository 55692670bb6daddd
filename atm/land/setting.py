"""What one run of `atm land` works with, and how it tells of what it does."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from atm.board import update, views
from atm.board.update import BoardUpdate
from atm.caller import Caller
from atm.git.member_trees import Repository
from atm.land.branch import Branch
from atm.land.shell_line import Shell
from atm.land.worktree import Worktree
from atm.mail import alerts, post
from atm.model.address import HUMAN, LEAD
from atm.model.entry import Entry
from atm.model.errors import BadUsage, Refused
from atm.model.ids import derived_id, new_id
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.model.text import shell_word, shortened
from atm.model.times import Duration, parse_duration, timestamp
from atm.store import clock, team_rules
from atm.store.board import Board
from atm.store.layout import Team
from atm.teams import trust


class Wanted(NamedTuple):
    """What was typed, or else what the settings say."""

    into: str
    lines: trust.ShellLines
    seconds: float


def wanted(
    caller: Caller, team: Team, into: str | None, check: str | None, setup: str | None, timeout: Duration | None
) -> Wanted:
    """Raises unless work can land so. It changes nothing."""
    before = team_rules.load(team)
    check_the_project(caller, team)
    if not (into := into or caller.settings.land.into):
        way = f"Give one: --into {shell_word(before.into or 'BRANCH')}{' --check COMMAND' * before.checked}"
        raise BadUsage("no branch was given for the work to land on", way)
    seconds = parse_duration(timeout or caller.settings.land.check_timeout, "--check-timeout")
    lines = trust.shell_lines(caller, check=check, setup=setup)
    if before.checked and check is None and not lines.check:
        raise BadUsage(
            "the team's work was checked until now, and no check was given", "Give --check COMMAND, or --check ''."
        )
    Branch(Repository(caller.cwd, caller.environ), into).check(team.name, may_run_their_code=any(lines))
    check_nothing_is_left(caller, team, into)
    return Wanted(into, lines, seconds)


def check_the_project(caller: Caller, team: Team) -> None:
    """A team's work is in one repository, for as long as it has tasks or members at work."""
    rules, here = team_rules.load(team), os.path.realpath(Repository(caller.cwd, caller.environ).top)
    if rules.project == here or not os.path.isdir(rules.project):
        return
    running = (caller.extensions.presence(team.address(name)).running for name in rules.landers)
    if os.path.lexists(team.board_active) or team_rules.is_landing(team) or any(running):
        raise Refused(f"the work of {team.name} lands in {rules.project}", "Run this there.")


def check_nothing_is_left(caller: Caller, team: Team, into: str) -> None:
    """Before the team turns from one branch to another, or to none."""
    if (before := team_rules.load(team).into) in ("", into) or not team.has_board:
        return
    board = views.open_board(caller, team.name)
    entries = [each for each in (*board.begun(), *board.queued()) if each.work or (each.bench and each.laid_out)]
    if names := ", ".join(dict.fromkeys(each.task_id for each in entries)):
        way = f"Let them land first, with --into {shell_word(before)}, or cancel them."
        raise Refused(f"these tasks still have work for {before}: {shortened(names, 500)}", way)


class LandEvent(Result):
    action: str = "land"
    event: str  # docs/landing.md lists them
    team: str
    tasks: Sequence[str]
    at: int
    member: str | None = None
    commit: str | None = None
    note: str | None = None

    def _json(self) -> Json:
        about = {"task_ids": list(self.tasks), "agent": self.member, "commit": self.commit, "note": self.note}
        return {"event": self.event, "team": self.team, "timestamp": timestamp(self.at), **about}


class Landing:
    """Its threads share it. Each step that they take is a command of its own."""

    def __init__(self, origin: Caller, team: Team, how: Wanted, locks: tuple[int, ...] = ()) -> None:
        self.origin, self.team, self.lines = origin, team, how.lines
        # A filter of the user's such as `python -m nbstripout` would import a member's file of that name.
        safely = {} if any(how.lines) else {"PYTHONSAFEPATH": "1"}
        self.repository = Repository(origin.cwd, {**origin.environ, **safely}, locks)
        self.branch = Branch(self.repository, how.into)
        self.events: queue.SimpleQueue[LandEvent] = queue.SimpleQueue()
        self.stopping = threading.Event()
        self.shell = Shell(origin.cwd, origin.environ, how.seconds, self.warn, self.stopping.is_set, locks)
        self._said: set[str] = set()
        self._run = new_id()

    def begin(self) -> None:
        self.branch.make()
        project = os.path.realpath(self.repository.top)
        team_rules.change(self.team, into=self.branch.name, project=project, checked=bool(self.lines.check))

    def worktree(self, member: str) -> Worktree:
        return Worktree(self.repository, self.branch, self.team.name, member)

    @contextmanager
    def step(self) -> Iterator[Caller]:
        caller = self.origin.afresh()
        try:
            with caller.audited("land", quiet=True):
                yield caller
        finally:
            for warning in caller.warnings:
                self.warn(warning)

    @contextmanager
    def updating(self) -> Iterator[BoardUpdate]:
        with self.step() as caller, update.updating(caller, self.team.name) as held:
            yield held

    def look(self, question: Callable[[Board], list[Entry]]) -> list[Entry]:
        with self.step() as caller:
            return question(views.open_board(caller, self.team.name)) if self.team.has_board else []

    def tell(self, event: str, tasks: Sequence[str] = (), **about: Any) -> None:
        self.events.put(LandEvent(event=event, team=self.team.name, tasks=tasks, at=clock.now(), warnings=[], **about))

    def warn(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            self.tell("warning", note=warning)

    def alert(self, occurrence: str, text: str, *, kind: str = "landing_stopped") -> None:
        """To the person, once for each occurrence. That landing has stopped, the lead is told too."""
        if (alert_id := derived_id(kind, self._run, occurrence)) in self._said:
            return
        to = [HUMAN, LEAD] if kind == "landing_stopped" else [HUMAN]
        self.tell(kind, note=text)
        with self.step() as caller, caller.best_effort("nobody was told of that"):
            for each in alerts.store(caller, kind, alert_id, text, map(self.team.address, to)):
                post.announce(caller, *each)
        self._said.add(alert_id)
