"""Waiting until every recipient of something you sent has read, acked, answered or done it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from atm.caller import Caller
from atm.mail import attempts, lookup
from atm.mail import claim as claims
from atm.mail.send import SendResult
from atm.mail.wait_result import (
    REACHED,
    TIMED_OUT,
    UNREACHABLE,
    Progress,
    WaitResult,
    WaitResults,
    check_goal,
    check_timeout,
)
from atm.mail.waiting import until
from atm.model import limits, states
from atm.model.address import Address
from atm.model.errors import NotAllowed, Refused
from atm.model.message import Message
from atm.model.times import Duration
from atm.store import clock
from atm.store.index import Query
from atm.tasks import find
from atm.teams import directory, identity


@contextmanager
def waiting_after(caller: Caller, sent: SendResult, goal: str | None, timeout: Duration | None) -> Iterator[SendResult]:
    """Yields `sent` with `waited` filled in. The message is stored, so a failure here is only a warning."""
    with ExitStack() as stack:
        if goal and not sent.dry_run and not sent.failed:
            with caller.best_effort("it was sent, but the wait failed"):
                sent.waited = stack.enter_context(waiting(caller, sent.message_id, goal, timeout, sent=sent))
        yield sent


@contextmanager
def waiting(
    caller: Caller,
    wanted: str,
    goal: str | None = None,
    timeout: Duration | None = None,
    *,
    sent: SendResult | None = None,
) -> Iterator[WaitResult]:
    """Yields how the wait ended. Answers are marked as read only if the block ends cleanly.

    `sent` is given when the same command has just sent the message.
    """
    with caller.audited("wait", quiet=sent is not None) as event:
        seconds = check_timeout(timeout)
        me = sent.sender if sent else identity.me(caller)
        [result] = _wait(caller, me, [_Awaited(caller, me, wanted, goal, sent)], seconds, first_only=False)
        event.update(outcome=result.outcome, team=me.team, sender=me.name, message_id=result.message_id)
        yield result
        _mark(caller, me, [result])


@contextmanager
def waiting_for_all(
    caller: Caller, ids: Sequence[str], goal: str | None, timeout: Duration | None, *, first_only: bool = False
) -> Iterator[WaitResults]:
    """As `waiting`, for several ids. It ends once one never will get there, or all have; with `first_only`, one."""
    with caller.audited("wait") as event:
        seconds, me = check_timeout(timeout), identity.me(caller)
        if not 0 < len(ids) <= limits.RECIPIENTS:
            raise Refused(f"{len(ids)} ids were given", f"Give 1 to {limits.RECIPIENTS}.")
        awaited = [_Awaited(caller, me, each, goal, None) for each in dict.fromkeys(ids)]
        results = _wait(caller, me, awaited, seconds, first_only=first_only)
        outcome = overall([each.outcome for each in results], first_only=first_only)
        event.update(outcome=outcome, team=me.team, sender=me.name, count=len(results))
        yield WaitResults(outcome=outcome, results=results, warnings=caller.warnings)
        _mark(caller, me, results)


class _Awaited:
    """One id that is waited for, and how far each of its copies has come."""

    def __init__(self, caller: Caller, me: Address, wanted: str, goal: str | None, sent: SendResult | None) -> None:
        self.caller, self.me, self.just_sent = caller, me, sent is not None
        copies = lookup.sent(caller, wanted, me) or _someone_elses(caller, wanted, me)
        if sent:  # an earlier send with the same key and text gave its recipients this id too
            copies = [each for each in copies if any(each.to == copy.to for copy in sent.results)] or copies
        first = copies[0]
        usual = {"task": "done", "question": "answer"}.get(first.status.role, "ack" if first.requires_ack else "read")
        self.goal = check_goal(goal or usual, task=first.status.role == "task")
        if task_id := find.task_named(wanted, copies):
            copies = self._of_task(task_id, copies)
        self.copies = copies
        self.progress = [Progress(copy, False, None) for copy in copies]

    def _of_task(self, task_id: str, copies: list[Message]) -> list[Message]:
        tasks = find.in_team(self.caller, task_id, self.me.team)
        tasks = find.standing([task for task in tasks if task.assignee != self.me] or tasks, self.me)
        owners = {task.first.to for task in tasks}
        if self.goal in ("read", "answer") and (own := [each for each in copies if each.to in owners]):
            return own
        return [task.first for task in tasks]  # a task is accepted and ends as a whole

    def look(self) -> None:
        self.progress = [each if each.reached else self._look(each.copy) for each in self.progress]

    @property
    def outcome(self) -> str:
        if all(each.reached for each in self.progress):
            return REACHED
        return UNREACHABLE if any(each.lost for each in self.progress) else TIMED_OUT

    def watched(self) -> list[str]:
        owners = [each.copy.to for each in self.progress if not each.reached and not each.copy.round.on_board]
        inboxes = [self.caller.root.team(to.team, to.machine).inbox_path(to.name) for to in owners]
        return [*inboxes, self.caller.root.team(self.me.team).board] if self.copies[0].task_id else inboxes

    def result(self) -> WaitResult:
        outcome, asked = self.outcome, []
        if outcome == REACHED and not self.just_sent and not self._all_accounted_for():
            outcome = UNREACHABLE
        if outcome == TIMED_OUT:
            owed = self.caller.inbox(self.me).index.select(Query("owed"), limit=100, brief=True)
            asked = [each for each in owed if each.status.role == "question" or each.round.reviews]
            self.progress = [each if each.reached else self._explained(each) for each in self.progress]
        return WaitResult(
            me=self.me,
            goal=self.goal,
            outcome=outcome,
            progress=self.progress,
            questions_for_me=asked,
            warnings=self.caller.warnings,
        )

    def _explained(self, progress: Progress) -> Progress:
        caller, copy = self.caller, progress.copy
        if copy.round.on_board:
            return progress._replace(waiting_on=find.where_now(caller, copy)[0].waiting_on)
        if copy.to.machine or directory.is_the_person(caller, copy.to):
            return progress
        state = caller.extensions.presence(copy.to).state
        return progress._replace(trouble=state if state in ("offline", "blocked", "held") else "")

    def _look(self, copy: Message) -> Progress:
        caller, goal = self.caller, self.goal
        task, copy = find.where_now(caller, copy)
        if copy.status.role == "task" and (goal == "done" or (goal == "ack" and not copy.round.follows)):
            copy = task.first
        if task.state in (states.LANDING, states.IN_REVIEW):  # its author has read it, accepted it and handed it in
            return Progress(copy, goal in ("read", "ack"), None)
        if task.is_open and copy.round.on_board:
            from atm.board import views

            stuck = views.open_board(caller, copy.sender.team).stuck_behind(task.name)
            return Progress(copy, False, None, stuck_behind=stuck)
        mine = caller.inbox(self.me)
        replies = list(mine.index.select(Query(reply_to=copy.message_id, sender=copy.to.key)))
        answer = next((each for each in replies if each.kind == "answer" and each.state != states.RETRACTED), None)
        note = mine.message(copy.ending["note"]) if "note" in copy.ending else None
        state = copy.status.state
        if goal == "answer" and answer is None and note and note.status.state == states.RETRACTED:
            return Progress(copy, False, note, taken_back=True)
        # A reply is stored before its `answered` record, and a task that is replied to has none.
        answered = answer is not None and (goal == "answer" or copy.status.role != "task")
        accepted = goal == "ack" and copy.task_state == states.ACCEPTED and not copy.round.follows
        reached = state in states.REACHED[goal] or answered or accepted
        if goal in ("read", "ack") and state == states.FAILED and copy.ending.get("type") == "failed":
            reached = goal == "read"  # it was seen, but declining is not accepting
        if goal == "ack" and reached and not answer:
            note = note or next((each for each in replies if each.kind == "ack"), None)
        shown = (answer or note) if goal == "answer" else (note or answer)
        return Progress(copy, reached, shown if goal != "read" and (reached or state == states.FAILED) else None)

    def _all_accounted_for(self) -> bool:
        """A copy that was never stored, or that `gc` removed, must not pass for one that succeeded."""
        caller, me = self.caller, self.me
        ours = [each for each in self.copies if (each.sender.team, each.sender.machine) == (me.team, me.machine)]
        for message_id, meant in {
            each.first_id: each.record["copies"] for each in ours if "copies" in each.record
        }.items():
            found = len(lookup.find(caller, message_id, lookup.inboxes(caller, me.team), lambda _: True))
            if found < meant:
                caller.warn(
                    f"only {found} of the {meant} copies of {message_id[:8]} are here: "
                    "the rest failed to send, or `gc` removed them"
                )
                return False
        return True


def _wait(
    caller: Caller, me: Address, awaited: list[_Awaited], seconds: float, *, first_only: bool
) -> list[WaitResult]:
    mine = claims.prepare(caller, me)

    def decided() -> bool:
        claims.prepare(caller, me, new_command=False)
        for each in awaited:
            each.look()
        # Two members may each be waiting for the other's review, so being given one ends the wait.
        given = attempts.not_yet_accepted(caller, me, clock.now())
        over = overall([each.outcome for each in awaited], first_only=first_only) != TIMED_OUT
        return over or bool(given and given.first.round.reviews)

    with caller.extensions.listening(me, awaited[0].copies[0].message_id):
        until(
            caller, me.team, decided, lambda: [*mine, *(path for each in awaited for path in each.watched())], seconds
        )
    return [each.result() for each in awaited]


def overall(outcomes: list[str], *, first_only: bool) -> str:
    deciding, otherwise = (REACHED, UNREACHABLE) if first_only else (UNREACHABLE, REACHED)
    if deciding in outcomes:
        return deciding
    return TIMED_OUT if TIMED_OUT in outcomes else otherwise


def _mark(caller: Caller, me: Address, results: list[WaitResult]) -> None:
    if not caller.cancelled():
        with caller.best_effort("the answer was not marked as read"):
            claims.mark_shown(caller, me, [answer for result in results for answer in result.answers])


def _someone_elses(caller: Caller, wanted: str, me: Address) -> list[Message]:
    """Anyone may wait for the team's tasks: that is how one step follows another."""
    copies = lookup.in_team(caller, wanted, me.team)
    if copies[0].status.role != "task":
        raise NotAllowed(
            f"{copies[0].short_id} was sent by {copies[0].sender}, not by you",
            "To wait for new mail, use `atm read --timeout D`.",
        )
    return copies
