"""The one delivery routine behind every client's hooks.

A client drops the output of a hook that overruns, so all slow work comes before the mail is printed. Most hooks
follow a tool call, so what only a start or an end needs is imported there.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

from atm.agents.adapters.base import (
    ANSWERED,
    BY_FILE,
    BY_PLUGIN,
    COMPACTION,
    END,
    FAILURE,
    FILE,
    INTERRUPT,
    JOB_END,
    JOB_START,
    PERMISSION,
    PROMPT,
    START,
    SUBAGENT,
    TOOL,
    TURN_END,
    Adapter,
    Event,
    Reply,
)
from atm.agents.hooks import hook_shortcut
from atm.agents.hooks.hook_shortcut import ASKING, BUSY, GONE, IDLE, RESTING
from atm.agents.sessions import pauses, presence, registration
from atm.agents.sessions.session import Session, SessionInfo
from atm.caller import Caller
from atm.mail import claim as claims
from atm.mail import unconfirmed
from atm.model import records
from atm.model.address import Address
from atm.model.errors import Busy
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.render import frame, present
from atm.store import clock, files
from atm.store.index import Query

Show = Callable[[Reply], None]


def handle(caller: Caller, adapter: Adapter, event: Event, show: Show, fields: Json) -> None:
    """`show` raises unless the reply got out. `fields` gathers what the audit log is told."""
    session = Session(caller.root, caller.session or "")
    last = session.activity()
    if event.moment in (FILE, END) and last.seen and last.state == GONE:
        return  # one runs in the background and may outlive its session, and a client may repeat the other
    if _only_changes_state(adapter, session, event, last.state):
        return
    if event.moment == PROMPT and START not in adapter.events.values():
        event.opens_session = not session.running(session.info(), last)
    if (current := registration.arrive(caller, adapter, event)) is None:
        return
    fields.update(team=current.me.team, agent=current.me.name)
    if event.moment == END:
        from atm.agents.hooks import turn_end

        turn_end.release_mail(caller, current.me, session)
        claims.prepare(caller, current.me, new_command=False)  # a linked team's files go when its client does
        pauses.end(caller.root.team(current.me.team), current.me.name)
        registration.leave(caller, current, for_good=not event.cleared)
    else:
        _Hook(caller, adapter, event, current, show=show, fields=fields).run()
        if event.moment == TOOL:
            hook_shortcut.nothing_to_do(caller.root.path, event)  # leaves the marks that let the next one be skipped


def end_missed_turn(caller: Caller, adapter: Adapter, current: registration.MemberSession, transcript: str) -> None:
    """For a waker that has seen a turn end well, with no hook."""
    event = Event(TURN_END, TURN_END, current.session.id, caller.cwd)
    event.heard, event.transcript = False, transcript
    _Hook(caller, adapter, event, current, show=lambda _: None, fields={}).run()


def undelivered(caller: Caller, me: Address, info: SessionInfo) -> Iterator[Message]:
    """Unread mail, oldest first, less what awaits proof and what this session has been told is too long for a hook."""
    inbox = caller.inbox(me)
    unread = inbox.index.select(claims.untaken(caller, me)) if inbox.tally().unread else ()
    return (each for each in claims.deliverable(unread, clock.now()) if each.message_id not in info.announced)


def first_waking(caller: Caller, me: Address, info: SessionInfo) -> Message | None:
    return next((each for each in undelivered(caller, me, info) if records.wakes(each.record)), None)


def _only_changes_state(adapter: Adapter, session: Session, event: Event, state: str) -> bool:
    """For the events that deliver nothing and need no identity. False for one that needs the whole hook."""
    moment = event.moment
    if moment == TURN_END and JOB_START in adapter.events.values() and session.subagents():
        return True  # it may be a subagent's; the waker sees the session's own
    if not (event.in_subagent or moment in (ANSWERED, COMPACTION, JOB_START, JOB_END)):
        return False
    if state == GONE:
        return True
    if moment == JOB_START:
        session.add_subagent()
        session.save(session.info()._replace(in_subagent=True))
    elif moment == JOB_END:
        session.end_subagent()
        session.save(session.info()._replace(in_subagent=bool(session.subagents())))
    elif moment == COMPACTION and not event.in_subagent:
        session.save(session.info()._replace(introduced=False))
    elif moment == PERMISSION and state == BUSY:  # a subagent's dialogs hold up the same terminal
        session.save(session.info()._replace(reason=event.reason))
        session.set_state(ASKING)
    elif moment in (TOOL, ANSWERED) and state == ASKING:
        session.set_state(BUSY)
    return True


class _Hook:
    def __init__(
        self,
        caller: Caller,
        adapter: Adapter,
        event: Event,
        current: registration.MemberSession,
        *,
        show: Show,
        fields: Json,
    ) -> None:
        self.caller, self.adapter, self.event, self.show, self.fields = caller, adapter, event, show, fields
        self.me, self.session, self.info, self.activity = current
        self.team = caller.root.team(self.me.team)
        self.held = os.path.lexists(presence.hold_path(self.team, self.me.name))
        self.duties = True

    def run(self) -> None:
        moment, before = self.event.moment or "", self.activity
        state, ends = hook_shortcut.state_after(moment, before.state, before.ends)
        awaits_prompt = moment == START and not (self.event.compacted or self.adapter.starts_at_first_prompt)
        if awaits_prompt or state == GONE:
            state = IDLE
        if moment != FILE or state != before.state:
            self.session.set_state(BUSY if moment == TURN_END else state, ends)
        self._judge_last_reply()
        self._count_subagents()
        paths = claims.prepare(self.caller, self.me, new_command=False)
        if self.event.opens_session:
            from atm.agents.hooks import team_alerts

            team_alerts.expect_presence(self.team, self.me.name)
        if self.event.opens_session or moment in (TOOL, TURN_END, PERMISSION, SUBAGENT):  # the model has answered
            pauses.end(self.team, self.me.name)
        if moment == START:
            self._start(paths)
        elif moment == TURN_END:
            self._end_turn(ends)
        elif moment in (FAILURE, INTERRUPT):
            from atm.agents.hooks import turn_end

            trouble = self.adapter.trouble(self.event, self.caller.environ) if moment == FAILURE else None
            self.info = turn_end.cut_short(self.caller, self.me, self.session, self.info, trouble)
        elif moment == PERMISSION:
            self.info = self.info._replace(reason=self.event.reason)
            self.session.save(self.info)
            self.session.set_state(ASKING)
        elif moment == FILE:
            # A busy session gets it from its next hook, and one that is about to exit would lose it.
            pause = pauses.load(self.team, self.me.name)
            may_wake = state in RESTING and not self.info.headless and not (pause and pause.resets)
            if may_wake and self._has_waking_mail() and self._deliver():
                self.session.set_state(BUSY)
        elif not self.held and (moment == PROMPT or not self.info.in_subagent):
            self._deliver("" if self.info.introduced else self._introduction(0))
        self._save_info(paths)

    def _judge_last_reply(self) -> None:
        """Mark what this session was given if this event proves that the turn ran, or else let it come again."""
        moment = self.event.moment
        if moment == FILE and self.activity.state not in RESTING:
            return
        mine = [batch for batch in unconfirmed.batches(self.caller, self.me) if batch.session == self.session.id]
        # A turn that starts from a hook's text passes the prompt hook, where it can still be blocked.
        if moment == PROMPT and mine and all(each[:8] in self.event.prompt for each in unconfirmed.ids_in(mine)):
            return
        if not (mine or self.info.unconfirmed or self.info.introduction_unconfirmed):
            return
        from atm.agents.hooks import transcripts

        proven = moment in (TOOL, TURN_END, PERMISSION, SUBAGENT)
        record = None
        if proven and (mine or self.info.introduction_unconfirmed):
            record = self.adapter.record_of(self.event.transcript, self.caller.environ)
        # The results of tools that run side by side are recorded only when the last has ended.
        too_early = proven and moment != TURN_END and TOOL in self.adapter.may_drop
        dropped = not proven
        for batch in mine:
            if proven and transcripts.has_mail(record, batch.ids, wait=not too_early):
                claims.confirm(self.caller, self.me, batch)
                continue
            dropped = True
            if not too_early:
                unconfirmed.release(batch)
        unintroduced = self.info.introduction_unconfirmed and not (
            proven and transcripts.has_introduction(record, self.me.name, wait=not too_early)
        )
        if too_early and (dropped or unintroduced):
            return
        if self.info.unconfirmed and (dropped or unintroduced):
            introduced = self.info.introduced and not unintroduced
            repeats_notice = moment == PROMPT and any(each[:8] in self.event.prompt for each in self.info.announced)
            self.info = self.info._replace(introduced=introduced)
            if not repeats_notice:
                self.info = self.info._replace(announced=[])
        self.info = self.info._replace(unconfirmed=False, introduction_unconfirmed=False)

    def _count_subagents(self) -> None:
        if SUBAGENT not in self.adapter.events.values() and self.event.moment != START:
            return
        if self.event.moment == SUBAGENT:
            self.session.add_subagent()
        elif self.event.ends_subagent:
            self.session.end_subagent()
        elif self.event.moment not in (TOOL, PERMISSION):
            for path in self.session.subagents():
                files.remove(path)  # one that was refused or interrupted reports no end
        self.info = self.info._replace(in_subagent=bool(self.session.subagents()))

    def _start(self, paths: list[str]) -> None:
        """No mail is taken yet: the model sees this only once a turn begins, and one may never begin."""
        if not self.event.heard or (self.held and self.adapter.own_route not in (BY_FILE, BY_PLUGIN)):
            return
        self.session.ring()
        text = "" if self.held else self._introduction(self.caller.inbox(self.me).tally().unread)
        self._show(text, [*paths, self.session.bell_path])
        self.info = self.info._replace(introduced=not self.held)

    def _end_turn(self, ends: int) -> None:
        from atm.agents.hooks import turn_end

        may_continue = self.event.heard and ends <= self.adapter.most_continuations(self.caller.environ)
        if self.info.headless and not self.adapter.continues_headless:
            may_continue = False
        waker_will_wake = bool(self.info.route) and not self.event.heard
        if (may_continue or waker_will_wake) and not self.held and not self._has_waking_mail():
            turn_end.ask_board(self.caller, self.me)
        if may_continue and self._has_waking_mail() and self._deliver():
            return
        if not (self.held or self.event.awaits_background):
            reminded, ignored = turn_end.remind(self.caller, self.me, self.info.announced)
            reminded = turn_end.remind_of_work(self.caller, self.me) or reminded
            # After a block the turn is left to end, and the reminder wakes the agent like any other mail.
            if reminded and may_continue and not self.event.continued and self._deliver():
                return
            turn_end.tell_senders(self.caller, self.me, ignored)
            self.duties = reminded or bool(ignored)
        self.session.set_state(IDLE, ends)

    def _has_waking_mail(self) -> bool:
        return not self.held and first_waking(self.caller, self.me, self.info) is not None

    def _deliver(self, introduction: str = "") -> bool:
        """Print what fits. Then mark just that, or keep it until it is confirmed. Says whether anything was printed."""
        may_drop = self.event.moment in self.adapter.may_drop
        batch = None
        with ExitStack() as stack:
            claim = None
            if next(undelivered(self.caller, self.me, self.info), None):
                with suppress(Busy):  # another consumer is showing it
                    claim = stack.enter_context(claims.claim(self.caller, self.me, wait=0))
            text, messages, announced = self._choose(claim, frame.size(introduction)) if claim else ("", [], [])
            if not (text or introduction):
                return False
            ids = [each.message_id for each in messages]
            self.fields.update(message_ids=ids, announced=announced or None)
            if may_drop:
                awaited = self.info.introduction_unconfirmed or bool(introduction)
                record = self.adapter.record_of(self.event.transcript, self.caller.environ) or ""
                self.info = self.info._replace(unconfirmed=True, introduction_unconfirmed=awaited, record=record)
                self.session.save(self.info)  # first, so that the next hook takes no shortcut
            if ids:
                batch = unconfirmed.before_printing(self.caller, self.me, ids)
            self._show("\n".join(filter(None, [introduction, text])))
            if batch and may_drop:
                unconfirmed.keep_for(batch, self.session.id)
            elif claim:
                claim.take(messages)
            introduced = self.info.introduced or bool(introduction)
            self.info = self.info._replace(introduced=introduced, announced=[*self.info.announced, *announced])
        if batch and not may_drop:
            files.remove(batch.path)
        if text:
            self.caller.log("hook", "delivered", self.fields)
        return True

    def _choose(self, claim: claims.Claim, used: int) -> tuple[str, list[Message], list[str]]:
        """The framed mail, the messages that it holds whole, and the ids of those that it only announces."""
        unread = claim.inbox.index.count(claims.untaken(self.caller, self.me))
        printed_before = unconfirmed.ids_in(unconfirmed.batches(self.caller, self.me))
        most = self.adapter.hook_limit(self.event.moment, self.caller.environ) - frame.size(frame.mail([], unread))
        room = most - used
        entries, whole, announced, passed = [], [], [], 0
        for message in claim.unread():
            if message.message_id in self.info.announced:
                passed += 1
                continue
            entry = frame.entry(message, claim.now)
            if message.message_id in printed_before:
                entry = f"{unconfirmed.REPEAT}\n{entry}"
            if huge := frame.size(entry) > most:
                entry = frame.too_long(message, claim.now)
            if (room := room - frame.size(entry)) < 0:
                break
            entries.append((message, entry))
            if huge:
                announced.append(message.message_id)
                continue
            whole.append(message)
            if message.record.get("notify_when_idle"):  # it may have been appended by another program
                files.touch(presence.idle_request_path(self.team, self.me.name, message.message_id))
        left = unread - passed - len(entries) if room < 0 else 0
        return frame.mail(present.folded(entries), left) if entries else "", whole, announced

    def _introduction(self, unread: int) -> str:
        from atm.agents.hooks import introduction

        return introduction.text(
            self.caller, self.adapter, self.me, self.session.id, unread=unread, room=self.adapter.hook_bytes
        )

    def _show(self, text: str, watch: list[str] | None = None) -> None:
        if self.adapter.own_route == BY_PLUGIN:
            watch = [self.session.bell_path]  # in every reply, for a session that got its name after it started
        self.show(self.adapter.reply(self.event, text, watch or ()))

    def _save_info(self, paths: list[str]) -> None:
        """Stamp the files first and look second, so that whatever comes in between changes a stamp."""
        caller, name = self.caller, self.me.name
        hold = presence.hold_path(self.team, name)
        stamps = hook_shortcut.stamps(
            [*paths, hold, os.path.dirname(hold), self.team.path, caller.root.file(hook_shortcut.JOINED)]
        )
        held, counts = bool(stamps[hold]), caller.inbox(self.me).tally()
        unread = not held and next(undelivered(caller, self.me, self.info), None) is not None
        duties = (self.duties and counts.pending_ack > 0) or bool(presence.idle_requests(self.team, name))
        if os.path.lexists(self.team.board_active) or caller.inbox(self.me).index.count(Query("accepted")):
            duties = True
        info = self.info._replace(
            announced=self.info.announced if counts.unread else [],
            surroundings=hook_shortcut.surroundings(caller.environ),
            stamps=stamps,
            inbox=paths[0],
            held=held,
            due_folder=self.team.file("due"),
            next_due=counts.next_due or 0,
            linked=len(paths) > 1 or os.path.lexists(pauses.path(self.team, name)),
            unread=unread,
            waking=unread and first_waking(caller, self.me, self.info) is not None,
            duties=duties and not held,
        )
        self.session.save(info)
