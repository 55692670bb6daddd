"""Taking the next task: it is shown first, and only then accepted."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from atm.board import steps, update, views
from atm.board.members import ANY_TASK, Members
from atm.caller import Caller
from atm.mail import ack, attempts
from atm.mail import claim as claims
from atm.model import states
from atm.model.address import Address
from atm.model.entry import Entry, Pool
from atm.model.errors import Busy
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.model.task import Task
from atm.model.times import Duration, parse_duration
from atm.store import clock, team_rules
from atm.store.board import LOCK_SECONDS
from atm.tasks import deadlines, listing
from atm.teams import identity

_WORKTREE_SECONDS = 90  # for `atm land` to collect or lay out, set-up included. Clients end a command at two minutes


class NextResult(Result):
    action: str = "next"
    team: str
    task: Task | None
    more: bool  # with no task: the board holds some that this member may get later

    def __bool__(self) -> bool:
        return self.task is not None

    def _json(self) -> Json:
        return {"task": self.task and self.task.whole_json(self.team, clock.now())}


@contextmanager
def taking(caller: Caller, timeout: Duration | None = None, *, drain: bool = False) -> Iterator[NextResult]:
    """The task is accepted only if the block ends cleanly. With `drain`, a wait ends once nothing more can come."""
    with caller.audited("tasks next") as event:
        seconds = None if timeout is None else parse_duration(timeout, "--timeout")
        me = identity.me(caller)
        event.update(team=me.team, agent=me.name)
        claims.prepare(caller, me, run_due=False)
        deadlines.sweep(caller, me.team, [me])
        with next_task(caller, me, seconds, drain=drain) as task:
            event.update(task_id=task and task.task_id)
            more = task is None and more_to_come(caller, me)
            yield NextResult(team=me.team, task=task, more=more, warnings=caller.warnings)


@contextmanager
def next_task(
    caller: Caller, me: Address, seconds: float | None = None, *, drain: bool = False, again: bool = False
) -> Iterator[Task | None]:
    """With `again` the command is a retry, which gets the task that the first try took."""
    taken = [task for task in attempts.accepted_by(caller, me) if task.task_id] if again else []
    if taken:
        yield listing.as_planned(caller, attempts.round_of(caller, taken[-1].first))
        return
    deadline = None if seconds is None else time.monotonic() + seconds
    while _await_task(caller, me, deadline, drain):
        # Under the claim, so that two processes of one member never get the same task.
        with claims.claim(caller, me):
            if attempt := attempts.not_yet_accepted(caller, me, clock.now()):
                task = listing.as_planned(caller, attempt)
                task.state = task.state if task.state == states.IN_REVIEW else states.ACCEPTED
                yield task
                shown = [each for each in task.messages if each.message_id not in caller.shown_in_part]
                ack.acknowledge_all(caller, me, shown)
                return
    yield None


def await_collection(caller: Caller, me: Address) -> None:
    """So that what the member does next is no part of the task that it has closed."""
    from atm.mail.waiting import until

    def collected() -> bool:
        return not any(entry.state != states.HELD for entry in _awaiting_land(caller, me))

    if not collected():
        until(caller, me.team, collected, lambda: _landing_files(caller, me), _WORKTREE_SECONDS)


def more_to_come(caller: Caller, me: Address) -> bool:
    """Whether the board may yet have something for `me`: new work, a review, or work that is sent back."""
    if not os.path.lexists(caller.root.team(me.team).board_active) or not (board := views.board_of(caller, me.team)):
        return False
    members = Members(caller, board)

    def may_review(review: bool | list[str] | None) -> bool:
        wanted = members.rules.review if review is None else review
        return bool(wanted) and Pool([] if isinstance(wanted, bool) else wanted).admits(me)

    if any(pool.admits(me) or may_review(review) for pool, review in board.hopeful(members.empty_pools())):
        return True
    for entry in board.begun():
        stuck = entry.state == states.QUEUED and not members.can_fill(entry.pool)
        may_come_back = entry.bench or entry.work or steps.needs_review(board, entry)
        takers = Entry(**vars(entry) | {"reviewing": False, "only_to": ""}).pool
        if may_come_back and not stuck and (takers.admits(me) or str(me) in entry.authors or may_review(entry.review)):
            return True
    return False


def _await_task(caller: Caller, me: Address, deadline: float | None, drain: bool) -> bool:
    found = False

    def left() -> float:
        return 0 if deadline is None else deadline - time.monotonic()

    def ask() -> bool:
        """Have the board give `me` a task, unless one is already waiting to be accepted."""
        if not attempts.not_yet_accepted(caller, me, clock.now()):
            try:
                wait = LOCK_SECONDS if deadline is None else min(max(left(), 1), LOCK_SECONDS)
                update.advance(caller, me.team, taker=me, wait=wait)
            except Busy as busy:
                if deadline is None:
                    raise
                caller.warn(str(busy))
        return attempts.not_yet_accepted(caller, me, clock.now()) is not None

    def over() -> bool:
        nonlocal found
        caller.extensions.before_read(me)
        # In this order, so that a hand-over that is under way is not missed.
        last_look = not _awaiting_land(caller, me) and (left() <= 0 or (drain and not more_to_come(caller, me)))
        found = ask()
        return found or (last_look and not _awaiting_land(caller, me))

    if not over():
        import portalocker  # noqa: F401  # while there is time: it will wake as someone else holds the board's lock

        from atm.mail.waiting import until

        watched = [caller.inbox(me).path, *_landing_files(caller, me)]
        with caller.extensions.listening(me, ANY_TASK):
            if not until(caller, me.team, over, lambda: watched, left()) and _awaiting_land(caller, me):
                until(caller, me.team, over, lambda: watched, _WORKTREE_SECONDS if deadline is None else 0)
        # The board may have chosen this member just as it stopped listening.
        found = found or (not caller.cancelled() and attempts.not_yet_accepted(caller, me, clock.now()) is not None)
    return found and not caller.cancelled()


def _awaiting_land(caller: Caller, me: Address) -> list[Entry]:
    """The task that `atm land` is about to collect from this member's worktree, or to lay out there."""
    team = caller.root.team(me.team)
    if not (team.has_rules and team_rules.is_landing(team) and (board := views.board_of(caller, me.team))):
        return []
    mine = [entry for entry in board.on_benches() if entry.bench == str(me)]
    return [entry for entry in mine if entry.state != states.HELD or not attempts.owes_a_task(caller, me)]


def _landing_files(caller: Caller, me: Address) -> list[str]:
    team = caller.root.team(me.team)
    return [team.board, team_rules.landing_lock(team)]
