"""Expiry and missed deadlines. With no daemon, whoever looks next deals with them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack

from atm.caller import Caller
from atm.model import records
from atm.model.address import LEAD, SYSTEM, Address
from atm.model.errors import Busy
from atm.model.ids import derived_id
from atm.model.message import Message
from atm.model.records import Record
from atm.model.text import shell_word
from atm.model.times import parse_timestamp
from atm.store import clock, files, markers
from atm.store.index import Query
from atm.tasks.task import group_tasks

_SEND_MILLIS = 60_000  # an alarm this young may belong to a send that is still under way
_RECHECK_SECONDS = 1.0


def sweep(caller: Caller, team: str, also: Iterable[Address] = ()) -> None:
    """Deal with whatever is due in the team. `also` covers mail that came with no alarm."""
    now = clock.now()
    with caller.best_effort("deadlines were not checked"):
        rung = markers.alarms(caller.root.team(team), now)
        for address in dict.fromkeys([*(alarm.inbox for alarm in rung), *also]):
            with caller.best_effort(f"the deadlines of {address} were not checked"):
                next_due = caller.inbox(address).tally().next_due
                if next_due is not None and next_due <= now and not _settle(caller, address, now):
                    continue
                for alarm in rung:
                    if alarm.inbox == address and not _in_flight(caller, alarm, now):
                        files.remove(alarm.path)


def seconds_until_due(caller: Caller, team: str) -> float:
    """How long a waiter may sleep before it must sweep again. Others can set an alarm at any time."""
    alarms = markers.alarms(caller.root.team(team))
    soonest = [(alarm.moment - clock.now()) / 1000 for alarm in alarms]
    return min([_RECHECK_SECONDS, *(left + 0.005 for left in soonest if left > 0)])


def _in_flight(caller: Caller, alarm: markers.Alarm, now: int) -> bool:
    try:
        made = os.lstat(alarm.path).st_mtime_ns
        written = os.lstat(caller.inbox(alarm.inbox).path).st_mtime_ns
    except FileNotFoundError:
        return False
    return written < made and abs(now - made // 1_000_000) < _SEND_MILLIS


def _settle(caller: Caller, address: Address, now: int) -> bool:
    """False if something must wait for the next sweep."""
    from atm.mail import post

    caller.extensions.before_read(address)  # a linked team may have shown it in time
    inbox = caller.inbox(address)
    told = []
    finished = True
    with inbox.settle_lock(), ExitStack() as stack:
        try:
            stack.enter_context(inbox.claim_lock(wait=0))
            being_read = False
        except Busy:
            being_read = True  # a consumer may have taken it in time, and be about to mark it
        ids: dict[str, list[str]] = {"expired": [], "overdue": []}
        for message in list(inbox.index.select(Query("unsettled", due_by=now))):
            expired = message.unread and message.expires_at and parse_timestamp(message.expires_at) <= now
            if expired and being_read:
                finished = False
                continue
            kind = "expired" if expired else "overdue"
            # The alerts come first and have derived ids, so a crash neither drops nor doubles one.
            for to, alert in alerts(caller, message, kind, now):
                if post.can_receive(caller, to):
                    told.append(post.store_once(caller, to, alert))
            ids[kind].append(message.message_id)
        if events := [records.event(kind, found, now) for kind, found in ids.items() if found]:
            inbox.append(*events)
    for to, alert, new in told:
        post.announce(caller, to, alert, new, in_passing=True)
    return finished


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
    tasks = group_tasks(caller.inbox(message.to).index.select(Query(task=message.task_id)))
    dated = [each for each in tasks[0].messages if each.due_at]
    return bool(dated) and dated[-1].message_id != message.message_id
