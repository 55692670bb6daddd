"""A task, as every command, hook, tool and screen sees it. An open question is listed like one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from atm.model import records, states
from atm.model.address import NOBODY, Address, parse_address
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.light_typing import TYPE_CHECKING
from atm.model.message import Message
from atm.model.times import parse_timestamp

if TYPE_CHECKING:
    from atm.model.entry import Entry


class Task:
    """One attempt, which is a message and those that joined it while it was open, with what the board adds to it."""

    # Only `atm.tasks.listing` and `show` look these up, since each costs a look in another inbox.
    earlier: Sequence[Task] = ()  # earlier rounds under this id, oldest first
    note: str | None = None  # the closing note, or else the owner's latest reply
    presence: str | None = None  # of the owner
    trouble: str | None = None  # its owner is blocked, a prerequisite has ended badly, or nobody may take it

    def __init__(self, messages: list[Message], entry: Entry | None = None, waiting_on: Sequence[str] = ()) -> None:
        """`messages` is one round, in file order."""
        self.messages = [each for each in messages if each.status.owes_work] or _closed_last(messages)
        self.first = first = self.messages[0]
        self.task_id = first.task_id
        self.assigner = first.sender
        self.is_open = first.status.owes_work
        self.state = first.task_state or states.TASK_STATE.get(first.status.state, states.DONE)
        self.ending = {} if self.is_open else first.ending
        self.moved_to: str | None = self.ending.get("moved_to") or self.ending.get("only_to")
        self.closed_at: str | None = self.ending.get("timestamp")
        self.due_at = _last_dated(self.messages).due_at
        self.waiting_on = waiting_on  # unfinished prerequisites, and tasks that hold its paths
        self._entry = entry
        if self.is_open and first.round.reviews:
            self.state = states.IN_REVIEW
        here = f"@{self.assigner.team}"
        self.after: Sequence[str] = entry.after if entry else ()
        self.paths: Sequence[str] = entry.paths if entry else ()
        names = () if entry is None else entry.pool.names if entry.state == states.QUEUED else entry.names
        self.eligible: Sequence[str] = [name.removesuffix(here) for name in names]  # empty for any member
        self.priority = entry.priority if entry else 0
        self.tries = entry.tries if entry else 0  # how often work on it was handed in
        self.commit = entry.commit or None if entry and entry.state == states.DONE else None
        self.reviewer = parse_address(entry.reviewer) if entry and entry.reviewer else None
        review = (entry.reviewers or entry.review or bool(entry.reviewer or entry.reviewing)) if entry else False
        self.review = review if isinstance(review, bool) else [name.removesuffix(here) for name in review]

    def __repr__(self) -> str:
        return f"<Task {self.name} {self.state} ({self.assignee}): {self.first.summary!r}>"

    @property
    def name(self) -> str:
        """What to type for it."""
        return self.task_id or self.first.short_id

    @property
    def assignee(self) -> Address | None:
        """None while it is on the board."""
        return None if self.first.to.name == NOBODY else self.first.to

    @property
    def text(self) -> str:
        """All that its owner is told."""
        return "\n\n".join("\n".join([each.text, *each.task_context]) for each in self.messages)

    @property
    def left_owner(self) -> bool:
        """It was reassigned or released, and goes on elsewhere."""
        return records.moves(self.ending)

    def overdue(self, now: int) -> bool:
        return self.is_open and self.due_at is not None and parse_timestamp(self.due_at) <= now

    def to_json(self, team: str, now: int) -> Json:
        return {
            "task_id": self.task_id,
            "message_id": self.first.message_id,
            "kind": self.first.status.role,
            "summary": self.first.summary,
            "assignee": self.assignee and self.assignee.seen_from(team),
            "from": self.assigner.seen_from(team),
            "state": self.state,
            "assigned_at": self.first.timestamp,
            "seen_at": self.first.status.read_at,
            "due_at": self.due_at,
            "overdue": self.overdue(now),
            "after": list(self.after),
            "waiting_on": list(self.waiting_on),
            "for": list(self.eligible),
            "paths": list(self.paths),
            "priority": self.priority,
            "review": self.review,
            "reviewer": self.reviewer and self.reviewer.seen_from(team),
            "tries": self.tries,
            "commit": self.commit,
            "presence": self.presence,
            "note": self.note,
            "closed_at": self.closed_at,
            "moved_to": self.moved_to,
        }

    def whole_json(self, team: str, now: int) -> Json:
        return self.to_json(team, now) | {"text": self.text}


def entry_of(task: Task) -> Entry | None:
    """What the board has of it. This is no part of the public view."""
    return task._entry


def in_an_inbox(task: Task) -> bool:
    """False if its messages are only the board's picture of it."""
    return not task.first.round.on_board


def rounds_of(messages: Iterable[Message]) -> list[Task]:
    """The tasks and questions among one inbox's messages, which come in file order."""
    groups: dict[int | str, list[Message]] = {}
    for message in messages:
        if message.status.role:
            groups.setdefault(message.round.start if message.task_id else message.message_id, []).append(message)
    return [Task(group) for group in groups.values()]


def moved_id(message_id: str, to: Address) -> str:
    """The id of a task's message at its new assignee."""
    return derived_id("moved", message_id, to.key)


def deadline_reported(task: Task) -> bool:
    return bool(_last_dated(task.messages).status.alerted)


def _last_dated(messages: list[Message]) -> Message:
    """Later mail may move the deadline, and an edit may remove it."""
    return next((each for each in messages[:0:-1] if each.due_at or "undated" in each.record), messages[0])


def _closed_last(messages: list[Message]) -> list[Message]:
    """One record closes a whole round. A follow-up that was withdrawn earlier is not the outcome."""
    last = max(each.ending.get("position", 0) for each in messages)
    return [each for each in messages if each.ending.get("position", 0) == last]
