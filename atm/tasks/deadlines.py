"""Expiry and missed deadlines. With no daemon, whoever looks next deals with them."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from contextlib import ExitStack

from atm.caller import Caller
from atm.model import records
from atm.model.address import HUMAN, LEAD, SYSTEM, Address
from atm.model.errors import Busy
from atm.model.ids import derived_id
from atm.model.message import Message
from atm.model.records import Record
from atm.model.text import shell_word
from atm.model.times import parse_timestamp
from atm.store import clock, files, markers
from atm.store.index import Query
from atm.store.layout import Team

_SEND_MILLIS = 60_000  # an alarm this young may belong to a send that is still under way
_MOST_ALARMS = 64
_BATCH = 250  # messages under one hold of the lock, with one flush for each inbox


def sweep(caller: Caller, team: str, also: Iterable[Address] = ()) -> None:
    """Deal with whatever is due in the team. `also` covers mail that came with no alarm."""
    now, folder = clock.now(), caller.root.team(team)
    with caller.best_effort("deadlines were not checked"):
        alarms = markers.alarms(folder)
        # An inbox needs only its next alarm, so a pile of later ones is thinned out before every look pays for it.
        crowded = len(alarms) > _MOST_ALARMS
        spent: dict[Address, list[markers.Alarm]] = {address: [] for address in also}
        if caller.inbox(person := Address(HUMAN, team)).exists:
            spent.setdefault(person, [])
        for alarm in alarms:
            if alarm.moment <= now or crowded:
                spent.setdefault(alarm.inbox, []).append(alarm)
        for address, its in spent.items():
            with caller.best_effort(f"the deadlines of {address} were not checked"):
                its = [alarm for alarm in its if not _in_flight(caller, alarm, now)]
                next_due = caller.inbox(address).tally().next_due
                nothing_due = (next_due is None or next_due > now) and not _missed_defaults(caller, address)
                if nothing_due or _report_all(caller, address, now):
                    _replace_alarms(caller, folder, address, its)


def drop_alarms(caller: Caller, messages: list[Message]) -> None:
    """For mail that has ended before its time."""
    to, sender = messages[0].to, messages[0].sender
    moments = {parse_timestamp(at) for each in messages for at in (each.due_at, each.expires_at) if at}
    for name in {each.team for each in (to, sender) if not each.machine} if moments else ():
        with caller.best_effort("an old deadline's file was not removed"):
            team = caller.root.team(name)
            alarms = [markers.alarm(team, moment, to) for moment in moments]
            _replace_alarms(caller, team, to, [alarm for alarm in alarms if os.path.lexists(alarm.path)])


def _replace_alarms(caller: Caller, team: Team, address: Address, spent: list[markers.Alarm]) -> None:
    """The inbox's next alarm is set first, since it may have been thinned out."""
    if not spent:
        return
    if (next_due := caller.inbox(address).tally().next_due) is not None:
        markers.set_alarm(team, next_due, address)
    for alarm in spent:
        if alarm.moment != next_due:
            files.remove(alarm.path)


