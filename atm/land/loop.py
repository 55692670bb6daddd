"""`atm land`: one process for a team, which may be killed at any moment.

The board says what is to be done, and each step can be done again. A thread for each worktree lays out and collects,
while another checks and lands.
"""

from __future__ import annotations

import glob
import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from atm.agents.sessions import presence
from atm.board import update, views
from atm.board.members import Members
from atm.caller import Caller
from atm.git import member_trees, task_work, worktrees
from atm.land import batches, handing, moves, setting
from atm.land.setting import LandEvent, Landing
from atm.land.shell_line import Stopped
from atm.model import states
from atm.model.address import parse_address
from atm.model.errors import AtmError, Busy, Failed, NotAllowed, Refused, UnknownTeam
from atm.model.times import Duration
from atm.store import files, roster, team_rules
from atm.store.changes import Changes
from atm.store.layout import Team
from atm.store.lock import Lock
from atm.teams import directory, identity

_BRANCH = ""  # the name of the job that lands. The others are named for their members
_LOOK_SECONDS = 2.0  # for what changes no file that is watched
_ROUND_SECONDS = 5.0  # for the deadlines, members that are gone, and a command that was killed half-way
_ORPHAN_SECONDS = 30.0


def land(
    caller: Caller,
    *,
    into: str | None = None,
    check: str | None = None,
    setup: str | None = None,
    check_timeout: Duration | None = None,
    drain: bool = False,
) -> Generator[LandEvent, None, None]:
    """Lands for as long as it is iterated."""
    caller.cwd = member_trees.project_folder(worktrees.project(caller.writable_cwd(), caller.environ).here)
    with ExitStack() as stack:
        with caller.audited("land") as event:
            if sys.platform == "win32":
                raise Refused("`atm land` needs process groups, which Windows lacks", "Run it under WSL.")
            if caller.extensions.in_agent_shell() and not caller.settings.agents_may_launch:
                raise NotAllowed("an agent may not run `atm land`", "Ask your user to run it.")
            team = directory.open_team(caller, identity.team_in_view(caller))
            how = setting.wanted(caller, team, into, check, setup, check_timeout)
            landing = Landing(caller, team, how, stack.enter_context(_alone(caller, team)))
            for stale in glob.glob(f"{glob.escape(landing.repository.shared)}/{task_work.refs_of(team.name)}/*/*.lock"):
                files.remove(stale)
            landing.begin()
            listed = roster.load(team)
            found = (listed.find(name) for name, each in caller.settings.members.items() if each.worktree and listed)
            moves.enrol(caller, team, [each.name for each in found if each and not each.machine])
            event.update(team=team.name, into=how.into)
        loop = _Loop(landing)
        stack.callback(loop.stop)
        landing.tell("started", commit=landing.branch.tip(), note=how.into)
        if not how.lines.check:
            landing.warn("there is no check, so all work lands that merges. To have one, give --check COMMAND.")
        yield from loop.run(drain=drain)


@contextmanager
def _alone(caller: Caller, team: Team) -> Iterator[tuple[int, ...]]:
    """Gives the lock for its children. A git that outlives a killed run must finish before the next run looks."""
    with ExitStack() as stack:
        try:
            stack.enter_context(Lock(team_rules.landing_lock(team), wait=1))
        except Busy:
            raise Refused(f"`atm land` is already running for {team.name}", "Stop that one first.") from None
        try:
            lock = stack.enter_context(Lock(path := team.file("land-commands.lock"), wait=_ORPHAN_SECONDS))
        except Busy:
            files.remove(path)  # a check has left a daemon, which holds it
            lock = stack.enter_context(Lock(path))
        yield (lock.fileno(),)


