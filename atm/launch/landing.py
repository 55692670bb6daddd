"""Landing and review under `atm up` and `atm down`. What is typed is kept, so that `atm up` repeats it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from atm.caller import Caller
from atm.git.member_trees import Repository
from atm.land import checking, handing, moves, setting
from atm.land.setting import Landing, Wanted
from atm.land.shell_line import Shell, Stopped
from atm.launch import started
from atm.launch.lineup import Chosen
from atm.model.address import HUMAN, LEAD, Address, spelled
from atm.model.errors import BadUsage, UnknownMember, nearest
from atm.model.jsontext import Json
from atm.model.states import HELD
from atm.model.text import shortened
from atm.model.times import parse_duration
from atm.process.family import unless_unreadable
from atm.settings import commands
from atm.store import roster, team_rules
from atm.store.board import Board
from atm.store.layout import Team
from atm.store.lock import Lock
from atm.teams import trust

_STOP_SECONDS = 10
_TRIAL_SECONDS = 20


class Typed(NamedTuple):
    """None leaves a thing as it was, and an empty text turns it off."""

    into: str | None = None
    check: str | None = None
    setup: str | None = None
    review: bool | Sequence[str] | None = None


class TeamLanding:
    """Making it refuses whatever cannot work, and changes nothing."""

    def __init__(self, caller: Caller, team: str, typed: Typed, chosen: list[Chosen], tell: Callable[[str], object]):
        self.caller, self.name, self.typed, self.chosen, self.tell = caller, team, typed, chosen, tell
        self.into = (caller.settings.land.into if typed.into is None else typed.into) or ""
        self.how: Wanted | None = None
        self.starting = ExitStack()  # open from `begin` until `atm land` has its window
        if self.into:
            self.how = setting.wanted(caller, self.team, self.into, typed.check, typed.setup, None)
        elif typed.check:
            raise BadUsage("--check is for work that lands", "Give its branch too: --into BRANCH")
        elif typed.into is not None or not team_rules.is_landing(self.team):
            setting.check_nothing_is_left(caller, self.team, "")
        in_worktrees = any(each.settings.worktree for each in chosen)
        if typed.setup and not (in_worktrees or self.into):
            raise BadUsage("--setup is for worktrees", "Add --worktrees or --into BRANCH.")
        self.setup = trust.shell_line(caller, commands.SETUP, typed.setup) if in_worktrees else None
        self.review = typed.review if isinstance(typed.review, bool | None) else self._reviewers(typed.review)

    @property
    def team(self) -> Team:
        return self.caller.root.team(self.name)

    def new_settings(self) -> dict[str, Json]:
        typed, now = self.typed, self.caller.settings
        pairs = {
            ("land", "into"): (typed.into, now.land.into),
            ("land", "check"): (typed.check, now.land.check),
            ("worktrees", "setup"): (typed.setup, now.worktrees.setup),
        }
        tables: dict[str, Json] = {}
        for (table, key), (new, old) in pairs.items():
            if new is not None and new.strip() != (old or ""):
                tables.setdefault(table, {})[key] = new.strip() or None
        return tables

    def begin(self) -> None:
        """Before any member starts, since each is told at once whether its work lands."""
        caller, team = self.caller, self.team
        for kind, line in ((commands.CHECK, self.typed.check), (commands.SETUP, self.typed.setup)):
            if line:
                trust.approve_typed(caller, kind, line)
            if self.new_settings().get(commands.LINES[kind], {}).get(kind):
                self.tell(f"--{kind} runs the agents' code as you, outside every sandbox")
        if self.review is not None:
            team_rules.change(team, review=self.review)
        if self.review is True and (listed := roster.load(team)) and len(listed.members) < 3:
            caller.warn(f"a review takes two members besides {LEAD}. Add one, or give --reviewer {HUMAN}.")
        if self.how:
            self.starting.enter_context(Lock(team_rules.starting_lock(team)))
        if not self._runs_as_wanted():
            started.family_of([self._mark]).end(_STOP_SECONDS, started.is_window)
        if self.how:
            (landing := Landing(caller, team, self.how)).begin()
            if warning := landing.branch.left_behind():
                caller.warn(warning)
            if self.new_settings().get("land", {}).get("check") and not team_rules.is_landing(team):
                self._try_the_check(self.how)
        elif team.has_rules and not team_rules.is_landing(team):
            tidy(caller, team, landers := team_rules.load(team).landers, clean=True)
            team_rules.change(team, into="", checked=False, drop=landers)

    def _try_the_check(self, how: Wanted) -> None:
        """While the person is still here. One that cannot work fails at once, so a slow one is not waited for."""
        self.tell(f"Trying the check on {how.into}")
        landing, end = Landing(self.caller, self.team, how), time.monotonic() + _TRIAL_SECONDS
        landing.shell = landing.shell._replace(stopping=lambda: time.monotonic() > end)
        with suppress(Stopped), self.caller.best_effort("the check could not be tried"):
            if failure := checking.Checker(landing).check_tip(landing.branch.tip()).failure:
                what = "the set-up or the check" if how.lines.setup else "the check"
                cause = f"{what} fails on {how.into}, which has only what is committed there"
                self.caller.warn(f"{cause}. Only work that makes it pass can land. {shortened(failure, 600)}")
        _pass_on(self.caller, landing)

    def prepare_worktree(self, repository: Repository, name: str) -> None:
        caller = self.caller
        if self.how:
            landing = Landing(caller, self.team, self.how)
            handing.clear(landing, name)
            _pass_on(caller, landing)
            return
        for warning in filter(None, [repository.catch_up(name), *repository.furnish(name)]):
            caller.warn(warning)
        shell = Shell(caller.cwd, caller.environ, parse_duration(caller.settings.land.check_timeout), caller.warn)
        if self.setup and (failure := shell.failure(self.setup, repository.folder_for(name))):
            caller.warn(f"set-up failed in the worktree of {name}: {failure}")

    def words(self) -> list[str]:
        """The arguments of `atm land`, if it has yet to be started."""
        return self._words() if self.how and not (self._runs_as_wanted() or self._runs_by_hand()) else []

    def enrol(self) -> None:
        if self.how or team_rules.is_landing(self.team):
            moves.enrol(self.caller, self.team, [each.name for each in self.chosen if each.settings.worktree])

    @property
    def _mark(self) -> str:
        return started.mark(self.caller, Address(started.LAND, self.name))

    def _words(self) -> list[str]:
        if not (how := self.how):
            return []
        given = {"team": self.name, "into": how.into, **how.lines._asdict(), "check-timeout": f"{how.seconds:g}s"}
        return ["land", *(f"--{flag}={value or ''}" for flag, value in given.items())]

    def _runs_as_wanted(self) -> bool:
        words = self._words()
        for process in started.family_of([self._mark]).look() if words else ():
            with unless_unreadable():
                if process.cmdline()[-len(words) :] == words:
                    return True
        return False

    def _runs_by_hand(self) -> bool:
        if found := team_rules.is_landing(self.team):
            self.caller.warn("`atm land` runs outside this team's windows, and goes on with its own flags")
        return found

    def _reviewers(self, typed: Sequence[str]) -> list[str] | bool:
        listed = roster.load(self.team)
        known = [HUMAN, *(listed.members if listed else ()), *(each.name for each in self.chosen)]
        for name in typed:
            if not spelled(name, known):
                raise UnknownMember(f"the reviewer {name[:80]!r} is not a member", f"{nearest(name, known)}Name one.")
        return [str(Address(spelled(name, known) or name, self.name)) for name in typed] or True


def tidy(caller: Caller, team: Team, names: Sequence[str], *, clean: bool) -> None:
    """For members that have stopped or have no task. A worktree keeps landed changes until its next task."""
    rules = team_rules.load(team)
    landing = Landing(caller, team, Wanted(rules.into, trust.ShellLines(None, None), 0))
    if not rules.into or rules.project != os.path.realpath(landing.repository.top):
        return
    is_stopped = not team_rules.is_landing(team)
    for entry in landing.look(Board.on_benches) if is_stopped else ():
        with caller.best_effort(f"the work of task {entry.task_id} is still only in its worktree"):
            if entry.state != HELD:
                handing.collect(landing, entry)
    for name in names:
        with caller.best_effort(f"the worktree of {name} is left as it is"):
            has_tree = name in rules.landers and landing.repository.has_tree(name)
            is_running = caller.extensions.presence(team.address(name)).running
            if has_tree and (not is_running or landing.worktree(name).is_untouched()):
                handing.clear(landing, name)
    if clean and is_stopped:
        landing.repository.remove(checking.worktree_name(team.name))
    _pass_on(caller, landing)


def _pass_on(caller: Caller, landing: Landing) -> None:
    while not landing.events.empty():
        if (event := landing.events.get()).event in ("warning", "set_aside", "landing_stopped"):
            caller.warn(event.note or "")
