"""Waiting until every recipient of something you sent has read, acked, answered or done it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from atm.caller import Caller
from atm.mail import claim as claims
from atm.mail import lookup
from atm.mail.send import SendResult
from atm.mail.wait_result import REACHED, TIMED_OUT, UNREACHABLE, Progress, WaitResult, check_goal, check_timeout
from atm.mail.waiting import until
from atm.model import records, states
from atm.model.address import Address, parse_address
from atm.model.errors import Busy, NotAllowed
from atm.model.message import Message
from atm.model.times import parse_timestamp
from atm.store import clock
from atm.store.index import Query
from atm.tasks.task import moved_id
from atm.teams import identity

_MOST_MOVES = 100


@contextmanager
def waiting_after(
    caller: Caller,
    sent: SendResult,
    goal: str | None,
    timeout: str | float | None,
) -> Iterator[SendResult]:
    """Yields `sent` with `waited` filled in. The message is stored, so a failure here is only a warning."""
    with ExitStack() as stack:
        if goal and not sent.dry_run and not sent.failed:
            with caller.best_effort("it was sent, but the wait failed"):
                wait = waiting(caller, sent.message_id, goal, timeout, sent=sent)
                sent.waited = stack.enter_context(wait)
        yield sent


@contextmanager
def waiting(
    caller: Caller,
    wanted: str,
    goal: str | None = None,
    timeout: str | float | None = None,
    *,
    sent: SendResult | None = None,
) -> Iterator[WaitResult]:
    """Yields how the wait ended. Answers are marked as read only if the block ends cleanly.

    `sent` is given when the same command has just sent the message.
    """
    with caller.audited("wait", quiet=sent is not None) as event:
        seconds = check_timeout(timeout)
        me = sent.sender if sent else identity.me(caller)
        copies = lookup.sent(caller, wanted, me) or _someone_elses(caller, wanted, me)
        if sent:  # an earlier send with the same key and text gave its recipients this id too
            copies = [each for each in copies if any(each.to == copy.to for copy in sent.results)] or copies
        first = copies[0].status
        usual = {"task": "done", "question": "answer"}.get(first.role, "ack" if first.pending_at else "read")
        goal = check_goal(goal or usual, task=first.role == "task")
        if goal == "done":
            copies = _assignments(caller, wanted, me, copies)
        outcome, progress = _until_decided(caller, me, copies, goal, seconds)
        if outcome == REACHED and not sent and not _all_accounted_for(caller, me, copies):
            outcome = UNREACHABLE
        asked = []
        if outcome == TIMED_OUT:
            owed = caller.inbox(me).index.select(Query("owed"), limit=100)
            asked = [each for each in owed if each.status.role == "question"]
        result = WaitResult(
            me=me, goal=goal, outcome=outcome, progress=progress, questions_for_me=asked, warnings=caller.warnings
        )
        event.update(outcome=outcome, team=me.team, sender=me.name, message_id=result.message_id)
        yield result
        # Not under the claim while it is shown: this answer is the result, whoever else has seen it.
        if not caller.cancelled() and (unread := [each for each in result.answers if each.unread]):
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
    caller: Caller, me: Address, copies: list[Message], goal: str, seconds: float
) -> tuple[str, list[Progress]]:
    progress = [Progress(copy, False, None) for copy in copies]
    mine = claims.prepare(caller, me)

    def watched() -> list[str]:
        return [*mine, *(caller.inbox(each.copy.to).path for each in progress if not each.reached)]

    def decided() -> bool:
        claims.prepare(caller, me)
        progress[:] = [each if each.reached else _look(caller, me, each.copy, goal) for each in progress]
        return all(each.reached for each in progress) or any(each.lost for each in progress)

    with caller.extensions.listening(me, copies[0].message_id):
        if not until(caller, me.team, decided, watched, seconds):
            return TIMED_OUT, progress
    return REACHED if all(each.reached for each in progress) else UNREACHABLE, progress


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
