"""The Python API. Each method is one command, with the same checks, audit event and errors."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from atm.agents.sessions import membership
from atm.agents.setup.installing import Setup, setup
from atm.board import plan as plans
from atm.board.plan import NewTask, as_list
from atm.board.plan_faults import Faults
from atm.caller import Caller
from atm.interop import adoption
from atm.interop.link import Linked, link, unlink
from atm.land.loop import land
from atm.land.setting import LandEvent
from atm.launch.down import DownResult, down
from atm.launch.landing import Typed
from atm.launch.up import UpResult, up
from atm.launch.work import WorkEvent, work
from atm.mail import conversation
from atm.mail.ack import AckResult, ack
from atm.mail.draft import Draft
from atm.mail.read import ReadResult, Selection, reading
from atm.mail.search import SearchResult, search
from atm.mail.send import SendResult
from atm.mail.status import StatusResult, status
from atm.mail.wait_result import WaitResult, WaitResults, check_request
from atm.mail.watch import WatchEvent, watch
from atm.model import states
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.text import listed
from atm.render import present
from atm.render.report import written
from atm.store import clock
from atm.tasks import life_cycle
from atm.tasks.add import AddResult, add
from atm.tasks.changing import TaskResult
from atm.tasks.diff import DiffResult, diff
from atm.tasks.edit import edit
from atm.tasks.listing import TaskList, list_tasks
from atm.tasks.remove_member import MemberRemoved, remove_member
from atm.tasks.report import WorkReport
from atm.tasks.retract import RetractResult, retract
from atm.tasks.sending import send
from atm.tasks.show import ShowResult, show
from atm.tasks.take import NextResult, taking
from atm.tasks.verbs import cancel, reassign, rejecting, release
from atm.tasks.wait import waiting, waiting_after, waiting_for_all
from atm.teams import configure, rosters
from atm.upkeep import audit_log
from atm.upkeep.backup import BackupResult, backup
from atm.upkeep.clear import ClearResult, clear
from atm.upkeep.doctor import Report, doctor
from atm.upkeep.gc import GcResult, gc
from atm.upkeep.restore import RestoreResult, restore
from atm.wiring import new_caller

if TYPE_CHECKING:
    from atm.relay.relay_init import RelayInit

Duration = str | float | timedelta
Names = str | Sequence[str]
Stop = Callable[[], bool] | None  # once it returns true, a blocked call ends as a time-out and marks nothing
Path = str | os.PathLike[str]
Files = Path | Sequence[Path] | None


def _paths(file: Files) -> list[str]:
    return [os.fspath(each) for each in ([file] if isinstance(file, str | os.PathLike) else file or ())]


class _Abandoned(Exception):
    """Carries the user's own exception past the code that would take it for one of ours."""


