"""A whole team at once, again and again, for a live screen. Only inboxes that changed are read again."""

from __future__ import annotations

from atm.board import views
from atm.caller import Caller
from atm.mail import lookup
from atm.mail.status import StatusResult, status
from atm.model.address import Address
from atm.model.errors import AtmError
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.model.task import Task
from atm.store import files, progress
from atm.store.index import Query
from atm.store.log import Cursor
from atm.tasks.listing import tasks_in, with_the_board

LATEST = 100


class BoardView(NamedTuple):
    tasks: list[Task] = []  # the first few with no owner
    unowned: int = 0
    done: int = 0
    total: int = 0  # put on the board since its assigners last had nothing open, less those that ended without success


class Overview(NamedTuple):
    status: StatusResult
    tasks: list[Task]  # overdue ones first, then the oldest
    traffic: list[list[Message]]  # the copies of each of the latest messages, newest first
    latest: dict[Address, list[Message]]  # of each inbox, newest first
    board: BoardView


class _Seen(NamedTuple):
    cursor: Cursor
    latest: list[tuple[int, Message]]  # with when each was sent
    tasks: list[Task]


class _UnloggedCaller(Caller):
    def failed(self, command: str, error: AtmError, fields: Json | None = None) -> AtmError:
        return error  # a fault that lasts would be logged by every refresh


class Observer:
    """Marks nothing and logs nothing of its own. For one thread at a time."""

    def __init__(self, caller: Caller, team: str) -> None:
        self._wiring, self._team = caller.wiring, team
        self._seen: dict[Address, _Seen] = {}
        self._stamp: list[int] | None = None
        self._tasks: tuple[list[Task], BoardView] = ([], BoardView())

    def look(self) -> Overview:
        caller = _UnloggedCaller(self._wiring, team=self._team)
        with caller.audited("top", quiet=True):
            seen, places = {}, lookup.inboxes(caller, self._team)
            with progress.Meter("reading the mail", len(places)) as meter:
                for done, place in enumerate(places, 1):
                    with caller.best_effort(f"the inbox of {place} could not be read"):
                        seen[place] = self._inbox(caller, place)
                    if not self._seen:
                        meter.reach(done)
            members, stamp = status(caller), files.stamp(caller.root.team(self._team).board)
            if stamp != self._stamp or any(self._seen.get(place) is not each for place, each in seen.items()):
                owed = [task for each in seen.values() for task in each.tasks]
                self._tasks = owed, BoardView()
                with caller.best_effort("the board could not be read"):
                    self._tasks, self._stamp = self._with_the_board(caller, owed), stamp
        self._seen, (tasks, board) = seen, self._tasks
        tasks = sorted(tasks, key=lambda task: (not task.overdue(members.now), task.first.sent_at))
        copies: dict[str, list[Message]] = {}
        for _, message in sorted((pair for each in seen.values() for pair in each.latest), key=lambda pair: -pair[0]):
            if len(copies) < LATEST or message.message_id in copies:
                copies.setdefault(message.message_id, []).append(message)
        latest = {place: [message for _, message in each.latest] for place, each in seen.items()}
        return Overview(members, tasks, list(copies.values()), latest, board)

    def _with_the_board(self, caller: Caller, owed: list[Task]) -> tuple[list[Task], BoardView]:
        if (board := views.board_of(caller, self._team)) is None:
            return owed, BoardView()
        tasks, done = with_the_board(caller, self._team, owed, most=LATEST), board.done_count()
        unowned = [task for task in tasks if not task.assignee]
        view = BoardView(unowned, board.queued_count(), done=done, total=done + board.open_count())
        return [task for task in tasks if task.assignee], view

    def _inbox(self, caller: Caller, place: Address) -> _Seen:
        inbox, ours = caller.inbox(place), lookup.concerns(self._team)
        cursor = inbox.tally().cursor
        if place in self._seen and self._seen[place].cursor == cursor:
            return self._seen[place]
        latest = filter(ours, inbox.index.select(Query("all"), newest_first=True, limit=LATEST))
        tasks = [task for task in tasks_in(caller, place) if ours(task.first)]
        return _Seen(cursor, [(message.sent_at, message) for message in latest], tasks)