class _Loop:
    def __init__(self, landing: Landing) -> None:
        self.landing, self.team = landing, landing.team
        self.batches = batches.Batches(landing)
        self.jobs: dict[str, threading.Thread] = {}
        self.failures: dict[str, tuple[float, float]] = {}  # by job: when to try again, and when it began to fail
        self.over: list[str] = []  # the jobs that have just finished
        self.next_round = 0.0
        self.watched = [self.team.board]

    def run(self, *, drain: bool) -> Iterator[LandEvent]:
        landing, events = self.landing, self.landing.events
        while not landing.origin.cancelled():
            if not os.path.isdir(self.team.path):
                raise UnknownTeam(f"{self.team.path} was moved or removed", "See `atm teams` and `atm doctor`.")
            while self.over:  # before the look, so that it sees all that they have recorded
                self.jobs.pop(self.over.pop()).join()
            watched, changes, goes_on = self.watched, Changes(self.watched), True
            with self._surviving("board"):
                goes_on = self._look(drain=drain)
            while not events.empty():
                yield events.get()
            if not goes_on:
                if stuck := [each.task_id for each in landing.look(batches.waiting)]:
                    files.write_file(team_rules.gave_up(self.team), b"", durable=False)
                    way = "`atm report` says why. Mend that, and run the same command again."
                    raise Failed(
                        f"these tasks could not land: {', '.join(stuck[:20])}", way, code="ATM_LANDING_STOPPED"
                    )
                return
            if watched == self.watched:
                changes.wait(_LOOK_SECONDS, self._has_news, slowly=not self.jobs)  # it may be idle all night

    def stop(self) -> None:
        self.landing.stopping.set()
        for job in self.jobs.values():
            job.join()

    def _has_news(self) -> bool:
        return bool(self.over) or not self.landing.events.empty() or self.landing.origin.cancelled()

    def _look(self, *, drain: bool) -> bool:
        """Start each job that is due. False if there is nothing to wait for, with `drain`."""
        if not os.path.lexists(self.team.board_active):
            return bool(self.jobs) or not drain
        with self.landing.step() as caller:
            board, watched = views.open_board(caller, self.team.name), [self.team.board]
            for entry in board.on_benches():
                member = parse_address(entry.bench).name
                if entry.state != states.HELD:
                    self._start(member, partial(handing.collect, self.landing, entry))
                elif not entry.laid_out and member not in self.jobs:
                    watched.append(presence.folder(self.team, member).path)
                    if handing.may_lay_out(caller, entry):
                        self._start(member, partial(handing.lay_out, self.landing, entry))
            self.watched = watched
            if _BRANCH not in self.jobs and self.batches.has_any_due(batches.waiting(board)):
                self._start(_BRANCH, self.batches.land_all)
            if time.monotonic() >= self.next_round:
                if self.next_round and not team_rules.load(self.team).landers:  # they may start together with this
                    self.landing.warn("nobody's work lands yet. A worker joins with: atm work NAME --land -- COMMAND")
                self.next_round = time.monotonic() + _ROUND_SECONDS
                update.advance(caller, self.team.name)
                caller.extensions.run_due(self.team.name)
                for entry, reason in moves.from_the_absent(caller, self.team):
                    self.landing.tell("moved", [entry.task_id], note=reason)
            if self.jobs or not drain or self._can_go_on(caller):
                return True
            for entry in (each for each in board.begun() if each.reviewing and each.state == states.QUEUED):
                self.landing.warn(f"task {entry.task_id} is in review, which no member may give. It has not landed.")
            return False

    def _can_go_on(self, caller: Caller) -> bool:
        with update.updating(caller, self.team.name) as held:
            board = held.board
            members, paths = Members(caller, board), views.held_paths(board)
            begun = [each for each in board.begun() if each.state != states.QUEUED]
            if board.on_benches() or any(
                each.work not in self.batches.delays or each.state == states.HELD for each in begun
            ):
                return True
            ready = board.ready([pool for pool in board.ready_pools() if members.can_fill(pool)], set())
            return any(not (each.waits and paths.holders(each.paths)) for each in ready)

    def _start(self, name: str, work: Callable[[], None]) -> None:
        def job() -> None:
            try:
                with suppress(Stopped), self._surviving(name):
                    work()
            finally:
                self.over.append(name)

        if name not in self.jobs and self.failures.get(name, (0, 0))[0] <= time.monotonic():
            self.jobs[name] = threading.Thread(target=job, daemon=True)
            self.jobs[name].start()

    @contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        """A full disk or a broken worktree delays one job, and stops no other."""
        try:
            yield
            self.failures.pop(name, None)
        except Stopped:
            raise
        except Exception as raised:
            error = files.explain(raised, self.team.path) if isinstance(raised, OSError) else raised
            if not isinstance(error, AtmError):
                error = AtmError(f"unexpected {type(error).__name__}: {error}", "This is a fault in atm. Report it.")
            began = self.failures[name][1] if name in self.failures else time.monotonic()
            self.failures[name] = time.monotonic() + min(1 + time.monotonic() - began, 60), began
            what = "Landing" if name in (_BRANCH, "board") else f"The worktree of {name}"
            with suppress(AtmError):
                if not isinstance(error, Busy):
                    self.landing.alert(f"{name} {began}", f"{what} is held up: {error}. {error.recovery}")
