"""The board for a live screen: its first tasks, and how far the work has come."""

from __future__ import annotations

from atm.caller import Caller
from atm.model.light_typing import NamedTuple
from atm.store.changes import Changes
from atm.tasks import on_board
from atm.tasks.task import Task

_MOST_TASKS = 100


class BoardView(NamedTuple):
    tasks: list[Task] = []  # the first few with no owner
    unowned: int = 0
    done: int = 0
    total: int = 0  # put on the board since its assigners last had nothing open, less those that ended without success


class BoardObserver:
    """Reads the board again only when it has changed."""

    def __init__(self, team: str) -> None:
        self._team, self._view = team, BoardView()
        self._changes: Changes | None = None

    def look(self, caller: Caller) -> BoardView:
        if self._changes is None or self._changes.wait(0):
            self._changes, changes = None, Changes([caller.root.team(self._team).board])
            self._view = _view(caller, self._team)
            self._changes = changes  # only now, so that a look that fails is tried again
        return self._view


def _view(caller: Caller, team: str) -> BoardView:
    if (board := on_board.board_of(caller, team)) is None:
        return BoardView()
    queued, done = board.queued(), board.done_count()
    tasks = list(on_board.tasks(board, queued[:_MOST_TASKS], brief=True))
    return BoardView(tasks, unowned=len(queued), done=done, total=done + board.open_count())
