"""The waker: a small process that a session's hook starts, and that ends with the client.

It runs outside the agent's sandbox and in the client's environment, so it can wake the client for any
sender, and takes no command or pane from the mail root. Its lock is the proof that the client is alive.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress

from atm.agents.adapters.base import (
    BY_FILE,
    BY_PLUGIN,
    BY_QUEUE,
    BY_TMUX,
    FAILURE,
    PERMISSION,
    TOOL,
    TURN_END,
    Adapter,
    Event,
)
from atm.agents.adapters.trouble import Trouble
from atm.agents.hooks import hook, hook_shortcut, team_alerts, turn_end
from atm.agents.hooks.hook_shortcut import ASKING, BUSY, GONE, RESTING
from atm.agents.sessions import joins, pauses, presence, processes, registration
from atm.agents.sessions.processes import Process
from atm.agents.sessions.session import Activity, Session, SessionInfo, WakeReport, record_failure
from atm.agents.waking import lost_turn, nudge, wake
from atm.caller import Caller
from atm.mail import alerts
from atm.mail import claim as claims
from atm.model import records
from atm.model.address import Address
from atm.model.errors import AtmError
from atm.model.ids import derived_id
from atm.store import clock, events, files
from atm.store.layout import address_in

_TICK_SECONDS = 0.1
_REDRAW_MILLIS = 1000  # the client is still drawing its prompt when its last hook returns
_LONG_TOOL_MILLIS = 60_000
_MARK_MILLIS = 20_000  # then a hook runs in full, and records that the session was seen
_RENUDGE_SECONDS = (120, 480, 1800)  # after a nudge that had no effect
_STALL_SECONDS = 30 * 60
_RETRY_SECONDS = (2, 2, 4, 8, 15, 30)  # after a nudge that could not be given


def watch_client(new_caller: Callable[[], Caller], adapter: Adapter, pid: int, key: str, transcript: str) -> None:
    """Returns once the session or its client has ended."""
    caller = new_caller()
    client = processes.find(pid)
    if client is None or client.key != key:
        return
    waker, ticks = _Waker(new_caller, adapter, client, transcript), 0
    while True:
        if ticks % 10 == 0 and ((found := processes.find(pid)) is None or found.key != key):
            joins.unbind(caller.root, key)
            waker.finish()
            return
        if (activity := waker.session.activity()).state == GONE:
            waker.note_dialog(activity)
            return
        try:
            if ticks % 5 == 0:
                waker.check_quiet_mark(activity)
            if ticks % 50 == 0:
                waker.check_team()
            waker.step(activity)
        except Exception as error:
            with suppress(AtmError, OSError):
                record_failure(caller.root, adapter.name, f"the waker failed: {error}")
            time.sleep(5)
            ticks = -1
        ticks += 1
        time.sleep(_TICK_SECONDS)


def _is_news(trouble: Trouble, pause: pauses.Pause | None, turn: Activity) -> bool:
    """A client that retries shows now one thing and now another, which must not be a pause and an alert each."""
    if pause is None or (pause.cause != trouble.cause and pause.since < turn.seen):
        return True
    return (trouble.asks and not pause.asks) or (trouble.resets or 0) > pause.until


class _Waker:
    def __init__(self, new_caller: Callable[[], Caller], adapter: Adapter, client: Process, transcript: str) -> None:
        self.new_caller, self.adapter, self.client, self.transcript = new_caller, adapter, client, transcript
        self.command = processes.command_of(client, adapter)
        caller = new_caller()
        self.session = Session(caller.root, caller.session or "")
        self.observer = lost_turn.Observer(adapter, client.pid, transcript, caller.environ)
        self.quiet_mark = hook_shortcut.quiet_mark(caller.root.path, client.pid)
        self.info = SessionInfo()
        self.stamps: dict[str, list[int]] = {}
        self.seen = 0
        self.look_at = 0.0  # when to raise deadlines and try again, though nothing has changed
        self.may_have_mail = True  # there may be mail to wake for
        self.nudged: tuple[str, int] = ("", 0)  # the oldest message, and the last hook, at the last nudge
        self.nudges = self.refusals = 0
        self.next_nudge = 0.0
        self.newest = ""  # of the mail that a paused member was last tried for
        self.timer = pauses.Timer()
        self.dialog: tuple[int, str] | None = None  # since when one is open, and what it asks
        self.reported: Activity | None = None  # as stalled

    def check_quiet_mark(self, activity: Activity) -> None:
        """The shell script sees only a newer inbox. Deadlines, a clock that was set back and the rest are seen here."""
        if os.path.lexists(self.quiet_mark):
            fresh = activity.state == BUSY and abs(clock.now() - activity.seen) < _MARK_MILLIS
            if not (fresh and hook_shortcut.unchanged(self.session.info()._asdict())):
                files.remove(self.quiet_mark)

    def check_team(self) -> None:
        """Whatever its own client is doing, since the member in trouble may be any."""
        if (me := address_in(self.session.info().member)) and not me.machine:
            with closing(self.new_caller()) as caller:
                caller.extensions.run_due(me.team)

    def finish(self) -> None:
        """The client has died, so whoever waits for the mail that it held may have it."""
        with suppress(AtmError, OSError):
            files.remove(self.quiet_mark)
            self.note_dialog(Activity())
            if me := address_in(self.session.info().member):
                if len(presence.look(team := self.new_caller().root.team(me.team), me.name).sessions) <= 1:
                    pauses.end(team, me.name)
                if self.observer.turn_ended_well(self.session.activity()):
                    caller = self.new_caller()
                    record = self.adapter.record_of(self.transcript, caller.environ)
                    turn_end.confirm_mail(caller, me, self.session, record)
                turn_end.release_mail(self.new_caller(), me, self.session)

    def note_dialog(self, activity: Activity) -> None:
        if (activity.state == ASKING) == bool(self.dialog):
            return
        before, info = self.dialog, self.session.info()
        self.dialog = None if before else (clock.now(), info.reason)
        if me := address_in(info.member):
            team = self.new_caller().root.team(me.team)
            if before:
                events.append(team, events.DIALOG_END, me.name, reason=before[1], began=before[0])
            else:
                events.append(team, events.DIALOG, me.name, reason=info.reason)

    def _follow_silence(self, activity: Activity) -> None:
        """A turn that stays open while the model refuses, or in which nothing happens."""
        trouble, silent = self.observer.trouble_in_turn(), self.observer.silent_seconds()
        stalled = silent >= _STALL_SECONDS and self.reported != activity
        if not ((trouble or stalled) and (me := address_in(self.session.info().member))):
            return
        with closing(self.new_caller()) as caller:
            there = presence.look(team := caller.root.team(me.team), me.name)
            if there.waiting_for or self.session.activity() != activity:
                return
            if trouble and _is_news(trouble, there.pause, activity):
                pauses.begin(team, me.name, trouble)
            elif stalled and not there.pause:
                team_alerts.no_progress(caller, me, f"{self.session.id} {activity.seen}", silent)
                self.reported = activity

    def _follow_pause(self, caller: Caller, me: Address, activity: Activity) -> None:
        team = caller.root.team(me.team)
        if (pause := pauses.load(team, me.name)) is None:
            return
        if activity.state == BUSY and self.observer.runs_command() and activity.seen > pause.since:
            pauses.end(team, me.name)  # the model has answered, and its first command is a long one
        elif self.timer.seconds_left(pause) <= 0:
            pauses.count_try(team, me.name, pause)
            if activity.state in RESTING:
                text = f"Your last turn was cut short ({pause.reason}). Go on with any task that is still yours."
                again = str(pause.tries) if hook.first_waking(caller, me, self.info) is None else ""
                alerts.store(caller, "resumed", derived_id("resumed", me.key, str(pause.since), again), text, [me])
                self.may_have_mail, self.nudges, self.refusals = True, 0, 0

    def _follow_turn(self, activity: Activity) -> None:
        moment = self.observer.missed_moment(activity)
        if moment in (None, TOOL) and activity.state == BUSY:
            self._follow_silence(activity)
        if moment is None or self.session.activity() != activity:
            return
        if moment == PERMISSION:
            if activity.state == BUSY:
                self.session.save(self.session.info()._replace(reason="a dialog"))
                self.session.set_state(ASKING)
        elif moment == TOOL:
            if activity.state == ASKING:
                self.session.set_state(BUSY)
        elif me := address_in((info := self.session.info()).member):
            with closing(self.new_caller()) as caller:
                if moment == TURN_END:
                    current = registration.MemberSession(me, self.session, info, activity)
                    hook.end_missed_turn(caller, self.adapter, current, self.transcript)
                else:
                    event = Event(moment, moment, self.session.id, caller.cwd)
                    event.transcript, event.reason = self.transcript, "API error"
                    trouble = self.adapter.trouble(event, caller.environ) if moment == FAILURE else None
                    turn_end.cut_short(caller, me, self.session, info, trouble)

    def step(self, activity: Activity) -> None:
        self.note_dialog(activity)
        if activity.state not in RESTING and self.observer.is_due_a_look():
            self._follow_turn(activity)
        # A long command must not put off the team's deadlines.
        if abs(clock.now() - activity.seen) < (_REDRAW_MILLIS if activity.state in RESTING else _LONG_TOOL_MILLIS):
            return
        changed = activity.seen != self.seen or hook_shortcut.stamps(self.stamps) != self.stamps
        if not (changed or time.monotonic() >= self.look_at):
            return
        self.seen, self.info = activity.seen, self.session.info()
        self.look_at = time.monotonic() + 2
        if (me := address_in(self.info.member)) is None or me.machine:
            return
        caller = self.new_caller()
        team = caller.root.team(me.team)
        if not caller.inbox(me).exists:
            return
        presence.arrive(team, me.name, self.session.id)  # again, after a restore of the team's folder
        self._follow_pause(caller, me, activity)
        paths = claims.prepare(caller, me, new_command=False)
        before, self.stamps = self.stamps, hook_shortcut.stamps([*paths, presence.folder(team, me.name).path])
        self.may_have_mail = self.may_have_mail or changed or before != self.stamps
        if self.may_have_mail and activity.state in RESTING:
            self._consider(caller, me, activity, self.stamps[paths[0]], urgent=changed)

    def _consider(self, caller: Caller, me: Address, activity: Activity, inbox: list[int], *, urgent: bool) -> None:
        there = presence.look(caller.root.team(me.team), me.name)
        chosen = wake.to_nudge(there)
        if there.held or (there.pause and there.pause.resets) or chosen is None or chosen.session.id != self.session.id:
            return
        oldest = hook.first_waking(caller, me, self.info)
        if oldest is None:
            self.may_have_mail = False
            return
        if oldest.message_id != self.nudged[0] and activity.seen != self.nudged[1]:
            self.nudges = 0  # the last nudge did its work
        if there.pause:  # it has its own times for a try, and each new message is worth one more
            *_, newest = (each for each in hook.undelivered(caller, me, self.info) if records.wakes(each.record))
            if newest.message_id != self.newest:
                self.newest, self.nudges = newest.message_id, 0
            elif self.nudges:
                return
        problem = ""
        if not (self.nudges or self.refusals) or time.monotonic() >= self.next_nudge or (urgent and not self.nudges):
            problem = self._nudge(caller, me, oldest.message_id, activity)
        elif self.refusals:
            return
        elif self.nudges > 1:
            problem = "earlier tries to wake it had no effect"
        if (report := WakeReport(inbox[0] if inbox else 0, problem)) != self.session.report():
            self.session.save(report)

    def _nudge(self, caller: Caller, me: Address, oldest: str, activity: Activity) -> str:
        """Returns why it could not, if so."""
        route = self.info.route
        if route != BY_FILE:
            route = self.adapter.nudge_route(caller.environ)
        fields = {"team": me.team, "agent": me.name, "session": self.session.id, "route": route}
        try:
            if route in (BY_FILE, BY_PLUGIN):
                self.session.ring()
            elif route == BY_QUEUE:
                nudge.queue(self.command, self.session.id)
            elif route == BY_TMUX:
                nudge.type_into(self.adapter, self.client.pid, caller.environ["TMUX_PANE"])
            else:
                raise nudge.NotNudged("it is not running in tmux")
        except nudge.NotNudged as refusal:
            if str(refusal) != self.session.report().problem:
                caller.log("wake", "skipped", fields, level="warn", message=f"{me} was not woken: {refusal}")
            self.next_nudge = time.monotonic() + _RETRY_SECONDS[min(self.refusals, len(_RETRY_SECONDS) - 1)]
            self.refusals += 1
            return str(refusal)
        caller.log("wake", "nudged", fields)
        self.next_nudge = time.monotonic() + _RENUDGE_SECONDS[min(self.nudges, len(_RENUDGE_SECONDS) - 1)]
        self.nudged, self.nudges, self.refusals = (oldest, activity.seen), self.nudges + 1, 0
        return ""
