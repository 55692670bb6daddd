"""Waiting until every recipient of something you sent has read, acked, answered or done it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from atm.agents import presence
from atm.caller import Caller
from atm.mail import claim as claims
from atm.mail import lookup
from atm.mail.send import SendResult
from atm.model import limits, records, states
from atm.model.address import Address, parse_address
from atm.model.errors import Busy, NotAllowed, Refused
from atm.model.hints import NamedTuple
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.times import parse_duration, parse_timestamp
from atm.store import clock
from atm.store.changes import Changes
from atm.store.index import Query
from atm.tasks import deadlines
from atm.tasks.show import receipt
from atm.tasks.task import moved_id
from atm.teams import identity

REACHED, TIMED_OUT, UNREACHABLE = "reached", "timeout", "unreachable"
_MOST_MOVES = 100


class Progress(NamedTuple):
    """One recipient's copy, and the answer or closing note that it sent."""

    copy: Message
    reached: bool
    answer: Message | None
    taken_back: bool = False  # its answer was retracted

    @property
    def lost(self) -> bool:
        return self.taken_back or (not self.reached and self.copy.status.state in states.UNSUCCESSFUL)


class WaitResult(NamedTuple):
    me: Address
    goal: str
    outcome: str
    progress: list[Progress]
    questions_for_me: list[Message]  # on a time-out: two members may be waiting on each other
    warnings: list[str]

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

    def to_json(self) -> Json:
        answers = [each.to_json(states.apply(each.status, "read", each.timestamp)) for each in self.answers]
        # Of a recipient's several messages in one task, the one that is furthest behind speaks for it.
        copies = {each.copy.to: each.copy for each in sorted(self.progress, key=lambda each: not each.reached)}
        return {
            "action": "wait",
            "message_id": self.message_id,
            "for": self.goal,
            "timed_out": self.timed_out,
            "recipients": [receipt(copy, self.me.team) for copy in copies.values()],
            "missing": self.missing,
            "answer": answers[0] if answers else None,
            **({"answers": answers} if len(answers) > 1 else {}),
            **({"questions_for_you": [each.to_json() for each in self.questions_for_me]} if self.timed_out else {}),
        }


def check_goal(goal: str, *, task: bool) -> str:
    spellings = {"acknowledged": "ack", "answered": "answer"}
    goal = spellings.get(goal.strip().lower(), goal.strip().lower())
    if goal not in states.REACHED:
        raise Refused(f"cannot wait for {goal[:40]!r}", f"Wait for one of: {', '.join(states.REACHED)}.")
    if goal == "done" and not task:
        raise Refused("only a task can be done", "Send it with --task-id, or wait for read, ack or answer.")
    return goal


def check_timeout(timeout: str | float | None) -> float:
    return limits.WAIT_SECONDS if timeout is None else parse_duration(timeout, "--timeout")


def check_request(goal: str | None, timeout: str | float | None, *, task: bool) -> str | None:
    """Check a wait before the send that it follows, so that a bad one stores nothing."""
    if goal is None and timeout is not None:
        raise Refused("--timeout was given, but there is nothing to wait for", "Add --wait, or leave it out.")
    check_timeout(timeout)
    return None if goal is None else check_goal(goal, task=task)


@contextmanager
def waiting_after(
    caller: Caller,
    sent: SendResult,
    goal: str | None,
    timeout: str | float | None,
    stop: Callable[[], bool] | None = None,
) -> Iterator[SendResult]:
    """Yields `sent` with `waited` filled in. The message is stored, so a failure here is only a warning."""
    with ExitStack() as stack:
        if goal and not sent.dry_run and not sent.failed:
            with caller.best_effort("it was sent, but the wait failed"):
                wait = waiting(caller, sent.message_id, goal, timeout, sent=sent, stop=stop)
                sent = sent._replace(waited=stack.enter_context(wait))
        yield sent


@contextmanager
def waiting(
    caller: Caller,
    wanted: str,
    goal: str | None = None,
    timeout: str | float | None = None,
    *,
    sent: SendResult | None = None,
    stop: Callable[[], bool] | None = None,
) -> Iterator[WaitResult]:
    """Yields how the wait ended. Answers are marked as read only if the block ends cleanly.

    `sent` is given when the same command has just sent the message.
    """
    with caller.audited("wait", quiet=sent is not None) as event:
        deadline = time.monotonic() + check_timeout(timeout)
        me = sent.sender if sent else identity.me(caller)
        copies = lookup.sent(caller, wanted, me) or _someone_elses(caller, wanted, me)
        if sent:  # an earlier send with the same key and text gave its recipients this id too
            copies = [each for each in copies if any(each.to == copy.to for copy in sent.results)] or copies
        first = copies[0].status
        usual = {"task": "done", "question": "answer"}.get(first.role, "ack" if first.pending_at else "read")
        goal = check_goal(goal or usual, task=first.role == "task")
        if goal == "done":
            copies = _assignments(caller, wanted, me, copies)
        outcome, progress = _until_decided(caller, me, copies, goal, deadline, stop)
        if outcome == REACHED and not sent and not _all_accounted_for(caller, me, copies):
            outcome = UNREACHABLE
        asked = []
        if outcome == TIMED_OUT:
            owed = caller.inbox(me).index.select(Query("owed"), limit=100)
            asked = [each for each in owed if each.status.role == "question"]
        result = WaitResult(me, goal, outcome, progress, asked, caller.warnings)
        event.update(outcome=outcome, team=me.team, sender=me.name, message_id=result.message_id)
        yield result
        # Not under the claim while it is shown: this answer is the result, whoever else has seen it.
        if unread := [each for each in result.answers if each.unread]:
            with caller.best_effort("the answer was not marked as read"):
                _mark(caller, me, unread)


