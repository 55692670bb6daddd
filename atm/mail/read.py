"""Reading: choose, let the front end show it, and only then mark and acknowledge."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress

from atm.caller import Caller
from atm.mail import claim as claims
from atm.mail import unconfirmed
from atm.model import limits, states
from atm.model.address import Address
from atm.model.errors import NoIdentity, NoTeam, Refused
from atm.model.jsontext import Json
from atm.model.light_typing import TYPE_CHECKING, NamedTuple
from atm.model.message import Message
from atm.model.result import ListResult
from atm.model.states import Status
from atm.model.text import check_count, plural
from atm.model.times import Duration, Since, parse_duration, parse_since, timestamp
from atm.store import clock, roster
from atm.store.inbox import Inbox
from atm.store.index import Query
from atm.store.tally import Tally
from atm.teams import directory, identity

if TYPE_CHECKING:
    from atm.model.task import Task

MODES = ("actionable", "unread_only", "pending_ack_only", "actionable_with_history", "all")
_WITH_HISTORY = ("actionable_with_history", "all")


class Selection(NamedTuple):
    target: str | None = None
    mode: str = "actionable"
    sender: str | None = None
    since: Since | None = None
    limit: int | str | None = None
    oldest: bool = False
    timeout: Duration | None = None
    mark: bool = True
    ack: bool = False
    since_last_seen: bool = True
    update_seen: bool = True


class Budget(NamedTuple):
    """For a front end whose output is cut: how many bytes it has, and what a message costs."""

    size: Callable[[], int]  # it costs imports, so it is not asked about SMALL_BYTES or less
    cost: Callable[[Message, bool], int]  # the flag: shown as a reminder line
    is_cut: Callable[[Message], bool]  # only a first part is shown, so it is neither marked nor acknowledged


class ReadResult(ListResult[Message]):
    action: str = "read"
    address: Address
    mode: str
    messages: list[Message]  # newest first, as they were before this read
    after: dict[str, Status]  # what this read changes
    acked: list[str]
    remaining: int  # selected, but past the limit or the budget
    accepted: Sequence[Task]  # accepted tasks and acknowledged questions that are still open
    counts: Tally
    timed_out: bool
    marking: bool
    _repeats: set[str]  # a hook has printed these, and may have been heard
    _last_read: Message | None  # if there is no new mail

    def __bool__(self) -> bool:
        return bool(self.messages) and not self.timed_out

    def is_reminder(self, message: Message) -> bool:
        return self.mode == "actionable" and not message.unread

    def may_be_repeat(self, message: Message) -> bool:
        return message.unread and message.message_id in self._repeats

    def read_last(self) -> Message | None:
        return self._last_read

    def _json(self) -> Json:
        counts = self.counts
        return {
            "team": self.address.team,
            "agent": self.address.name,
            "selection_mode": self.mode,
            "history_collapsed": self.mode not in _WITH_HISTORY and counts.history > 0,
            "mutation_applied": bool(self.after),
            "count": len(self.messages),
            "messages": [each.to_json(self.after.get(each.message_id)) for each in self.messages],
            "bucket_counts": {
                "unread": counts.open - counts.pending_ack,
                "pending_ack": counts.pending_ack,
                "history": counts.history,
            },
            "acked": self.acked,
            "timed_out": self.timed_out,
        }

    def _items(self) -> list[Message]:
        return self.messages


@contextmanager
def reading(caller: Caller, selection: Selection, budget: Budget | None = None) -> Iterator[ReadResult]:
    """Yields the mail to show. It is marked, and acked if asked, only if the block ends cleanly."""
    with caller.audited("read") as event:
        address, own = _whose(caller, selection)
        event.update(team=address.team, agent=address.name, session=caller.session)
        query = _query(caller, selection)
        limit = None if selection.limit is None else check_count(selection.limit, "--limit")
        marking = own and selection.mark
        deadline = None if selection.timeout is None else time.monotonic() + parse_duration(selection.timeout)
        while True:
            timed_out = not _await_mail(caller, address, query, deadline, marking)
            if caller.cancelled():
                marking, timed_out, limit = False, True, 0  # nobody is left to show it to
            with ExitStack() as stack:
                claim = (
                    stack.enter_context(claims.claim(caller, address, wait=_lock_wait(deadline))) if marking else None
                )
                inbox = caller.inbox(address)
                free = claims.untaken(caller, address, query) if claim else query
                if deadline is not None and not timed_out and not _has_mail(inbox, free):
                    continue  # another consumer got there first
                result = _choose(caller, inbox, selection, free, limit=limit, budget=budget, claim=claim)
                result.timed_out = timed_out
                event.update(outcome="timeout" if timed_out else "ok", count=len(result.messages))
                event.update(marked=[each.message_id for each in claim.taken][:100] if claim else None)
                yield result
            break
        if result.acked:
            from atm.mail import ack

            acked = set(result.acked)
            ack.acknowledge_all(caller, address, [each for each in result.messages[::-1] if each.message_id in acked])
            event.update(acked=result.acked[:100])


def _lock_wait(deadline: float | None) -> float:
    """Another consumer that is stuck must not stretch a time-out by more than a second."""
    if deadline is None:
        return limits.LOCK_SECONDS
    return min(max(deadline - time.monotonic(), 1), limits.LOCK_SECONDS)


def _whose(caller: Caller, selection: Selection) -> tuple[Address, bool]:
    if selection.mode not in MODES:
        raise Refused(f"{selection.mode!r} is not a way to read", f"Use one of {', '.join(MODES)}.")
    if selection.target is None:
        me: Address | None = (mine := identity.find(caller, acting=True).address)
        address = directory.with_inbox(caller, mine._replace(team=caller.team or mine.team))
    else:
        team = directory.team_named_in(caller, selection.target) or identity.team_in_view(caller)
        address = directory.resolve(caller, selection.target, team, outsiders=True)
        me = None
        with suppress(NoIdentity, NoTeam):
            me = identity.find(caller, target_team=address.team, needed=False).address  # --team is the target's
    if address.machine:
        raise Refused(f"the inbox of {address} is on another machine", "See what you sent with `atm show ID`.")
    if selection.ack and not (address == me and selection.mark):
        raise Refused("--ack works only on your own inbox, and not with --no-mark", "Leave out --ack.")
    if roster.load(team_folder := caller.root.team(address.team)) is None:
        caller.warn(f"{roster.missing(team_folder)}. Run `atm doctor --fix`.")
    return address, address == me


def _query(caller: Caller, selection: Selection) -> Query:
    everything = selection.mode == "actionable_with_history" and not selection.since_last_seen
    return Query(
        "all" if everything else selection.mode,
        sender=None if selection.sender is None else directory.sender_filter(caller, selection.sender),
        since=None if selection.since is None else parse_since(selection.since, clock.now()),
    )


def _has_mail(inbox: Inbox, query: Query) -> bool:
    """Whether a wait is over. Mail that was already seen and is only pending does not end it."""
    fresh = query._replace(view="unread_only") if query.view == "actionable" else query
    return next(inbox.index.select(fresh, limit=1), None) is not None


def _await_mail(caller: Caller, address: Address, query: Query, deadline: float | None, marking: bool) -> bool:
    paths = [*claims.prepare(caller, address), unconfirmed.folder(caller, address).path]
    if deadline is None:
        return True
    from atm.mail.waiting import until
    from atm.model.presence import ANY_MAIL

    def arrived() -> bool:
        claims.prepare(caller, address, new_command=False)
        return _has_mail(caller.inbox(address), claims.untaken(caller, address, query) if marking else query)

    takes_all = query in (Query("actionable"), Query("unread_only"))
    with caller.extensions.listening(address, ANY_MAIL if takes_all else "some") if marking else nullcontext():
        return until(caller, address.team, arrived, lambda: paths, deadline - time.monotonic())


def _choose(
    caller: Caller,
    inbox: Inbox,
    selection: Selection,
    query: Query,
    *,
    limit: int | None,
    budget: Budget | None,
    claim: claims.Claim | None,
) -> ReadResult:
    now, counts = clock.now(), inbox.tally()
    if budget:
        messages = _within(budget, inbox, query, oldest=selection.oldest, limit=limit, now=now)
    else:
        chosen = inbox.index.select(query, newest_first=not selection.oldest, limit=limit)
        messages = list(claims.deliverable(chosen, now))
        if selection.oldest:
            messages.reverse()
    after, acked = {}, []
    whole = [each for each in messages if not (budget and each.unread and budget.is_cut(each))]
    for message in whole if claim else ():
        assert claim
        status = states.apply(message.status, "read", timestamp(now), pending=claim.makes_pending(message))
        if selection.ack and status.owes_ack:
            status = states.apply(status, "ack", timestamp(now))
            acked.append(message.message_id)
        if status != message.status:
            after[message.message_id] = status
    if claim:
        claim.take(whole[::-1])
        if whole and selection.update_seen:
            claim.seen = max(each.sent_at for each in whole)
    _report_damage(caller, inbox, counts)
    cut = budget is not None or limit is not None
    remaining = max(inbox.index.count(query) - len(messages), 0) if cut else 0
    accepted = []
    if counts.owed:
        from atm.mail import attempts

        accepted = attempts.accepted_by(caller, inbox.address)
    return ReadResult(
        address=inbox.address,
        mode=selection.mode,
        messages=messages,
        after=after,
        acked=acked[::-1],
        remaining=remaining,
        accepted=accepted,
        counts=counts,
        timed_out=False,
        marking=claim is not None,
        _repeats=unconfirmed.ids_in(unconfirmed.batches(caller, inbox.address)) if claim and budget else set(),
        _last_read=_last_read(inbox) if claim and budget and not any(each.unread for each in messages) else None,
        warnings=caller.warnings,
    )


def _within(budget: Budget, inbox: Inbox, query: Query, *, oldest: bool, limit: int | None, now: int) -> list[Message]:
    """As many whole messages as fit, newest first. There is always room for one."""
    most = limits.READ_BYTES // 20  # no message costs less
    reminding = query.view == "actionable"
    if limit is not None:
        limited = inbox.index.select(query, newest_first=not oldest, limit=min(limit, most))
        passes = [(limited, not oldest)]
    elif reminding:
        # New mail first, so that a pile of reminders cannot crowd it out.
        views = ("unread_only", "already_seen")
        passes = [(inbox.index.select(query._replace(view=view), limit=most), False) for view in views]
    else:
        newest_first = query.view in _WITH_HISTORY and not oldest
        passes = [(inbox.index.select(query, newest_first=newest_first, limit=most), newest_first)]
    messages: list[Message] = []
    used = 0
    for candidates, newest_first in passes:
        fitting: list[Message] = []
        for message in claims.deliverable(candidates, now):
            cost = budget.cost(message, reminding and not message.unread)
            if used + cost > limits.SMALL_BYTES and used + cost > budget.size() and (messages or fitting):
                break
            fitting.append(message)
            used += cost
        messages += fitting if newest_first else fitting[::-1]
    return messages


def _last_read(inbox: Inbox) -> Message | None:
    latest = inbox.index.select(Query(), newest_first=True, limit=5)
    return next(
        (each for each in latest if each.status.state in states.REACHED["read"] and not each.status.cleared_at), None
    )


def _report_damage(caller: Caller, inbox: Inbox, counts: Tally) -> None:
    for first in inbox.damage(1):
        many = plural(max(counts.damaged, 1), "line")
        step = "Upgrade atm to read it." if first.newer else "It is kept on disk; see `atm doctor`."
        caller.warn(f"skipped {many} of {inbox.path} (line {first.line}: {first.cause}). {step}")
