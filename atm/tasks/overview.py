"""A whole team at once, again and again, for a live screen. Only inboxes that changed are read again."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import lookup
from atm.mail.status import StatusResult, status
from atm.model.address import Address
from atm.model.errors import AtmError
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.store import progress
from atm.store.index import Query
from atm.store.log import Cursor
from atm.tasks.board_view import BoardObserver, BoardView
from atm.tasks.listing import tasks_in
from atm.tasks.task import Task

LATEST = 100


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
        self._board = BoardObserver(team)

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
            members, board = status(caller), BoardView()
            with caller.best_effort("the board could not be read"):
                board = self._board.look(caller)
        self._seen = seen
        tasks = [task for each in seen.values() for task in each.tasks]
        tasks.sort(key=lambda task: (not task.overdue(members.now), task.first.sent_at))
        copies: dict[str, list[Message]] = {}
        for _, message in sorted((pair for each in seen.values() for pair in each.latest), key=lambda pair: -pair[0]):
            if len(copies) < LATEST or message.message_id in copies:
                copies.setdefault(message.message_id, []).append(message)
        latest = {place: [message for _, message in each.latest] for place, each in seen.items()}
        return Overview(members, tasks, list(copies.values()), latest, board)

    def _inbox(self, caller: Caller, place: Address) -> _Seen:
        inbox, ours = caller.inbox(place), lookup.concerns(self._team)
        cursor = inbox.tally().cursor
        if place in self._seen and self._seen[place].cursor == cursor:
            return self._seen[place]
        latest = filter(ours, inbox.index.select(Query("all"), newest_first=True, limit=LATEST))
        tasks = [task for task in tasks_in(caller, place) if ours(task.first)]
        return _Seen(cursor, [(message.sent_at, message) for message in latest], tasks)
