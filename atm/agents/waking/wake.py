"""Whether stored mail will reach its recipient. The recipient's own waker does the waking; a sender only asks."""

from __future__ import annotations

import os
import time

from atm.agents.sessions import presence
from atm.caller import Caller
from atm.model import records
from atm.model.address import Address
from atm.model.delivery import HOOKED, LIVE, STORED
from atm.model.light_typing import TYPE_CHECKING
from atm.model.presence import ANY_MAIL, RUNNING
from atm.model.records import Record
from atm.model.times import local_time, parse_timestamp
from atm.store import clock, files

if TYPE_CHECKING:
    from atm.agents.sessions.session import LiveSession, Session

_REPORT_MILLIS = 3000
_FILE_CLOCK_MILLIS = 20  # the times of files lag the clock by a tick
_MARKING_SECONDS = 0.5
_RESTING = ("idle", "failed")


def wake(caller: Caller, to: Address, message: Record) -> str:
    """Called once `message` is stored. Returns the delivery: never more than is known."""
    team = caller.root.team(to.team)
    if message.get("notify_when_idle"):
        files.touch(presence.idle_request_path(team, to.name, message["message_id"]))
    there = presence.look(team, to.name)
    if ANY_MAIL in there.waiting_for or message.get("in_reply_to") in there.waiting_for:
        return LIVE
    if there.worker == RUNNING and not there.held and records.first_status(message).role == "task":
        return LIVE if there.waiting_for else HOOKED
    if there.held:
        if records.wakes(message):
            caller.warn(f"{to.name} has paused delivery, until it runs `atm hold off`")
        return STORED
    if not there.sessions:
        return LIVE if there.last_seen and _was_taken_at_once(caller, to, message) else STORED
    if there.reason and records.wakes(message):
        until = f", until {local_time(there.pause.until, clock.now())}" if there.pause and there.pause.until else ""
        caller.warn(f"stored, but {to.name} is blocked: {there.reason}{until}")
    if there.pause and there.pause.resets:
        return HOOKED
    if not records.wakes(message) or not (chosen := to_nudge(there)) or chosen.activity.state not in _RESTING:
        return HOOKED
    from atm.agents.adapters.base import BY_FILE, BY_PLUGIN

    wakes_itself = chosen.info.route in (BY_FILE, BY_PLUGIN)
    return LIVE if wakes_itself or _was_nudged(caller, to, message, chosen.session) else HOOKED


def to_nudge(there: presence.MemberPresence) -> LiveSession | None:
    """Of a member's sessions, the one whose waker acts, so that two never both do."""
    return next((each for each in there.sessions if each.info.process and each.info.route), None)


def _was_taken_at_once(caller: Caller, to: Address, message: Record) -> bool:
    """A reader can find the mail and stop listening before the sender looks. It marks the mail a moment later."""
    left_at = os.lstat(presence.folder(caller.root.team(to.team), to.name).path).st_mtime_ns // 1_000_000
    if left_at < parse_timestamp(message["timestamp"]) - _FILE_CLOCK_MILLIS:
        return False
    from atm.store.changes import Changes

    inbox = caller.inbox(to)

    def taken() -> bool:
        stored = inbox.message(message["message_id"])
        return stored is not None and not stored.unread

    changes = Changes([inbox.path])
    left_after_the_write = left_at >= os.lstat(inbox.path).st_mtime_ns // 1_000_000
    return taken() or (left_after_the_write and changes.wait(_MARKING_SECONDS) and taken())


def _was_nudged(caller: Caller, to: Address, message: Record, session: Session) -> bool:
    """Wait a moment for the waker's word. The copies of a broadcast share a timestamp, and so one wait."""
    left = min(parse_timestamp(message["timestamp"]) - clock.now(), 0) + _REPORT_MILLIS
    deadline, size = time.monotonic() + left / 1000, os.lstat(caller.inbox(to).path).st_size
    while (report := session.report()).size < size:
        if time.monotonic() >= deadline or session.activity().state not in _RESTING:
            return False
        time.sleep(0.02)
    if report.problem:
        caller.warn(f"stored, but {to.name} is idle and was not woken yet: {report.problem}")
    return not report.problem
