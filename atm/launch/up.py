"""Starting a team: the settings say what it is, and this makes what is running match."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import NamedTuple

from atm.agents.sessions import presence, processes, window_file
from atm.agents.setup import installing
from atm.agents.setup.plan import Change
from atm.agents.setup.start_folder import Place
from atm.caller import HOOKS_VARIABLE, Caller
from atm.git import environment, links
from atm.git.member_trees import Repository
from atm.launch import lineup, run, started
from atm.launch.landing import TeamLanding, Typed
from atm.launch.lineup import Chosen
from atm.launch.started import Order
from atm.launch.tmux import Pane, Tmux, session_name
from atm.launch.unattended import Modes
from atm.model.address import Address
from atm.model.errors import Failed, Refused
from atm.model.jsontext import Json
from atm.model.presence import BLOCKED
from atm.model.result import ListResult
from atm.model.times import Duration, parse_duration
from atm.settings import commands, edit
from atm.store import roster, team_rules
from atm.teams import rosters, trust

READY, STARTING, FAILED = "ready", "starting", "failed"

_WAIT_SECONDS = 90
_DIALOG_SECONDS = 5  # for someone who is watching to answer it
_LEAVING_SECONDS = 10
_TICK_SECONDS = 0.2

Tell = Callable[[str], object]


class StartedMember(NamedTuple):
    name: str
    client: str
    state: str  # ready, blocked, starting or failed
    cwd: str
    pane: str | None = None
    started: bool = False  # by this call; in a dry run, it would be
    reason: str | None = None  # why it is not ready
    last_lines: list[str] = []  # of its window, if it failed or is still starting
    attach: str | None = None  # the command that shows its window


class UpResult(ListResult[StartedMember]):
    action: str = "up"
    team: str
    session: str
    members: list[StartedMember]
    files: list[str]  # that were written, or in a dry run would be
    attach: str | None  # the command that shows the session, if there is one
    dry_run: bool

    @property
    def exit_code(self) -> int:
        states = set() if self.dry_run else {each.state for each in self.members}
        return 5 if FAILED in states else 4 if states - {READY} else 0

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def _json(self) -> Json:
        return super()._json() | {"members": [each._asdict() for each in self.members]}

    def _items(self) -> list[StartedMember]:
        return self.members


def up(
    caller: Caller,
    words: Sequence[str] = (),
    *,
    worktrees: bool = False,
    role: str | None = None,
    fresh: bool = False,
    unattended: bool = False,
    landing: Typed = Typed(),  # noqa: B008  # a tuple
    timeout: Duration | None = None,
    dry_run: bool = False,
    tell: Tell = lambda line: None,
) -> UpResult:
    """`words` are NAME or NAME=CLIENT. `tell` is given a line at each step."""
    with lineup.in_project(caller).audited("up", dry_run=dry_run) as event:
        started.check_allowed(caller, "up")
        seconds = _WAIT_SECONDS if timeout is None else parse_duration(timeout, "--timeout")
        with ExitStack() as interruptible:
            with nullcontext() if dry_run else started.one_at_a_time(caller):
                launch = _Launch(caller, words, worktrees=worktrees, role=role, typed=landing, tell=tell)
                launch.check()
                if unattended:
                    launch.leave_unattended()
                if not dry_run:
                    interruptible.enter_context(launch.telling_if_interrupted())
                    with launch.landing.starting:
                        launch.prepare()
                        launch.start(fresh=fresh)
            members = launch.look() if dry_run else launch.wait(seconds)
        event.update(team=launch.team, started=[each.name for each in launch.to_start])
        result = UpResult(
            team=launch.team,
            session=launch.session,
            members=members,
            files=[*dict.fromkeys(launch.files)],
            attach=launch.tmux.way_to(launch.session) if launch.has_windows() else None,
            dry_run=dry_run,
            warnings=caller.warnings,
        )
        event.update(outcome="ok" if result else "partial")
    return result


class _Launch:
    def __init__(
        self, caller: Caller, words: Sequence[str], *, worktrees: bool, role: str | None, typed: Typed, tell: Tell
    ) -> None:
        self.caller, self.tell = caller, tell
        self.team = lineup.team_name(caller)
        self.session = session_name(self.team)
        self.chosen = lineup.choose(caller, self.team, words, worktrees=worktrees, role=role, into=typed.into)
        self.landing = TeamLanding(caller, self.team, typed, self.chosen, tell)
        self.environ = _environment(caller)
        self.tmux = Tmux(self.environ, caller.cwd)
        self.repository = Repository(caller.cwd, caller.environ)
        self.to_start: list[Chosen] = []
        self.programs: dict[str, str] = {}
        self.modes: Modes | None = None
        self.files: list[str] = []
        self.failures: dict[str, str] = {}  # of members that got no window

    def check(self) -> None:
        """All that can be refused, before anything is changed."""
        self.tmux.check()
        self._let_leavers_go()
        found = list(zip(self.chosen, self.look(), strict=True))
        self.to_start = [each for each, now in found if now.state == FAILED]
        for member, now in found:
            if member.settings.worktree:
                self._check_worktree(member.name, now)
        for member in self.to_start:
            lineup.check_client(self.caller, member)
            self._check_args(member)
        if self._new_settings():
            links.check_writable(trust.project_file(self.caller), self.caller.environ)
        if self.to_start:
            self.tell("Checking the clients")
        self.programs = lineup.programs(self.caller, {each.client for each in self.to_start})
        planned = [self._planned_setup(each) for each in self.to_start]
        for member, changes in zip(self.to_start, planned, strict=True):
            if inside := self.repository.submodule_with(member.name, [each.path for each in changes]):
                raise Refused(
                    f"the set-up of {member.client} would write into the submodule {inside}",
                    f"Set it up outside the project: atm setup {member.client} --user",
                )
        if self.caller.dry_run:
            if how := self.landing.how:
                self.tell(f"Work would land on {how.into}. Its check: {how.lines.check or 'none'}")
            self.files += [trust.project_file(self.caller)] if self._new_settings() else []
            self.files += [change.path for changes in planned for change in changes]
        if why := trust.obstacle(self.caller, commands.hooks(self.caller.settings)):
            self.caller.warn(f"the project's post-send hooks will not run for this team: {why}. Run `atm trust`.")

    def _check_worktree(self, name: str, now: StartedMember) -> None:
        path = self.repository.path(name)
        if now.state == FAILED:
            self.repository.check(name)
            if other := lineup.other_user_of(self.caller, self.team, name, path):
                raise Refused(f"{other} is running in {path}", "Stop it, or give one of the two members another name.")
        elif self.landing.how and not lineup.runs_in(now.cwd, path):
            cause = f"{name} is running in {now.cwd}, where its work cannot be collected"
            raise Refused(cause, f"Stop it first, to start it in a worktree: atm down {name}")

    def leave_unattended(self) -> None:
        self.modes = Modes(self.caller, trust.shell_line(self.caller, commands.CHECK, self.landing.typed.check))
        for member in self.chosen:
            self.modes.warn_of(self.team, member, starts=member in self.to_start)

    def prepare(self) -> None:
        caller = self.caller
        for client in {each.client for each in self.chosen if each.typed}:
            trust.approve_typed(caller, commands.CLIENT, client)
        if lineup.is_named(caller, self.team):
            trust.approve_typed(caller, commands.TEAM, self.team.lower())
        if self._new_settings():
            members = {each.name: each.changes for each in self.chosen}
            edit.set_team(path := trust.project_file(caller), self.team, members, self.landing.new_settings())
            self.files.append(path)
        rosters.init(caller, self.team, [each.name for each in self.chosen], project_file=False)
        with roster.editing(caller.root.team(self.team)) as edited:
            for member in self.chosen:
                edited.set_key(member.name, "role", member.settings.role)
        self.landing.begin()
        created = []
        for member in self.to_start:
            if member.settings.worktree:
                self._prepare_worktree(member)
            with self.repository.setting_up(member.name) if member.settings.worktree else nullcontext():
                changes = installing.make_ready(self._in_folder(member), member.client)
            self.files += [each.path for each in changes]
            created += [each.path for each in changes if each.change == "created"]
        self.files += self.repository.ignore(created)

    def _prepare_worktree(self, member: Chosen) -> None:
        if not self.repository.has_tree(member.name):
            self.tell(f"Making a worktree for {member.name}")
        self.repository.make(member.name)
        self.landing.prepare_worktree(self.repository, member.name)
        self._check_args(member)

    def _environment_of(self, member: Chosen) -> dict[str, str]:
        # A worktree's programs come first on PATH only if the project's did. A clone could have brought them.
        if not (member.settings.worktree and environment.is_the_projects(self.caller.cwd, self.environ)):
            return self.environ
        environ, warning = environment.for_worktree(self.caller.cwd, self._folder(member), self.environ)
        if warning:
            self.caller.warn(warning)
        if not shutil.which("atm", path=environ.get("PATH")):  # it was in the project's environment
            environ["PATH"] += os.pathsep + os.path.dirname(installing.link_path(Place(self.caller)))
        return environ

    def start(self, *, fresh: bool) -> None:
        panes = self.tmux.panes()
        has_top = any(not each.dead for each in self._panes_of(started.TOP, panes))
        if not has_top and (self.to_start or self.has_windows()):
            environ = self.environ | {"ATM_HOOK_TRUST": "approved"}
            self._open("top", Order(self.team, started.TOP, self.caller.cwd, environ))
        if words := self.landing.words():
            self._start_landing(words, panes)
        self.landing.enrol()
        for member in self.chosen if fresh else ():
            if member not in self.to_start:
                self.caller.warn(f"{member.name} keeps its conversation until you stop it: atm down {member.name}")
        for member in self.to_start:
            self.tell(f"Starting {member.name} ({member.client})")
            order = Order(
                self.team,
                member.name,
                self._folder(member),
                self._environment_of(member),
                client=member.client,
                program=self.programs[member.client],
                args=member.settings.args,
                to_approve=commands.args(self.caller.settings, member.name),
                restart=member.settings.restart,
                fresh=fresh,
            )
            try:
                self._open(member.name, self.modes.applied_to(order) if self.modes else order)
            except Failed as error:
                self.failures[member.name] = str(error)
            for left in self._panes_of(member.name, panes):  # by an earlier failure
                self.tmux.close(left.id)

    def _start_landing(self, words: list[str], panes: list[Pane]) -> None:
        self.tell(f"Work lands on {self.landing.into}")
        environ, team = self.environ | {"ATM_HOOK_TRUST": "approved"}, self.caller.root.team(self.team)
        self._open("land", Order(self.team, started.LAND, self.caller.cwd, environ, args=words))
        for left in self._panes_of(started.LAND, panes):
            self.tmux.close(left.id)
        deadline = time.monotonic() + _WAIT_SECONDS
        while not team_rules.is_landing(team):
            own = self._panes_of(started.LAND, self.tmux.panes())
            if all(each.dead for each in own) or time.monotonic() > deadline:
                said = " ".join(line for each in own for line in self.tmux.last_lines(each.id))
                raise Failed(f"`atm land` did not start: {said}", "Deal with that, and run `atm up` again.")
            time.sleep(_TICK_SECONDS)

    def wait(self, seconds: float) -> list[StartedMember]:
        changed = time.monotonic()
        deadline = changed + seconds
        states: dict[str, str] = {}
        while True:
            members = self.look()
            for member in members:
                if states.get(member.name, STARTING) != member.state:
                    states[member.name], changed = member.state, time.monotonic()
                    if member.state == BLOCKED:
                        self.tell(f"{member.name} waits for you: {member.attach or 'see its terminal'}")
                    elif member.started and member.state != STARTING:
                        self.tell(f"{member.name} {'is ready' if member.state == READY else 'did not start'}")
            now, found = time.monotonic(), {each.state for each in members}
            settled = STARTING not in found and (BLOCKED not in found or now - changed > _DIALOG_SECONDS)
            if settled or now >= deadline or self.caller.cancelled():
                return [self._explained(chosen, member) for chosen, member in zip(self.chosen, members, strict=True)]
            time.sleep(_TICK_SECONDS)

    @contextmanager
    def telling_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            for path in dict.fromkeys(self.files):
                self.tell(f"Wrote {path}")
            self.tell(
                "Interrupted. Members that were started keep running: `atm up` goes on, and `atm down` stops them."
            )
            raise

    def look(self) -> list[StartedMember]:
        panes = self.tmux.panes()
        return [self._state(each, panes) for each in self.chosen]

    def has_windows(self) -> bool:
        panes = self.tmux.panes()
        return any(self._panes_of(name, panes) for name in (started.TOP, *(each.name for each in self.chosen)))

    def _let_leavers_go(self) -> None:
        """A client whose window was just closed looks ready until it has exited."""
        unseen = [each.name for each in self.look() if each.state != FAILED and not each.attach]
        marks = {started.mark(self.caller, Address(name, self.team)): name for name in unseen}
        deadline = time.monotonic() + _LEAVING_SECONDS
        while marks and time.monotonic() < deadline:
            leaving = {marks[mark] for mark in started.without_terminal(marks)}
            if all(each.state == FAILED for each in self.look() if each.name in leaving):
                return
            time.sleep(_TICK_SECONDS)

    def _state(self, member: Chosen, panes: list[Pane]) -> StartedMember:
        """FAILED for any that is not running."""
        team = self.caller.root.team(self.team)
        there = presence.summary(team, member.name)
        own = sorted(self._panes_of(member.name, panes), key=lambda each: each.dead)
        found = StartedMember(
            member.name, member.client, STARTING, self._folder(member), started=member in self.to_start
        )
        if there.where.running:
            where = there.where
            found = found._replace(client=where.client or found.client, cwd=where.cwd or found.cwd, pane=where.pane)
        if own:
            found = found._replace(pane=own[0].id, attach=self.tmux.way_to(own[0].id))
        if there.state == BLOCKED:
            return found._replace(state=BLOCKED, reason=there.reason)
        if there.running:
            return found._replace(state=READY)
        has_window = (own and not own[0].dead) or window_file.load(presence.folder(team, member.name))
        if has_window or (self.caller.dry_run and found.started):
            return found
        return found._replace(state=FAILED)

    def _explained(self, chosen: Chosen, member: StartedMember) -> StartedMember:
        window = window_file.load(presence.folder(self.caller.root.team(self.team), member.name))
        if window and window.note and member.started:
            self.caller.warn(f"{member.name}: {window.note}")
        if (member.client, os.path.realpath(member.cwd)) != (chosen.client, os.path.realpath(self._folder(chosen))):
            self.caller.warn(f"{member.name} already runs {member.client} in {member.cwd}. Stop it to change that.")
        if member.state in (READY, BLOCKED):
            return member
        lines = self.tmux.last_lines(member.pane) if member.pane and member.attach else []
        if member.state == STARTING:
            return member._replace(reason="none of its hooks has run yet; see `atm doctor`", last_lines=lines)
        ended = "its client ended" if member.pane else "its window was closed"
        return member._replace(reason=self.failures.get(member.name, ended), last_lines=lines)

    def _open(self, title: str, order: Order) -> None:
        try:
            command = started.leave_order(self.caller, order)
            self.tmux.open_window(self.session, title, command, first=order.name == started.TOP)
        except Failed:
            started.withdraw_order(self.caller, Address(order.name, order.team))
            raise

    def _panes_of(self, name: str, panes: list[Pane]) -> list[Pane]:
        mark = started.mark(self.caller, Address(name, self.team))
        return [each for each in panes if each.last_word == mark]

    def _folder(self, member: Chosen) -> str:
        return self.repository.folder_for(member.name) if member.settings.worktree else self.caller.cwd

    def _planned_setup(self, member: Chosen) -> list[Change]:
        if os.path.isdir(folder := self._folder(member)):
            return installing.make_ready(self._in_folder(member), member.client, dry_run=True)
        return installing.needed_in(self.caller, member.client, folder)

    def _in_folder(self, member: Chosen) -> Caller:
        inside = self.caller.afresh()
        inside.cwd = self._folder(member)
        inside.warnings, inside.dry_run = self.caller.warnings, self.caller.dry_run
        return inside

    def _check_args(self, member: Chosen) -> None:
        folder = self._folder(member) if os.path.isdir(self._folder(member)) else self.caller.cwd
        lineup.check_args(self.caller, member.name, commands.args(self.caller.settings, member.name), folder)

    def _new_settings(self) -> bool:
        changes = [self.landing.new_settings(), *(each.changes for each in self.chosen)]
        return any(changes) or not self.caller.settings.default_team


def _environment(caller: Caller) -> dict[str, str]:
    """For tmux and for every window: this shell's, less whatever says who is speaking."""
    own = ("ATM_IDENTITY", "ATM_TEAM", processes.STARTED_BY_RUN, started.MARK_VARIABLE, HOOKS_VARIABLE)
    environ = {name: value for name, value in run.environment_of(caller, Address("")).items() if name not in own}
    if caller.home != os.path.abspath(environ.get("HOME", "")) or "ATM_HOME" in environ:
        environ["ATM_HOME"] = caller.home
    if not shutil.which("atm", path=environ.get("PATH")):
        environ["PATH"] = os.pathsep.join([environ.get("PATH", os.defpath), os.path.dirname(installing.own_program())])
    return environ
