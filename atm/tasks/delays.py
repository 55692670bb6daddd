"""What held a team's work up, and for how long, from the tasks' histories and the members' events."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from atm.model import entry as causes
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.task import Task, entry_of
from atm.model.times import parse_timestamp, timestamp
from atm.store import events
from atm.store.layout import Team

_WORDS = {causes.REFUSED: "refusal", causes.REJECTED: "rejection", causes.MOVED: "move", causes.RELEASED: "release"}
_WORDS |= {causes.REASSIGNED: "reassignment"}
_ENDS = {events.PAUSE: events.PAUSE_END, events.DIALOG: events.DIALOG_END, events.RESTART: events.RESTART_END}


class Delay(NamedTuple):
    at: int
    kind: str
    member: str
    why: str
    task_id: str | None = None
    millis: int | None = None  # until the member could go on, or the task was handed in again
    is_over: bool = True

    def to_json(self) -> Json:
        shown = {"timestamp": timestamp(self.at), "kind": self.kind, "agent": self.member or None, "why": self.why}
        return shown | {"task_id": self.task_id, "seconds": self.millis and self.millis / 1000, "over": self.is_over}


def since(team: Team, tasks: Sequence[Task], start: int, now: int) -> list[Delay]:
    of_tasks = dict.fromkeys(each for task in tasks for each in _of_task(task, now))  # its rounds share a history
    firsts = {(each.at, each.kind, each.task_id): each for each in of_tasks if each.at >= start}
    return sorted([*firsts.values(), *_of_members(team, start, now)], key=lambda each: each.at)


def _of_task(task: Task, now: int) -> Iterator[Delay]:
    history, author = entry.events if (entry := entry_of(task)) else [], ""
    for number, event in enumerate(history):
        if event.cause in (causes.HANDED_IN, causes.APPROVED, causes.GIVEN_AGAIN):
            author = event.who if event.cause == causes.HANDED_IN else author
            continue
        later = (each.at for each in history[number + 1 :] if each.cause in (causes.HANDED_IN, causes.APPROVED))
        at, end = parse_timestamp(event.at), next(later, task.closed_at)
        millis = max((parse_timestamp(end) if end else now) - at, 0)
        yield Delay(
            at, _WORDS.get(event.cause, event.cause), event.who or author, event.why, task.name, millis, bool(end)
        )


def _of_members(team: Team, start: int, now: int) -> Iterator[Delay]:
    found = events.since(team, start)
    for number, event in enumerate(found):
        why = str(event.keys.get("reason", ""))
        if event.kind == events.SET_ASIDE:
            yield Delay(event.at, "set aside", event.member, why)
        elif event.kind in _ENDS:
            kinds = (event.kind, _ENDS[event.kind])
            end = next(
                (each for each in found[number + 1 :] if each.member == event.member and each.kind in kinds), None
            )
            millis = max((end.at if end else now) - event.at, 0)
            yield Delay(event.at, str(event.keys.get("cause", event.kind)), event.member, why, None, millis, bool(end))