def _mark(caller: Caller, me: Address, answers: list[Message]) -> None:
    try:
        with claims.claim(caller, me, wait=0) as claim:
            claim.take(answers)
    except Busy:  # the holder may be this very program, and the answer has been shown either way
        caller.inbox(me).append(records.event("read", [each.message_id for each in answers], clock.now()))


def _assignments(caller: Caller, wanted: str, me: Address, copies: list[Message]) -> list[Message]:
    """The message that opened the task for each assignee. The task ends as those do."""
    if wanted.strip().lower() == (copies[0].task_id or "").lower():
        copies = [each for each in lookup.in_team(caller, wanted, me.team) if each.to != me] or copies
    firsts = list({copy.to: copy for copy in reversed(copies)}.values())[::-1]
    return [each for each in firsts if not any(_replaces(later, each) for later in firsts)]


def _replaces(later: Message, earlier: Message) -> bool:
    """Whether the assigner gave the task out again, after its only assignee had ended it."""
    if not earlier.ending or "copies" in earlier.record or later.sender != earlier.sender:
        return False
    return max(earlier.sent_at, parse_timestamp(earlier.ending["timestamp"])) < later.sent_at


def _all_accounted_for(caller: Caller, me: Address, copies: list[Message]) -> bool:
    """A copy that was never stored, or that `gc` removed, must not pass for one that succeeded."""
    ours = [each for each in copies if "copies" in each.record and each.sender[1:] == me[1:]]
    for message_id, meant in {
        each.record.get("first_id", each.message_id): each.record["copies"] for each in ours
    }.items():
        found = len(lookup.find(caller, message_id, lookup.inboxes(caller, me.team), lambda _: True))
        if found < meant:
            caller.warn(
                f"only {found} of the {meant} copies of {message_id[:8]} are here: "
                "the rest failed to send, or `gc` removed them"
            )
            return False
    return True


def _someone_elses(caller: Caller, wanted: str, me: Address) -> list[Message]:
    """Anyone may wait for the team's tasks: that is how one step follows another."""
    copies = lookup.in_team(caller, wanted, me.team)
    if copies[0].status.role != "task":
        raise NotAllowed(
            f"{copies[0].short_id} was sent by {copies[0].sender}, not by you",
            "To wait for new mail, use `atm read --timeout D`.",
        )
    return copies


def _until_decided(
    caller: Caller,
    me: Address,
    copies: list[Message],
    goal: str,
    deadline: float,
    stop: Callable[[], bool] | None,
) -> tuple[str, list[Progress]]:
    progress = [Progress(copy, False, None) for copy in copies]
    with ExitStack() as stack:
        stack.enter_context(presence.listening(caller.root.team(me.team), me.name, copies[0].message_id))
        mine = claims.prepare(caller, me)
        while True:
            watched = {caller.inbox(each.copy.to).path for each in progress if not each.reached}
            changes = Changes({*mine, *watched})
            claims.prepare(caller, me)
            progress = [each if each.reached else _look(caller, me, each.copy, goal) for each in progress]
            if all(each.reached for each in progress):
                return REACHED, progress
            if any(each.lost for each in progress):
                return UNREACHABLE, progress
            # A task that moved is in an inbox that is not being watched yet.
            while all(caller.inbox(each.copy.to).path in watched for each in progress if not each.reached):
                left = deadline - time.monotonic()
                if left <= 0 or (stop and stop()):
                    return TIMED_OUT, progress
                if changes.wait(deadlines.nap(caller, me.team, left), stop):
                    break
                deadlines.sweep(caller, me.team)


def _look(caller: Caller, me: Address, copy: Message, goal: str) -> Progress:
    copy = caller.inbox(copy.to).message(copy.message_id) or copy
    for _ in range(_MOST_MOVES):
        if not (moved := _moved(caller, copy)):
            break
        copy = moved
    replies = list(caller.inbox(me).index.select(Query(reply_to=copy.message_id, sender=copy.to.key)))
    answer = next((each for each in replies if each.kind == "answer" and each.state != states.RETRACTED), None)
    note = caller.inbox(me).message(copy.ending["note"]) if "note" in copy.ending else None
    state = copy.status.state
    if goal == "answer" and answer is None and note and note.status.state == states.RETRACTED:
        return Progress(copy, False, note, taken_back=True)
    # A reply is stored before its `answered` record, and a task that is replied to has none.
    answered = answer is not None and (goal == "answer" or copy.status.role != "task")
    reached = state in states.REACHED[goal] or answered
    if goal in ("read", "ack") and state == states.FAILED and copy.ending.get("type") == "failed":
        reached = goal == "read"  # it was seen, but declining is not accepting
    if goal == "ack" and reached and not answer:
        note = note or next((each for each in replies if each.kind == "ack"), None)
    shown = (answer or note) if goal == "answer" else (note or answer)
    return Progress(copy, reached, shown if goal != "read" and (reached or state == states.FAILED) else None)


def _moved(caller: Caller, copy: Message) -> Message | None:
    if "moved_to" not in copy.ending:
        return None
    to = parse_address(copy.ending["moved_to"])
    return caller.inbox(to).message(copy.ending.get("moved_as") or moved_id(copy.message_id, to))
