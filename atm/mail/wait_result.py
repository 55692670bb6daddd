"""What can be waited for of mail that was sent, and how such a wait ended."""

from __future__ import annotations

from collections.abc import Sequence

from atm.model import limits, states
from atm.model.address import Address
from atm.model.errors import Refused
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.model.result import ListResult, Result
from atm.model.times import Duration, parse_duration

REACHED, TIMED_OUT, UNREACHABLE = "reached", "timeout", "unreachable"


class Progress(NamedTuple):
    """One recipient's copy, and the answer or closing note that it sent."""

    copy: Message
    reached: bool
    answer: Message | None
    taken_back: bool = False  # its answer was retracted
    stuck_behind: Sequence[str] = ()  # its prerequisites that ended without success
    waiting_on: Sequence[str] = ()  # after a time-out, what keeps it on the board
    trouble: str = ""  # after a time-out, that its recipient is offline, blocked or held

    @property
    def lost(self) -> bool:
        ended = self.copy.status.state in states.UNSUCCESSFUL and "released" not in self.copy.ending
        return self.taken_back or bool(self.stuck_behind) or (ended and not self.reached)


class WaitResult(Result):
    action: str = "wait"
    me: Address
    goal: str
    outcome: str
    progress: list[Progress]
    questions_for_me: list[Message]  # on a time-out: two members may be waiting on each other

    def __bool__(self) -> bool:
        return self.reached

    @property
    def message_id(self) -> str:
        return self.progress[0].copy.message_id

    @property
    def reached(self) -> bool:
        return self.outcome == REACHED

    @property
    def timed_out(self) -> bool:
        return self.outcome == TIMED_OUT

    @property
    def missing(self) -> list[str]:
        names = (each.copy.to.seen_from(self.me.team) for each in self.progress if not each.reached)
        return list(dict.fromkeys(names))

    @property
    def answers(self) -> list[Message]:
        return list({each.answer.message_id: each.answer for each in self.progress if each.answer}.values())

    @property
    def answer(self) -> Message | None:
        return self.answers[0] if self.answers else None

    def _json(self) -> Json:
        answers = [each.as_read() for each in self.answers]
        # Of a recipient's several messages in one task, the one that is furthest behind speaks for it.
        copies = {each.copy.to: each.copy for each in sorted(self.progress, key=lambda each: not each.reached)}
        return {
            "message_id": self.message_id,
            "for": self.goal,
            "timed_out": self.timed_out,
            "recipients": [receipt(copy, self.me.team) for copy in copies.values()],
            "missing": self.missing,
            **({"failed_prerequisites": stuck} if (stuck := list(self.progress[0].stuck_behind)) else {}),
            "answer": answers[0] if answers else None,
            **({"defaulted": True} if any(each.defaulted for each in self.answers) else {}),
            **({"answers": answers} if len(answers) > 1 else {}),
            **({"questions_for_you": [each.to_json() for each in self.questions_for_me]} if self.timed_out else {}),
        }


class WaitResults(ListResult[WaitResult]):
    """A wait for several ids."""

    action: str = "wait"
    outcome: str
    results: list[WaitResult]

    def __bool__(self) -> bool:
        return self.reached

    @property
    def reached(self) -> bool:
        return self.outcome == REACHED

    @property
    def timed_out(self) -> bool:
        return self.outcome == TIMED_OUT

    def _items(self) -> list[WaitResult]:
        return self.results

    def _json(self) -> Json:
        shown = [
            {"task_id": each.progress[0].copy.task_id, "outcome": each.outcome} | each._json() for each in self.results
        ]
        return {"timed_out": self.timed_out, "results": shown}


def receipt(copy: Message, team: str) -> Json:
    shown = {
        "agent": copy.to.seen_from(team),
        "state": copy.state,
        "task_state": copy.task_state,
        "reason": copy.ending.get("reason"),
    }
    return {key: value for key, value in shown.items() if value is not None}


def check_goal(goal: str, *, task: bool) -> str:
    spellings = {"acknowledged": "ack", "answered": "answer"}
    goal = spellings.get(goal.strip().lower(), goal.strip().lower())
    if goal not in states.REACHED:
        raise Refused(f"cannot wait for {goal[:40]!r}", f"Wait for one of: {', '.join(states.REACHED)}.")
    if goal == "done" and not task:
        raise Refused("only a task can be done", "Send it with --task-id, or wait for read, ack or answer.")
    return goal


def check_timeout(timeout: Duration | None) -> float:
    return limits.WAIT_SECONDS if timeout is None else parse_duration(timeout, "--timeout")


def check_request(goal: str | None, timeout: Duration | None, *, task: bool) -> str | None:
    """Check a wait before the send that it follows, so that a bad one stores nothing."""
    if goal is None and timeout is not None:
        raise Refused("--timeout was given, but there is nothing to wait for", "Add --wait, or leave it out.")
    check_timeout(timeout)
    return None if goal is None else check_goal(goal, task=task)