def _in_flight(caller: Caller, alarm: markers.Alarm, now: int) -> bool:
    try:
        made = os.lstat(alarm.path).st_mtime_ns
        written = os.lstat(caller.inbox(alarm.inbox).path).st_mtime_ns
    except FileNotFoundError:
        return False
    young = abs(now - made // 1_000_000) < _SEND_MILLIS
    return young and (written < made or alarm.moment > now)


def _report_all(caller: Caller, address: Address, now: int) -> bool:
    """False if something must wait for the next sweep."""
    caller.extensions.before_read(address)  # a linked team may have shown it in time
    while reported := _report_some(caller, address, now):
        if reported == _BATCH:
            time.sleep(0.01)  # lets in whoever waits for the lock
    return not caller.inbox(address).index.count(Query("unsettled", due_by=now))


def _report_some(caller: Caller, address: Address, now: int) -> int:
    from atm.mail import claim, post

    inbox = caller.inbox(address)
    told: list[post.Stored] = []
    with inbox.state_lock(), ExitStack() as stack:
        try:
            stack.enter_context(inbox.claim_lock(wait=0))
            being_read = False
        except Busy:
            being_read = True  # a consumer may have taken it in time, and be about to mark it
        ids: dict[str, list[str]] = {"expired": [], "overdue": []}
        batches: dict[Address, list[Record]] = {}
        answered: list[Record] = []
        # What a hook gave an agent in time is left until it is confirmed or released.
        due = claim.untaken(caller, address, Query("unsettled", due_by=now))
        for message in [*inbox.index.select(due, limit=_BATCH, brief=True), *_missed_defaults(caller, address)]:
            expired = message.has_run_out(now)
            if expired and being_read:
                continue
            if message.default and message.status.owes_work and not _has_answer(caller, message):
                answer = _default_answer(message, now)
                batches.setdefault(message.sender, []).append(answer)
                details = {"note": answer["message_id"], "by": str(records.sender_of(answer))}
                answered.append(records.event("answered", [message.message_id], now, **details))
                continue
            kind = "expired" if expired else "overdue"
            for to, alert in alerts(caller, message, kind, now):
                batches.setdefault(to, []).append(alert)
            ids[kind].append(message.message_id)
        # The alerts come first and have derived ids, so a crash neither drops nor doubles one.
        for to, batch in batches.items():
            if post.can_receive(caller, to):
                fresh = post.store(caller, to, batch, once=True)
                told += [post.Stored(to, alert, new) for alert, new in zip(batch, fresh, strict=True)]
        if events := [*answered, *(records.event(kind, found, now) for kind, found in ids.items() if found)]:
            inbox.append(*events)
    for to, alert, new in told:
        post.announce(caller, to, alert, new, in_passing=True)
    return len(answered) + sum(map(len, ids.values()))


def _missed_defaults(caller: Caller, address: Address) -> list[Message]:
    """0.1.0 knows no defaults. If it looks first, it records such a question as overdue and removes its alarm."""
    inbox = caller.inbox(address)
    overdue = inbox.index.select(Query("overdue_questions"), brief=True) if inbox.tally().owed else ()
    return [each for each in overdue if each.default and not _has_answer(caller, each)]


def _has_answer(caller: Caller, question: Message) -> bool:
    """A reply is stored before the record that settles its question."""
    replies = Query(reply_to=question.message_id, sender=question.to.key)
    return any(each.kind == "answer" for each in caller.inbox(question.sender).index.select(replies))


def _default_answer(question: Message, now: int) -> Record:
    """It is from atm, so that it never passes for a choice that someone made."""
    return records.message(
        derived_id("default", question.message_id, question.to.key),
        Address(SYSTEM, question.sender.team),
        now,
        f"{question.to.seen_from(question.sender.team)} did not answer in time, so your default stands: "
        f"{question.default}. Nobody chose it.",
        kind="answer",
        in_reply_to=question.message_id,
        thread=question.thread,
        choice=question.default,
        defaulted=True,
    )


def alerts(caller: Caller, message: Message, kind: str, now: int) -> list[tuple[Address, Record]]:
    name = shell_word(message.task_id or message.short_id)
    about = f"{(message.status.role or 'message').capitalize()} {name} to {message.to}"
    if kind == "expired":
        text = f"{about} expired unread."
        told = [message.sender] if message.status.role else []
    else:
        lacking = "not acknowledged" if message.status.owes_ack else "still open"
        text = f"{about} is overdue and {lacking}."
        told = [] if _deadline_moved(caller, message) else [message.sender, Address(LEAD, message.to.team)]
    text += f" See `atm show {name}`."  # not quoted, since it may yet be retracted
    found = []
    # Each machine tells only its own members: both hold the message, and both see the time pass.
    for to in dict.fromkeys(each for each in told if not each.machine):
        if to.team == message.to.team and message.to.machine and to != message.sender:
            continue
        alert_id = derived_id(kind, message.message_id, message.to.key)
        about_it = {"in_reply_to": message.message_id, "thread": message.thread, "task_id": message.task_id}
        sender = Address(SYSTEM, to.team)
        found.append((to, records.message(alert_id, sender, now, text, kind="notice", atmAlertKind=kind, **about_it)))
    return found


def _deadline_moved(caller: Caller, message: Message) -> bool:
    if message.status.role != "task":
        return False
    from atm.mail import attempts

    dated = [each for each in attempts.round_of(caller, message).messages if each.due_at]
    return bool(dated) and dated[-1].message_id != message.message_id