class Client:
    """One member's way into its mail. Threads may share it.

    Whatever is left out resolves as on the command line, from the environment and the working
    folder as they are now. Settings and rosters are read afresh by every call.
    """

    def __init__(self, identity: str | None = None, team: str | None = None, home: Path | None = None) -> None:
        self._identity, self._team = identity, team
        self._home = None if home is None else os.path.abspath(home)
        self._environ = dict(os.environ)
        self._first_hooks: dict[str, list[str]] = {}
        self._cwd = new_caller(home=self._home).cwd

    def _caller(self, stop: Stop = None) -> Caller:
        who = {"identity": self._identity, "own_team": self._team, "first_hooks": self._first_hooks}
        return new_caller(**who, home=self._home, cwd=self._cwd, environ=self._environ, cancelled=stop)

    # Mail

    def send(
        self,
        to: str | Sequence[str],
        text: str | None = None,
        *,
        file: Files = None,
        copy: bool = False,
        summary: str | None = None,
        requires_ack: bool = False,
        task_id: str | None = None,
        key: str | None = None,
        re: str | None = None,
        ttl: Duration | None = None,
        due: Duration | None = None,
        metadata: Json | None = None,
        after: Names = (),
        paths: Files = (),
        wait: str | None = None,
        timeout: Duration | None = None,
        wake: bool = True,
        require_live: bool = False,
        notify_when_idle: bool = False,
        dry_run: bool = False,
        stop: Stop = None,
    ) -> SendResult:
        """Store a message. If only some recipients were reached, the others are in `failed`."""
        draft = Draft(
            text,
            files=_paths(file),
            copy=copy,
            summary=summary,
            requires_ack=requires_ack,
            task_id=task_id,
            key=key,
            re=re,
            ttl=ttl,
            due=due,
            wake=wake,
            notify_when_idle=notify_when_idle,
            metadata=metadata,
        )
        caller = self._caller(stop)
        goal = check_request(wait, timeout, task=task_id is not None)
        names = to if isinstance(to, str) else ",".join(to) + ","
        sent = send(
            caller,
            names,
            draft,
            after=as_list(after, "after"),
            paths=as_list(paths or (), "paths"),
            dry_run=dry_run,
            require_live=require_live,
        )
        with waiting_after(caller, sent, goal, timeout) as result:
            return result

    def read(
        self,
        target: str | None = None,
        *,
        ack: bool = False,
        mode: str = "actionable",
        sender: str | None = None,
        since: str | timedelta | None = None,
        limit: int | None = None,
        oldest: bool = False,
        timeout: Duration | None = None,
        mark: bool = True,
        since_last_seen: bool = True,
        update_seen: bool = True,
        stop: Stop = None,
    ) -> ReadResult:
        """Unread and pending mail, newest first, already marked. To be safe from a crash, use `claim`."""
        chosen = Selection(
            target,
            mode=mode,
            sender=sender,
            since=since,
            limit=limit,
            oldest=oldest,
            timeout=timeout,
            mark=mark,
            ack=ack,
            since_last_seen=since_last_seen,
            update_seen=update_seen,
        )
        with reading(self._caller(stop), chosen) as result:
            return result

    @contextmanager
    def claim(
        self, *, ack: bool = False, limit: int | None = None, timeout: Duration | None = None, stop: Stop = None
    ) -> Iterator[list[Message]]:
        """Unread mail, oldest first: marked on a clean exit, and still unread after an exception or a crash."""
        chosen = Selection(mode="unread_only", limit=limit, oldest=True, timeout=timeout, ack=ack)
        try:
            with reading(self._caller(stop), chosen) as result:
                try:
                    yield result.messages[::-1]
                except Exception as error:
                    raise _Abandoned(error) from None
            return
        except _Abandoned as abandoned:
            failure = abandoned.args[0]
        raise failure

    def ack(self, id: str, reply: str | None = None) -> AckResult:
        return ack(self._caller(), id, reply)

    # Conversations

    def ask(
        self,
        to: str,
        text: str | None = None,
        *,
        options: Sequence[str] = (),
        questions: list[Json] | None = None,
        key: str | None = None,
        due: Duration | None = None,
        default: str | None = None,
        ttl: Duration | None = None,
        re: str | None = None,
        wait: bool = True,
        timeout: Duration | None = None,
        stop: Stop = None,
    ) -> SendResult:
        """Ask, and wait for `answer`. It is None after a time-out; `wait(message_id)` resumes."""
        caller = self._caller(stop)
        goal = check_request("answer" if wait else None, timeout, task=False)
        sent = conversation.ask(
            caller, to, text, options=options, questions=questions, key=key, due=due, ttl=ttl, re=re, default=default
        )
        with waiting_after(caller, sent, goal, timeout) as result:
            return result

    def reply(
        self, id: str, text: str = "", *, key: str | None = None, file: Files = None, copy: bool = False
    ) -> SendResult:
        return conversation.reply(self._caller(), id, text, key=key, files=_paths(file), copy=copy)

    def wait(
        self, id: str, until: str | None = None, *, timeout: Duration | None = None, stop: Stop = None
    ) -> WaitResult:
        """Wait for "read", "ack", "answer" or "done". Check `reached`: a time-out does not raise."""
        with waiting(self._caller(stop), id, until, timeout) as result:
            return result

    def wait_all(
        self,
        ids: Sequence[str],
        until: str | None = None,
        *,
        any: bool = False,
        timeout: Duration | None = None,
        stop: Stop = None,
    ) -> WaitResults:
        """Wait for several messages or tasks, or with `any` for the first of them."""
        with waiting_for_all(self._caller(stop), listed(ids), until, timeout, first_only=any) as result:
            return result

    def show(self, id: str, *, thread: bool = False) -> ShowResult:
        return show(self._caller(), id, thread=thread)

    def retract(self, id: str, reason: str | None = None) -> RetractResult:
        return retract(self._caller(), id, reason)

    def search(
        self,
        query: str = "",
        *,
        sender: str | None = None,
        to: str | None = None,
        since: str | timedelta | None = None,
        limit: int = 20,
    ) -> SearchResult:
        return search(self._caller(), query, sender=sender, to=to, since=since, limit=limit)

    def watch(self, *, everyone: bool = False, stop: Stop = None) -> Iterator[WatchEvent]:
        return watch(self._caller(stop), everyone=everyone)

    def status(self) -> StatusResult:
        return status(self._caller())

    # Tasks

    def tasks(
        self,
        *,
        mine: bool = False,
        sender: str | None = None,
        overdue: bool = False,
        all: bool = False,
        since: str | timedelta | None = None,
    ) -> TaskList:
        return list_tasks(self._caller(), mine=mine, sender=sender, overdue=overdue, closed=all, since=since)

    def add_task(
        self,
        id: str,
        text: str | None = None,
        *,
        for_: Names = (),
        after: Names = (),
        paths: Files = (),
        due: Duration | None = None,
        priority: int | None = None,
        review: bool | Names | None = None,
        update: bool = False,
        dry_run: bool = False,
    ) -> AddResult:
        """Put a task on the board. `review` is True, False or the reviewers' names; None leaves it to the team."""
        after, for_, paths = as_list(after, "after"), as_list(for_, "for"), as_list(paths or (), "paths")
        task = NewTask(
            id, text, after=after, for_=for_, paths=paths, due=due, priority=priority, review=plans.as_review(review)
        )
        return add(self._caller(), [task], update=update, dry_run=dry_run)

    def add_plan(
        self, plan: str | Iterable[Json], *, format: str = "toml", update: bool = False, dry_run: bool = False
    ) -> AddResult:
        """Put every task on the board, or none. `plan` is toml, json or markdown text, or a list of dicts."""
        caller, faults = self._caller(), Faults()
        if isinstance(plan, str):
            tasks = plans.parse(plan.encode(errors="surrogatepass"), plans.UNNAMED, format, caller.warn, faults)
        else:
            tasks = plans.from_entries([*plan], faults=faults)
        return add(caller, tasks, update=update, dry_run=dry_run, faults=faults)

    def edit_task(
        self,
        id: str,
        text: str | None = None,
        *,
        for_: Names | None = None,
        after: Names | None = None,
        paths: Files = None,
        due: Duration | None = None,
        priority: int | None = None,
        review: bool | Names | None = None,
    ) -> TaskResult:
        """Change what is given. A list replaces the old one, and "" removes a deadline."""
        given = {"for_": for_, "after": after, "paths": paths}
        lists = {key: as_list(value, key) for key, value in given.items() if value is not None}
        return edit(self._caller(), id, text, due=due, priority=priority, review=plans.as_review(review), **lists)

    def next_task(self, *, timeout: Duration | None = None, stop: Stop = None) -> NextResult:
        """Take and accept the first ready task. The result is false if there is none."""
        with taking(self._caller(stop), timeout) as result:
            return result

    def release(self, id: str, note: str | None = None) -> TaskResult:
        return release(self._caller(), id, note)

    def done(
        self, id: str, text: str | None = None, *, next: bool = False, file: Files = None, copy: bool = False
    ) -> TaskResult:
        return self._finish(id, states.DONE, text, next, file=file, copy=copy)

    def fail(self, id: str, text: str | None = None, *, next: bool = False) -> TaskResult:
        return self._finish(id, states.FAILED, text, next)

    def _finish(
        self, id: str, state: str, text: str | None, take_next: bool, *, file: Files = None, copy: bool = False
    ) -> TaskResult:
        with life_cycle.finishing(
            self._caller(), id, state, text, take_next=take_next, files=_paths(file), copy=copy
        ) as result:
            if result.error:  # raised in the block, so the mail stays unread: a caller may never look at an error
                result.error.add_note("\n".join(present.unseen(result.messages, clock.now())))
                result.error.recovery = "Read it with read() or claim(), and call again if it still applies."
                raise result.error
        return result

    def cancel(
        self, id: str, text: str | None = None, *, assignee: str | None = None, with_dependents: bool = False
    ) -> TaskResult:
        return cancel(self._caller(), id, text, assignee=assignee, dependents=with_dependents)

    def reject(self, id: str, text: str, *, next: bool = False) -> TaskResult:
        """Send work that was handed in, or is done, back to its author."""
        with rejecting(self._caller(), id, text, take_next=next) as result:
            return result

    def reassign(self, id: str, to: str, note: str | None = None, *, assignee: str | None = None) -> TaskResult:
        return reassign(self._caller(), id, to, note, assignee=assignee)

    def work(
        self,
        name: str,
        command: Sequence[str],
        *,
        drain: bool = False,
        task_timeout: Duration | None = None,
        retry_on: int | Sequence[int] = (),
        land: bool = False,
        stop: Stop = None,
    ) -> Iterator[WorkEvent]:
        """Run `command` for each of that member's tasks, for as long as the result is iterated."""
        caller = self._caller(stop)
        return work(caller, name, command, drain=drain, task_timeout=task_timeout, retry_on=retry_on, land=land)

    def land(
        self,
        *,
        into: str | None = None,
        check: str | None = None,
        setup: str | None = None,
        check_timeout: Duration | None = None,
        drain: bool = False,
        stop: Stop = None,
    ) -> Iterator[LandEvent]:
        """Land the team's work, for as long as the result is iterated."""
        return land(self._caller(stop), into=into, check=check, setup=setup, check_timeout=check_timeout, drain=drain)

    def diff(self, id: str, *, stat: bool = False) -> DiffResult:
        """A task's change, landed or not."""
        return diff(self._caller(), id, stat=stat)

    def report(self, *, since: str | timedelta | None = None) -> WorkReport:
        return written(self._caller(), since)

    # A started team

    def up(
        self,
        members: Names = (),
        *,
        worktrees: bool = False,
        role: str | None = None,
        fresh: bool = False,
        unattended: bool = False,
        into: str | None = None,
        check: str | None = None,
        setup: str | None = None,
        review: bool | Names | None = None,
        timeout: Duration | None = None,
        dry_run: bool = False,
        stop: Stop = None,
    ) -> UpResult:
        """Start members in tmux: each is NAME or NAME=CLIENT. The result is true if all are ready."""
        caller, words = self._caller(stop), [members] if isinstance(members, str) else members
        return up(
            caller,
            words,
            worktrees=worktrees,
            role=role,
            fresh=fresh,
            unattended=unattended,
            landing=Typed(into, check, setup, plans.as_review(review)),
            timeout=timeout,
            dry_run=dry_run,
        )

    def down(self, members: Names = (), *, clean: bool = False) -> DownResult:
        return down(self._caller(), [members] if isinstance(members, str) else members, clean=clean)

    # Teams and settings

    def init(self, team: str, members: Iterable[str] = (), *, project_file: bool = False) -> rosters.InitResult:
        """Make a team. With `project_file`, also write .atm.toml in the working folder, as `atm init` does."""
        names = [members] if isinstance(members, str) else members
        return rosters.init(self._caller(), team, names, project_file=project_file)

    def teams(self) -> rosters.TeamList:
        return rosters.list_teams(self._caller())

    def members(self) -> rosters.MemberList:
        return rosters.members(self._caller())

    def add_member(self, team: str, name: str, **details: str) -> rosters.MemberAdded:
        """`details` may hold agent_type, model, cwd, pane_id and machine."""
        return rosters.add_member(self._caller(), team, name, **details)

    def remove_member(self, team: str, name: str) -> MemberRemoved:
        return remove_member(self._caller(), team, name)

    def import_team(self, team: str) -> adoption.Imported:
        return adoption.import_team(self._caller(), team)

    def link(self, team: str, claude_team: str | None = None, *, remove: bool = False) -> Linked:
        return unlink(self._caller(), team) if remove else link(self._caller(), team, claude_team)

    def whoami(self) -> configure.WhoAmI:
        return configure.whoami(self._caller())

    def config(self) -> configure.Config:
        return configure.config(self._caller())

    def aliases(self) -> configure.Aliases:
        return configure.aliases(self._caller())

    def set_alias(self, name: str, target: str) -> configure.Aliases:
        return configure.set_alias(self._caller(), name, target)

    def remove_alias(self, name: str) -> configure.Aliases:
        return configure.remove_alias(self._caller(), name)

    def trust(self) -> configure.Trusted:
        return configure.trust(self._caller())

    # Agents and machines

    def setup(self, client: str, *, user: bool = False, remove: bool = False, dry_run: bool = False) -> Setup:
        return setup(self._caller(), client, user=user, remove=remove, dry_run=dry_run)

    def join(self, name: str) -> membership.Joined:
        return membership.join(self._caller(), name)

    def hold(self, on: bool) -> membership.Hold:
        return membership.hold(self._caller(), on)

    def relay_init(self, machines: Iterable[str], *, teams: Iterable[str] = (), **options: str) -> RelayInit:
        """Write a NATS server's configuration. `options` may hold folder, listen, url, cert, key and ca."""
        from atm.relay.relay_init import init  # it loads pydantic

        return init(self._caller(), machines, teams=teams, **options)

    # Upkeep

    def clear(
        self,
        target: str | None = None,
        *,
        older_than: Duration | None = None,
        idle_only: bool = False,
        dry_run: bool = False,
    ) -> ClearResult:
        return clear(self._caller(), target, older_than=older_than, idle_only=idle_only, dry_run=dry_run)

    def gc(self, *, older_than: Duration | None = None, dry_run: bool = False) -> GcResult:
        return gc(self._caller(), older_than=older_than, dry_run=dry_run)

    def backup(self, team: str) -> BackupResult:
        return backup(self._caller(), team)

    def restore(self, team: str, source: Path | None = None, *, dry_run: bool = False) -> RestoreResult:
        return restore(self._caller(), team, source=None if source is None else os.fspath(source), dry_run=dry_run)

    def doctor(self, *, fix: bool = False) -> Report:
        return doctor(self._caller(), fix=fix)

    def log(
        self,
        *,
        levels: Sequence[str] = (),
        matches: Sequence[str] = (),
        since: str | timedelta | None = None,
        limit: int = 50,
    ) -> audit_log.EventList:
        """The newest audit events. `matches` holds KEY=VALUE."""
        return audit_log.snapshot(self._caller(), levels=levels, matches=matches, since=since, limit=limit)

    def tail(self, *, levels: Sequence[str] = (), matches: Sequence[str] = (), stop: Stop = None) -> Iterator[Json]:
        """Audit events as they happen, until `stop()` is true."""
        return audit_log.tail(self._caller(), levels=levels, matches=matches, stop=stop)
