"""Moving the board on: learn how attempts ended, hand over what is ready, and alert.

An attempt ends in its owner's inbox. The board names that message, looks at no other, and records what follows. Each
step can be done again, so whoever touches the board next finishes what a crash left half done.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from atm.board import board_alerts, hand_over, steps, views
from atm.board.members import Members
from atm.caller import Caller
from atm.mail import attempts, post
from atm.model import records, states
from atm.model.address import Address, parse_address
from atm.model.entry import Entry
from atm.model.records import Record
from atm.model.states import HELD
from atm.model.task import Task
from atm.store import clock, files
from atm.store.board import LOCK_SECONDS, Board
from atm.store.index import Query
from atm.store.lock import is_held


def advance(
    caller: Caller, team: str, *, taker: Address | None = None, in_passing: bool = False, wait: float = LOCK_SECONDS
) -> None:
    """`taker` asks for a task and is served first."""
    if os.path.lexists(caller.root.team(team).board_active):
        with updating(caller, team, taker=taker, in_passing=in_passing, wait=wait):
            pass


def advance_in_passing(caller: Caller, team: str) -> None:
    """For any command, hook or waiter that comes by. If someone else is at it, that will do."""
    with caller.best_effort("the board was not updated"):
        path = caller.root.team(team).board
        if os.access(path, os.W_OK) and not is_held(f"{path}.lock"):  # a read-only sandbox only looks
            advance(caller, team, in_passing=True)


@contextmanager
def updating(
    caller: Caller, team: str, *, taker: Address | None = None, in_passing: bool = False, wait: float = LOCK_SECONDS
) -> Iterator[BoardUpdate]:
    """The board, up to date and locked. Afterwards whatever has become ready is handed over."""
    update = BoardUpdate(caller, views.open_board(caller, team))
    board = update.board
    try:
        with board.lock(wait):
            update.catch_up()
            yield update
            with caller.best_effort("ready tasks were not handed over yet"):
                members = Members(caller, board)
                update.stored += hand_over.all_ready(caller, board, members, taker)
                update.stored += board_alerts.store_due(caller, board, members)
                board.rest_if_finished()
    finally:
        for each in update.stored:
            post.announce(caller, *each, in_passing=in_passing)


def following(task_id: str, tasks: Sequence[Task], **facts: object) -> Record:
    """The record that has the board follow attempts which it did not hand over itself."""
    owners = {str(task.first.to): task.first.message_id for task in tasks}
    return records.board("board_held", task_id, clock.now(), owners=owners, outside=True, **facts)


class BoardUpdate:
    """One hold of the board's lock."""

    def __init__(self, caller: Caller, board: Board) -> None:
        self.caller, self.board = caller, board
        self.stored: list[post.Stored] = []  # to be announced once the lock is free
        self._undelivered: set[str] = set()  # inboxes to try again, though they may not change

    def record(self, new: Sequence[Record], *, all_or_none: bool = False) -> None:
        """Alerts about a step go first, so that a crash cannot lose one."""
        self.stored += board_alerts.store_about(self.caller, self.board, new)
        self.board.append(new, all_or_none=all_or_none)

    def catch_up(self) -> None:
        """Look in each inbox that has an attempt and has changed since the last look."""
        caller, named, before = self.caller, self.board.attempts(), self.board.checked()
        stamps, ended = {}, []
        for name in dict.fromkeys(inbox for _, inbox, _ in named):
            with caller.best_effort(f"the board could not look at the tasks of {name}"):
                inbox = caller.inbox(parse_address(name))
                if (now := str(files.stamp(inbox.path))) != before.get(name):
                    still_open = inbox.index.ids(Query("open_tasks"))
                    ended += [key for key, owner, message_id in named if owner == name and message_id not in still_open]
                    stamps[name] = now
        self.follow(ended)
        self.board.note_checked({name: stamp for name, stamp in stamps.items() if name not in self._undelivered})

    def follow(self, task_ids: Iterable[str]) -> None:
        """Record what has become of the attempts at these tasks."""
        while held := [entry for entry in self.board.entries(task_ids).values() if entry.state == HELD]:
            news = [record for entry in held for record in self._news(entry)]
            self.record(news)
            task_ids = [record["task_id"] for record in news if record["type"] == "board_held"]

    def _news(self, entry: Entry) -> list[Record]:
        caller, found, owners = self.caller, [], {}
        for name, message_id in entry.owners.items():
            owner = parse_address(name)
            attempt = attempts.named(caller, entry.task_id, owner, message_id)
            if attempt is None and message_id == entry.message_id and not _was_stored(caller, owner, message_id):
                if entry.laid_out or not entry.bench:  # a hand-over that a crash cut short
                    self.stored += (stored := hand_over.deliver(caller, self.board, [entry]))
                    self._undelivered |= set() if stored else {name}
                return []
            if attempt and "moved_to" in attempt.ending:
                owner, copy_id = views.moved_to(attempt)
                message_id = copy_id if _was_stored(caller, owner, copy_id) else message_id
                name = str(owner) if message_id == copy_id else name
            owners[name] = message_id
            found += [attempt] if attempt else []
        if owners != entry.owners:
            return [steps.step("held", entry, owners=owners)]
        if any(attempt.is_open for attempt in found):
            return []
        if not found:  # its mail is lost, or an earlier version's `gc` has deleted it
            return [steps.step("closed", entry, state=states.CANCELLED)]
        ours = [each for each in found if each.assigner.team == self.board.team.name and not each.assigner.machine]
        back = next((each for each in ours if each.ending.get("released") is True), None)
        if back and not entry.planned:
            self.record(steps.spec_of(caller, self.board, back), all_or_none=True)
            entry = self.board.entry(entry.task_id) or entry
        return [steps.after_attempts(caller, self.board, entry, found)]


def _was_stored(caller: Caller, owner: Address, message_id: str) -> bool:
    return caller.inbox(owner).holds({"message_id": message_id})
