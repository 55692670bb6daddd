"""The team's members as the board sees them: who there is, who is free, and whose work lands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from atm.board import steps
from atm.caller import Caller
from atm.mail import attempts
from atm.model import states
from atm.model.address import HUMAN, Address, parse_address
from atm.model.entry import Entry, Pool, is_among
from atm.model.presence import ANY_MAIL, BLOCKED, Presence
from atm.store import clock, roster, team_rules
from atm.store.board import Board

ANY_TASK = "task"  # what a member in `tasks next` is listening for
NO_OWNER, NO_REVIEWER, NO_WRITER = "no member may take it", "no member may review it", "only its reviewer is running"


class Members:
    """As they are at one moment."""

    def __init__(self, caller: Caller, board: Board) -> None:
        self._caller, self.board, self._team = caller, board, board.team
        self._presence: dict[Address, Presence] = {}
        self.person = board.team.address(HUMAN)

    @cached_property
    def here(self) -> list[Address]:
        """Those on this machine."""
        listed = roster.load(self._team)
        if listed is None:
            return [*map(self._team.address, self._team.inbox_names())]
        machines = ("", self._caller.machine)
        return [self._team.address(each.name) for each in listed.members.values() if each.machine.lower() in machines]

    @cached_property
    def rules(self) -> team_rules.Rules:
        return team_rules.load(self._team)

    def lands(self, member: Address) -> bool:
        return self.rules.lands(member, self._team)

    def presence(self, member: Address) -> Presence:
        if member not in self._presence:
            self._presence[member] = self._caller.extensions.presence(member)
        return self._presence[member]

    def can_fill(self, pool: Pool) -> bool:
        """Whether anyone could take a task of this pool, free or not."""
        if pool.only and ((named := parse_address(pool.only)).machine or named.team != self._team.name):
            return True
        return any(map(pool.admits, self.here)) or (is_among(self.person, pool.names) and pool.admits(self.person))

    def empty_pools(self) -> list[Pool]:
        """Those of the ready tasks that no member may take."""
        return [pool for pool in self.board.ready_pools() if not self.can_fill(pool)]

    def is_there(self, member: Address) -> bool:
        """Whether it will get to a task that is kept for it, with nobody's help."""
        there = self.presence(member)
        is_stopped = there.held or there.state == BLOCKED
        return member in self.here and bool(there.running or there.waiting_for) and not is_stopped

    def only_reviewer(self, entry: Entry) -> Address | None:
        """The one member that could review the task, there or not. It should write none of it."""
        wanted = self.rules.review if entry.review is None else entry.review
        writing = entry.bench if entry.state == states.HELD and not entry.reviewing else ""
        pool = Pool([] if isinstance(wanted, bool) else wanted, [*entry.authors, writing])
        able = {each for each in (*self.here, self.person) if pool.admits(each)} if wanted else set()
        return able.pop() if len(able) == 1 else None

    def trouble_of(self, entry: Entry) -> str | None:
        """Why a task that is ready will get no owner without the person."""
        if not self.can_fill(entry.pool):
            return NO_REVIEWER if entry.reviewing else NO_OWNER
        if not entry.reviewing and (reviewer := self.only_reviewer(entry)):
            takers = list(filter(entry.pool.admits, self.here))
            return NO_WRITER if len(takers) > 1 and list(filter(self.is_there, takers)) == [reviewer] else None
        return None

    def leaves_a_reviewer(self, entry: Entry, writers: Sequence[str]) -> bool:
        """Whether someone who is there could still review the task, if these members write some of it too."""
        if not (wanted := steps.reviewers_of(self.board, entry)):
            return True
        pool = Pool([] if wanted is True else wanted, entry.authors)
        if not any(pool.admits(parse_address(each)) for each in writers):  # they could not have reviewed it anyway
            return True
        pool = pool._replace(barred=[*entry.authors, *writers])
        return any(map(pool.admits, [self.person, *filter(self.is_there, self.here)]))

    def is_free(self, member: Address, *, to_review: bool = False) -> bool:
        """A member that waits for some task to end is free to review, since it may be waiting for that review."""
        there = self.presence(member)
        waiting = ANY_MAIL in there.waiting_for or ANY_TASK in there.waiting_for or (to_review and there.waiting_for)
        return bool(waiting or there.wakeable) and not there.held and not attempts.owes_a_task(self._caller, member)

    def waits_within_a_task(self, member: Address) -> bool:
        """It may be waiting for the very work that only it can review."""
        there = self.presence(member)
        owed = attempts.owed_by(self._caller, member, limit=50) if there.waiting_for and not there.held else []
        return {task.state for task in owed if task.task_id} == {states.ACCEPTED}

    def may_take_now(self, taker: Address) -> bool:
        """Someone else may have served it while it waited for the lock."""
        return taker in self.here and not attempts.not_yet_accepted(self._caller, taker, clock.now())
