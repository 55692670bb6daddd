"""What the board tells the lead: that work cannot go on, or that it is all done."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from atm.caller import Caller
from atm.mail import post
from atm.model import states
from atm.model.address import LEAD, Address, parse_address
from atm.model.ids import derived_id
from atm.model.light_typing import NamedTuple
from atm.model.text import plural, shell_word
from atm.store.board import Board
from atm.tasks import alerts, on_board
from atm.tasks.on_board import Pool

_MOST_NAMES = 5


class _Alert(NamedTuple):
    kind: str
    occurrence: str
    text: str
    to: list[Address]
    task_id: str | None = None


def store_due(caller: Caller, board: Board, has_member: Callable[[Pool], bool]) -> list[post.Stored]:
    """Every alert follows from the board as it stands, so whoever comes after a crash finds the same ones."""
    stored = []
    stopped = (*_failed_prerequisites(board, has_member), *_without_a_member(board, has_member))
    for alert in (*stopped, *_all_done(board)):
        alert_id = derived_id(alert.kind, board.team.name, alert.occurrence)
        if not board.was_alerted(alert_id):
            stored += alerts.store(caller, alert.kind, alert_id, alert.text, alert.to, task_id=alert.task_id)
            board.note_alerted(alert_id)
    return stored


def _failed_prerequisites(board: Board, has_member: Callable[[Pool], bool]) -> Iterator[_Alert]:
    for row in board.blocking():
        name, waiting = shell_word(row.task_id), board.waiting_for(row.task_id, _MOST_NAMES)
        others = f" and {row.waiters - len(waiting)} more" if row.waiters > len(waiting) else ""
        what = {states.FAILED: "failed", states.EXPIRED: "expired"}.get(row.state, f"is {row.state}")
        if row.state == states.FAILED:
            again = on_board.command_to_retry(board, row, has_member)
        else:
            again = on_board.command_to_add(board, row)
        text = (
            f"Task {name} {what}, so {', '.join(map(shell_word, waiting))}{others} cannot start. "
            f"To try again: {again}. To give up: atm tasks cancel {shell_word(waiting[0])}"
        )
        to = [*map(parse_address, board.assigners_waiting_for(row.task_id)), board.team.address(LEAD)]
        yield _Alert("prerequisite_failed", f"{row.task_id} {row.changed_at}", text, to, row.task_id)


def _without_a_member(board: Board, has_member: Callable[[Pool], bool]) -> Iterator[_Alert]:
    for pool in board.ready_pools():
        if not has_member(on_board.pool(pool)):
            row = board.ready([pool], -1)[0]
            record, name = board.record(row), shell_word(row.task_id)
            text = (
                f"Task {name} is ready, but no member of {board.team.name} may take it. "
                f"Add a member, or run: atm tasks reassign {name} NAME"
            )
            to = [Address(record["from"], record["source_team"]), board.team.address(LEAD)]
            yield _Alert("prerequisite_failed", f"nobody {row.message_id} {pool}", text, to, row.task_id)


def _all_done(board: Board) -> Iterator[_Alert]:
    for assigner, done, unsuccessful, occurrence in board.finished_assigners():
        others = f", after {unsuccessful} failed or cancelled" if unsuccessful else ""
        text = f"Your tasks on the board are finished: {plural(done, 'task')} done{others}. See `atm report`."
        yield _Alert("board_done", occurrence, text, [parse_address(assigner)])
