"""What the board tells people: that work cannot go on and what to do about it, or that it is all done."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from atm.board.members import Members
from atm.caller import Caller
from atm.mail import alerts, post
from atm.model import states
from atm.model.address import HUMAN, LEAD, Address, parse_address
from atm.model.entry import Entry, Pool, is_among
from atm.model.ids import derived_id
from atm.model.light_typing import NamedTuple
from atm.model.records import Record
from atm.model.text import plural, shell_word, shortened
from atm.store import files, team_rules
from atm.store.board import Board
from atm.store.lock import is_held

_MOST_NAMES = 5


class _Alert(NamedTuple):
    kind: str
    occurrence: str
    text: Callable[[], str]  # only an alert that is new pays for its words
    to: list[Address]
    task_id: str | None = None


def store_due(caller: Caller, board: Board, members: Members) -> list[post.Stored]:
    """Every alert follows from the board as it stands, so whoever comes after a crash finds the same ones."""
    stored, lead = [], board.team.address(LEAD)
    due = [*_failed_prerequisites(board, members), *_without_a_member(board, members)]
    due += [
        _Alert("board_done", occurrence, partial(_all_done, board, members, assigner), [parse_address(assigner)])
        for assigner, occurrence in board.finished_assigners()
    ]
    if members.rules.landers and (waiting := _waiting_to_land(board)) and not _lands_or_will(board):
        text = f"`atm land` is not running, so task {shell_word(waiting.task_id)} cannot go on until human starts it."
        due.append(_Alert("landing_stopped", _last_landing(board), lambda: text, [lead._replace(name=HUMAN), lead]))
    for alert in due:
        alert_id = derived_id(alert.kind, board.team.name, alert.occurrence)
        if not board.was_alerted(told := f"{alert_id} {' '.join(map(str, alert.to))}"):
            stored += alerts.store(caller, alert.kind, alert_id, alert.text(), alert.to, task_id=alert.task_id)
            board.note_alerted(told)
    return stored


def store_about(caller: Caller, board: Board, new: Sequence[Record]) -> list[post.Stored]:
    """Nobody closed a task that was sent back too often, so no owner's note tells its assigner."""
    stored = []
    for record in new:
        if record.get("state") == states.FAILED and "strikes" in record and (entry := board.entry(record["task_id"])):
            name = shell_word(entry.task_id)
            kept = f" Its work is kept: atm tasks diff {name}." if record.get("work", entry.work) else ""
            again = command_to_retry(board, entry.after_record(record), Members(caller, board))
            text = f"Task {name} failed.{kept} To try again: {again}\n{shortened(record['note'], 1500)}"
            to = [parse_address(entry.assigner), board.team.address(LEAD)]
            stored += alerts.store(
                caller, "task_failed", derived_id("failed", entry.message_id), text, to, task_id=name
            )
    return stored


def command_to_retry(board: Board, entry: Entry, members: Members) -> str:
    """What starts a task again that ended without success, with the same place in the plan."""
    name, here = shell_word(entry.task_id), f"@{board.team.name}"
    if entry.state == states.FAILED and not entry.collected:
        # A release is for another member, so it is no use unless the task was for another too.
        barred = [entry.assigner, entry.by, str(members.only_reviewer(entry) or "")]
        others = Pool([each for each in entry.names if not is_among(each, [entry.by])], barred)
        if not entry.by or ((others.names or not entry.names) and members.can_fill(others)):
            return f"atm tasks release {name}"
        return f"atm tasks reassign {name} {entry.by.removesuffix(here)}"
    lists = {"after": entry.after, "for": [each.removesuffix(here) for each in entry.names], "paths": entry.paths}
    flags = [f" --{key} {shell_word(','.join(values))}" for key, values in lists.items() if values]
    due = board.spec(entry).get("due") if entry.planned else None
    return f"atm tasks add {name} TEXT{''.join(flags)}{'' if due is None else f' --due {due // 1000}s'}"


def _failed_prerequisites(board: Board, members: Members) -> Iterator[_Alert]:
    def text(entry: Entry, waiting: list[str]) -> str:
        others = f" and {len(waiting) - _MOST_NAMES} more" if len(waiting) > _MOST_NAMES else ""
        what = entry.state if entry.state in (states.FAILED, states.EXPIRED) else f"is {entry.state}"
        give_up = f"atm tasks cancel {waiting[0]} --with-dependents"
        return (
            f"Task {shell_word(entry.task_id)} {what}, so {', '.join(waiting[:_MOST_NAMES])}{others} cannot start. "
            f"To try again: {command_to_retry(board, entry, members)}. To give up: {give_up}"
        )

    for entry in board.blocking():
        waiting = board.waiting_for(entry.task_id)
        to = [*map(parse_address, sorted({assigner for _, assigner in waiting})), board.team.address(LEAD)]
        words = partial(text, entry, [shell_word(name) for name, _ in waiting])
        yield _Alert("prerequisite_failed", f"{entry.task_id} {entry.changed_at or None}", words, to, entry.task_id)


def _without_a_member(board: Board, members: Members) -> Iterator[_Alert]:
    def text(entry: Entry) -> str:
        name, team = shell_word(entry.task_id), board.team.name
        if entry.reviewing:
            way = f"atm tasks edit {name} --reviewer {HUMAN}"
            if who := ", ".join(parse_address(each).seen_from(team) for each in entry.declined):
                again = f"To ask again: atm tasks release {name}"
                return f"Task {name} needs a review, which {who} declined. {again}. Or add a member, or run: {way}"
            return f"Task {name} needs a review, but no member of {team} may give it. Add a member, or run: {way}"
        way = f"atm tasks reassign {name} NAME"
        return f"Task {name} is ready, but no member of {team} may take it. Add a member, or run: {way}"

    for pool in members.empty_pools():
        entry = next(board.ready([pool], set()))
        to = [parse_address(entry.assigner), board.team.address(LEAD)]
        yield _Alert("prerequisite_failed", f"nobody {entry.message_id}", partial(text, entry), to, entry.task_id)


def _all_done(board: Board, members: Members, assigner: str) -> str:
    counts = board.outcomes(assigner)
    done, rules = plural(counts.pop(states.DONE, 0), "task"), members.rules
    counts[states.CANCELLED] = counts.get(states.CANCELLED, 0) + counts.pop(states.RETRACTED, 0)
    others = "".join(f", {count} {state}" for state, count in counts.items() if count)
    text = f"Your tasks on the board are finished: {done} done{others}."
    if rules.into and (commit := board.latest_commit()):
        branch = shell_word(rules.into)
        text += f" The work is on {branch}, at {commit[:10]}. To take it: git merge {branch}."
    return f"{text} See `atm report`."


def _waiting_to_land(board: Board) -> Entry | None:
    unattended = [each for each in board.on_benches() if each.state != states.HELD or not each.laid_out]
    return next(iter(unattended or [each for each in board.begun() if each.state == states.LANDING]), None)


def _lands_or_will(board: Board) -> bool:
    locks = (team_rules.starting_lock, team_rules.window_lock, team_rules.landing_lock)  # in the order they are taken
    return any(is_held(lock(board.team)) for lock in locks)


def _last_landing(board: Board) -> str:
    """It names one absence of `atm land`, which writes its lock's file as it starts and as it stops."""
    return str(files.stamp(team_rules.landing_lock(board.team)))
