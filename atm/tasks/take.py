"""Taking the next task: it is shown first, and only then accepted."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from atm.caller import Caller
from atm.mail import ack
from atm.mail import claim as claims
from atm.model import states
from atm.model.address import Address
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.model.times import Duration, parse_duration
from atm.store import clock
from atm.tasks import board, deadlines, listing, on_board
from atm.tasks.task import Task
from atm.teams import identity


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
        seconds = 0 if timeout is None else parse_duration(timeout, "--timeout")
        me = identity.me(caller)
        event.update(team=me.team, agent=me.name)
        claims.prepare(caller, me, run_due=False)
        deadlines.sweep(caller, me.team, [me])
        with next_task(caller, me, seconds, drain=drain) as task:
            event.update(task_id=task and task.task_id)
            more = task is None and _more_to_come(caller, me)
            yield NextResult(team=me.team, task=task, more=more, warnings=caller.warnings)


@contextmanager
def next_task(caller: Caller, me: Address, seconds: float = 0, *, drain: bool = False) -> Iterator[Task | None]:
    deadline = time.monotonic() + seconds
    while _await_task(caller, me, deadline - time.monotonic(), drain):
        # Under the claim, so that two processes of one member never get the same task.
        with claims.claim(caller, me):
            if task := board.not_yet_accepted(caller, me):
                listing.describe(caller, me.team, [task], notes=False)
                task.state = states.ACCEPTED
                yield task
                ack.acknowledge_all(
                    caller, me, [each for each in task.messages if each.message_id not in caller.shown_in_part]
                )
                return
    yield None


def ask_for_task(caller: Caller, me: Address) -> bool:
    """Have the board give `me` a task, unless one is already waiting to be accepted. Says whether one is now."""
    if board.not_yet_accepted(caller, me):
        return True
    board.advance(caller, me.team, taker=me)
    return board.not_yet_accepted(caller, me) is not None


def _await_task(caller: Caller, me: Address, seconds: float, drain: bool) -> bool:
    found = False

    def over() -> bool:
        nonlocal found
        caller.extensions.before_read(me)
        found = ask_for_task(caller, me)
        if found or not drain or _more_to_come(caller, me):
            return found
        board.advance(caller, me.team)  # waits for a hand-over that is under way
        found = board.not_yet_accepted(caller, me) is not None
        return True

    if not over() and seconds > 0:
        import portalocker  # noqa: F401  # while there is time: it will wake as someone else holds the board's lock

        from atm.mail.waiting import until

        watched = [caller.inbox(me).path, caller.root.team(me.team).board]
        with caller.extensions.listening(me, board.ANY_TASK):
            until(caller, me.team, over, lambda: watched, seconds)
        # The board may have chosen this member just as it stopped listening.
        found = found or (not caller.cancelled() and ask_for_task(caller, me))
    return found and not caller.cancelled()


def _more_to_come(caller: Caller, me: Address) -> bool:
    if not os.path.lexists(caller.root.team(me.team).board_active):
        return False
    if (its := on_board.board_of(caller, me.team)) is None:
        return False
    pools = its.hopeful_pools(board.Step(caller, its).empty_pools())
    return any(on_board.pool(text).admits(me) for text in pools)
