"""A task: the messages in one inbox that share a task id. An open question is listed like one."""

from __future__ import annotations

from collections.abc import Iterable

from atm.model import states
from atm.model.address import Address
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.model.times import parse_timestamp


class Task(NamedTuple):
    """`messages` is the current round: what is open, or else what was closed last."""

    messages: list[Message]

    @property
    def first(self) -> Message:
        return self.messages[0]

    @property
    def task_id(self) -> str | None:
        return self.first.task_id

    @property
    def assignee(self) -> Address:
        return self.first.to

    @property
    def assigner(self) -> Address:
        return self.first.sender

    @property
    def is_open(self) -> bool:
        return self.first.status.owes_work

    @property
    def state(self) -> str:
        if any(each.status.state == states.ACKNOWLEDGED for each in self.messages):
            return states.ACCEPTED
        return states.TASK_STATE.get(self.first.status.state, states.DONE)

    @property
    def due_at(self) -> str | None:
        """Later mail may move the deadline."""
        return next((each.due_at for each in reversed(self.messages) if each.due_at), None)

    def overdue(self, now: int) -> bool:
        return self.is_open and self.due_at is not None and parse_timestamp(self.due_at) <= now

    def to_json(self, team: str, now: int) -> Json:
        return {
            "task_id": self.task_id,
            "message_id": self.first.message_id,
            "kind": self.first.status.role,
            "summary": self.first.summary,
            "assignee": self.assignee.seen_from(team),
            "from": self.assigner.seen_from(team),
            "state": self.state,
            "assigned_at": self.first.timestamp,
            "due_at": self.due_at,
            "overdue": self.overdue(now),
        }


def moved_id(message_id: str, to: Address) -> str:
    """The id of a task's message at its new assignee."""
    return derived_id("moved", message_id, to.key)


def moved_copy(message: Message, message_id: str) -> Json:
    """A task's message as its new assignee holds it: in the same thread, less what applied only to the first send."""
    copy = {key: value for key, value in message.record.items() if key not in ("key", "expires_at", "chain")}
    copy |= {"message_id": message_id, "thread": message.thread}
    copy.setdefault("first_id", message.message_id)
    return copy


def group_tasks(messages: Iterable[Message]) -> list[Task]:
    """The tasks and questions among one inbox's messages, which come in file order."""
    groups: dict[str, list[Message]] = {}
    for message in messages:
        if message.status.role:
            groups.setdefault((message.task_id or message.message_id).lower(), []).append(message)
    return [Task(_current_round(group)) for group in groups.values()]


def _current_round(group: list[Message]) -> list[Message]:
    if still_open := [each for each in group if each.status.owes_work]:
        return still_open
    # One record closes a whole round. A follow-up that was withdrawn earlier is not the outcome.
    last = max(group, key=lambda each: each.ending.get("position", 0))
    return [each for each in group if each.ending.get("position") == last.ending.get("position")]
