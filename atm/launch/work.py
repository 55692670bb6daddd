"""`atm work`: any program as a member, with a fresh process for each task."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from atm.agents.sessions import presence
from atm.agents.sessions.membership import member_named
from atm.caller import Caller
from atm.git import environment
from atm.git.run import without_repository
from atm.launch import run, work_folder, work_pause
from atm.mail import ack, attempts, claim
from atm.mail.waiting import until
from atm.model import states
from atm.model.address import Address
from atm.model.entry import REJECTED, RELEASED
from atm.model.errors import BadUsage, Busy, Failed, Refused, UnknownMember, WrongState
from atm.model.jsontext import Json
from atm.model.presence import TASK_VARIABLE, WORKER_VARIABLE
from atm.model.result import Result
from atm.model.task import Task, entry_of
from atm.model.times import Duration, parse_duration, timestamp
from atm.process.command import Command, Echo, NotStarted, running
from atm.process.family import GRACE_SECONDS
from atm.store import clock, team_rules
from atm.store.index import Query
from atm.store.lock import Lock
from atm.tasks import life_cycle, listing, take, verbs
from atm.teams import identity, rosters

T = TypeVar("T")

REVIEW_VARIABLE = "ATM_REVIEW"
_BLIND = "This worker has no worktree to see the change in. Start it with `atm work --land`."
_LISTEN_SECONDS = 3600  # then the settings are read again
_GUARD_SECONDS = 3 * GRACE_SECONDS  # for the command of a worker that died to be ended


class WorkEvent(Result):
    """A run of the command has started, or has ended."""

    action: str = "work"
    event: str  # started; or done, failed, rejected, cancelled, moved, released, updated, paused or stopped
    member: Address
    task: Task
    at: int
    exit_status: int | None = None
    note: str | None = None
    until: int | None = None  # the end of a pause

    def _json(self) -> Json:
        return {
            "event": self.event,
            "team": self.member.team,
            "agent": self.member.name,
            "task_id": self.task.task_id,
            "summary": self.task.first.summary,
            "timestamp": timestamp(self.at),
            "exit_status": self.exit_status,
            "note": self.note,
            "until": self.until and timestamp(self.until),
        }


def work(
    caller: Caller,
    name: str,
    command: Sequence[str],
    *,
    drain: bool = False,
    task_timeout: Duration | None = None,
    retry_on: int | Sequence[int | str] = (),
    land: bool = False,
    echo: Echo | None = None,
    ready: Callable[[Address], object] | None = None,
) -> Generator[WorkEvent, None, None]:
    """Works for as long as it is iterated. `echo` gets the command's output, and `ready` the member's address."""
    with ExitStack() as stack:
        with caller.audited("work") as event:
            seconds = float("inf") if task_timeout is None else parse_duration(task_timeout, "--task-timeout")
            statuses = work_pause.exit_statuses(retry_on)
            _check_command(caller, name, command)
            me = _enrol(caller, name)
            event.update(team=me.team, agent=me.name, program=command[0])
            _take_the_name(caller, me, stack)
            folder = work_folder.prepare(caller, me, land=land)
        if ready:
            ready(me)
        # As it was typed. The worktree's copy of a script is one that any task may have changed.
        program = os.path.join(caller.cwd, command[0]) if land and os.sep in command[0] else command[0]
        worker = _Worker(
            caller, me, [program, *command[1:]], folder if land else None, seconds=seconds, echo=echo, retry_on=statuses
        )
        worker.pause.end()  # that of a worker which was killed
        stack.callback(worker.pause.end)
        while task := worker.next_task(drain=drain):
            yield from worker.run(task)


def _check_command(caller: Caller, name: str, command: Sequence[str]) -> None:
    if sys.platform == "win32":
        raise Refused("`atm work` needs process groups, which Windows lacks", "Use `atm tasks next` in a loop.")
    if not command or isinstance(command, str):
        raise BadUsage("no command was given as a list of words", f"Write it after --: atm work {name} -- ./worker.sh")
    program = os.path.join(caller.cwd, command[0]) if os.sep in command[0] else command[0]
    if not shutil.which(program, path=caller.environ.get("PATH", os.defpath)):
        raise Refused(
            f"cannot run {command[0]!r}: it is missing or not executable", "Install it, or give its full path."
        )


def _enrol(caller: Caller, name: str) -> Address:
    try:
        return member_named(caller, name)
    except UnknownMember:
        new = identity.find(caller, acting=True).address
    try:
        rosters.add_member(caller.afresh(), new.team, new.name)
    except Refused:
        if not caller.inbox(new).exists:  # else another command has just added it
            raise
    return member_named(caller, name)


def _take_the_name(caller: Caller, me: Address, stack: ExitStack) -> None:
    """A worker resumes whatever its name has accepted, so nobody else may be working under that name."""
    team, advice = caller.root.team(me.team), "Give each worker a name of its own."
    if sessions := presence.look(team, me.name).sessions:
        raise Refused(f"{me} is in use by a {sessions[0].info.client} session", advice)
    try:
        # Whoever looks at presence holds this for an instant.
        stack.enter_context(Lock(presence.worker_lock(team, me.name), wait=1))
    except Busy:
        raise Refused(f"a worker is already running as {me}", advice) from None


class _Worker:
    def __init__(
        self,
        caller: Caller,
        me: Address,
        command: Sequence[str],
        worktree: str | None,
        *,
        seconds: float,
        echo: Echo | None,
        retry_on: set[int],
    ):
        self.origin, self.me, self.command, self.seconds, self.echo = caller, me, command, seconds, echo
        self.team, self.worktree = caller.root.team(me.team), worktree
        self.retry_on, self.pause = retry_on, work_pause.WorkerPause(self.team, me)
        self.warnings: list[str] = []
        self.began = clock.now()

    def next_task(self, *, drain: bool) -> Task | None:
        """Accepted. None once the worker is to end."""
        while not self.origin.cancelled():
            if self.pause.is_on:
                if not self._step(lambda caller: self.pause.wait(caller, drain=drain)):
                    break
            elif self._on_hold():
                self._step(self._wait_out_hold)
            elif task := self._step(self._resume):
                return task
            elif self._must_wait():
                if not self._step(
                    lambda caller: work_folder.await_landing(caller, self.me, self.echo, drain=drain, since=self.began)
                ):
                    break
            else:
                taken = self._step(lambda caller: self._take(caller, drain), or_until=self._must_wait)
                if taken.task or (drain and not taken.more and not self._must_wait()):
                    return taken.task
        return None

    def run(self, task: Task) -> Generator[WorkEvent, None, None]:
        caller = self.origin
        if task.first.round.reviews and not self._step(lambda each: self._sees_the_change(each, task)):
            # With a worktree, it was given this while its last command waited. It will come again, laid out.
            state = RELEASED if self.worktree else states.FAILED
            yield self._event(self._step(lambda each: self._close(each, task, state, _BLIND)), task, note=_BLIND)
            return
        with self._running(task) as process:
            yield self._event("started", task)
            self._step(lambda each: self._watch(each, task), or_until=lambda: process.status is not None)
            finished = process.status is not None
        note = self._note(process, finished=finished)
        event = self._step(lambda each: self._outcome(each, task))
        if event is None and finished and (found := work_pause.why_not_now(process, task, self.retry_on)):
            why, said = found
            ends = self.pause.begin(why)
            self._step(lambda each: self.pause.put_back(each, task, why.reason))
            yield self._event("paused", task, exit_status=process.status, note=said or note, ends=ends)
            return
        self.pause.last = None
        if event is None and not finished and caller.cancelled():
            event = "stopped"
        elif event is None:
            state = states.DONE if finished and process.status == 0 else states.FAILED
            # A reviewer that was killed, or that the shell could not start, has found nothing wrong.
            if task.first.round.reviews and finished and (process.status or 0) in range(1, 126):
                state = REJECTED
            event = self._step(lambda each: self._close(each, task, state, note))
        yield self._event(event, task, exit_status=process.status, note=note)

    @contextmanager
    def _running(self, task: Task) -> Iterator[Command]:
        caller = self.origin
        environ = run.environment_of(caller, self.me) | {"ATM_HOME": caller.home, TASK_VARIABLE: task.name}
        environ |= {WORKER_VARIABLE: str(self.me), REVIEW_VARIABLE: "1" if task.first.round.reviews else ""}
        if self.worktree:
            environ, warning = environment.for_worktree(caller.cwd, self.worktree, without_repository(environ))
            self.warnings += [warning] if warning else []
            environ["PWD"] = self.worktree
        folder = self.worktree or caller.cwd
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(presence.running_command(self.team, self.me.name, task.name, _GUARD_SECONDS))
                process = stack.enter_context(
                    running(self.command, task.text, environ=environ, cwd=folder, echo=self.echo, locks=[lock])
                )
            except Busy as busy:
                raise Failed(
                    f"the command of an earlier worker under this name is still running: {busy}",
                    "End the process that has that file open, or remove the file. Then start the worker again.",
                ) from None
            except NotStarted as error:
                raise Refused(
                    f"cannot run {self.command[0]!r}: {error}",
                    "Its task is still open. Correct the command and start the worker again, "
                    "or use `atm tasks release`.",
                ) from None
            yield process

    def _step(self, action: Callable[[Caller], T], *, or_until: Callable[[], bool] = lambda: False) -> T:
        """Each step is a command of its own. A busy lock must not end the worker, or lose a finished task's result."""
        while True:
            caller = self.origin.afresh()
            caller.identity = str(self.me)
            caller.cancelled = lambda: self.origin.cancelled() or or_until()
            try:
                with caller.audited("work", quiet=True):
                    return action(caller)
            except Busy as busy:
                if self.origin.cancelled():
                    raise
                caller.warn(f"{busy}; trying again")
            finally:
                self.warnings += [each for each in caller.warnings if each not in self.warnings]

    def _on_hold(self) -> bool:
        return os.path.lexists(presence.hold_path(self.team, self.me.name))

    def _must_wait(self) -> bool:
        return self._on_hold() or bool(self.worktree and not team_rules.is_landing(self.team))

    def _wait_out_hold(self, caller: Caller) -> None:
        hold = presence.hold_path(self.team, self.me.name)
        until(caller, self.me.team, lambda: not self._on_hold(), lambda: [hold], _LISTEN_SECONDS)

    def _resume(self, caller: Caller) -> Task | None:
        claim.prepare(caller, self.me)
        for accepted in attempts.accepted_by(caller, self.me):
            if accepted.task_id and (task := attempts.round_of(caller, accepted.first)).is_open:
                ack.acknowledge_all(caller, self.me, [each for each in task.messages if each.status.owes_ack])
                return task
        return None

    def _take(self, caller: Caller, drain: bool) -> take.NextResult:
        with take.taking(caller, _LISTEN_SECONDS, drain=drain) as result:
            return result

    def _sees_the_change(self, caller: Caller, review: Task) -> bool:
        """A linter would approve whatever else is in its folder."""
        entry = entry_of(listing.as_planned(caller, review))
        return not (entry and entry.work) or entry.bench == str(self.me)

    def _watch(self, caller: Caller, task: Task) -> None:
        """Returns once the task is taken away or its time is up. A command that lets go of it itself may finish."""

        def taken_away() -> bool:
            now = attempts.round_of(caller, task.first)
            return not now.is_open and now.ending.get("by") != str(self.me)

        watched = claim.prepare(caller, self.me, new_command=False)
        until(caller, self.me.team, taken_away, lambda: watched, self.seconds)

    def _outcome(self, caller: Caller, task: Task) -> str | None:
        """How the task has left this worker, if it has."""
        now = attempts.round_of(caller, task.first)
        if now.is_open:
            return None
        about_it = caller.inbox(self.me).index.select(Query("unread_only", reply_to=task.first.message_id))
        claim.mark_shown(caller, self.me, [each for each in about_it if each.kind == "notice"])  # "stop work on it"
        if now.left_owner:
            return "moved" if now.moved_to else "released"
        return now.state

    def _close(self, caller: Caller, task: Task, state: str, note: str | None) -> str:
        if note:
            note = note.encode()[-caller.settings.limits.max_body_bytes :].decode(errors="ignore").strip() or None
        try:
            if state == RELEASED:
                verbs.release(caller, task.first.message_id, may_return=True)
                return state
            if state == REJECTED:
                with verbs.rejecting(caller, task.first.message_id, note):
                    return state
            with life_cycle.finishing(caller, task.first.message_id, state, note) as result:
                # Mail has joined the task, and the command has not seen it. The task stays accepted, so it runs again.
                return "updated" if result.error else state
        except WrongState:
            if outcome := self._outcome(caller, task):
                return outcome
            raise

    def _note(self, process: Command, *, finished: bool) -> str | None:
        said, status = process.last_words(), process.status or 0
        if not finished:
            cause = f"Ended after {self.seconds:g}s by --task-timeout."
        elif status:
            cause = f"Exit status {status}." if status > 0 else f"Killed by signal {-status}."
        else:
            return said or None
        return f"{cause} {said}".strip()

    def _event(
        self,
        event: str,
        task: Task,
        *,
        exit_status: int | None = None,
        note: str | None = None,
        ends: int | None = None,
    ) -> WorkEvent:
        warnings, self.warnings = self.warnings, []
        return WorkEvent(
            event=event,
            member=self.me,
            task=task,
            at=clock.now(),
            exit_status=exit_status,
            note=note if event in (states.DONE, states.FAILED, REJECTED, "updated", "paused") else None,
            until=ends,
            warnings=warnings,
        )
