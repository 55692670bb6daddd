"""The one delivery routine behind every client's hooks.

A client drops the output of a hook that overruns, so all slow work comes before the mail is printed.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from atm.agents import hook_shortcut, presence, registration, turn_end
from atm.agents.adapters.base import BY_FILE, END, FILE, PROMPT, START, TOOL, TURN_END, Adapter, Event, Reply
from atm.agents.hook_shortcut import BUSY, IDLE
from atm.agents.session import Session, SessionInfo
from atm.caller import Caller
from atm.mail import claim as claims
from atm.model import records
from atm.model.address import Address
from atm.model.errors import Busy
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.render import frame
from atm.store import clock, files
from atm.store.index import Query

# An interrupted turn fires no hook, so a session that has been silent this long is woken like an idle one.
SILENT_MILLIS = 60_000


Show = Callable[[Reply], None]


def handle(caller: Caller, adapter: Adapter, event: Event, show: Show, fields: Json) -> None:
    """`show` raises unless the reply got out. `fields` gathers what the audit log is told."""
    last = Session(caller.root, caller.session or "").activity()
    if event.moment == FILE and last.seen and last.state == hook_shortcut.GONE:
        return  # this hook runs in the background, and may outlive its session
    if (current := registration.arrive(caller, adapter, starting=event.moment == START)) is None:
        return
    fields.update(team=current.me.team, agent=current.me.name)
    if event.moment == END:
        claims.prepare(caller, current.me)  # a linked team's files go when its client does
        registration.leave(caller, current, for_good=not event.cleared)
    elif event.moment in (START, PROMPT, TOOL, TURN_END, FILE):
        _Hook(caller, adapter, event, current, show, fields).run()


def undelivered(caller: Caller, me: Address, info: SessionInfo) -> Iterator[Message]:
    """Unread mail, oldest first, less what this session has been told is too long for a hook."""
    inbox = caller.inbox(me)
    unread = inbox.index.select(Query("unread_only")) if inbox.tally().unread else ()
    return (each for each in claims.deliverable(unread, clock.now()) if each.message_id not in info.announced)


def first_waking(caller: Caller, me: Address, info: SessionInfo) -> Message | None:
    return next((each for each in undelivered(caller, me, info) if records.wakes(each.record)), None)


class _Hook:
    def __init__(
        self,
        caller: Caller,
        adapter: Adapter,
        event: Event,
        current: registration.MemberSession,
        show: Show,
        fields: Json,
    ) -> None:
        self.caller, self.event, self.show, self.fields = caller, event, show, fields
        self.current, self.me, self.session, self.info = current, current.me, current.session, current.info
        self.team = caller.root.team(self.me.team)
        self.held = os.path.lexists(presence.hold_path(self.team, self.me.name))
        self.adapter = adapter
        self.duties = True

    def run(self) -> None:
        moment, activity = self.event.moment or "", self.current.activity
        state, ends = hook_shortcut.state_after(moment, activity.state, activity.ends)
        if (
            moment == START and not (self.event.compacted or self.adapter.starts_at_first_prompt)
        ) or state == hook_shortcut.GONE:
            state = IDLE
        if moment != FILE or state != activity.state:
            self.session.set_state(BUSY if moment == TURN_END else state, ends)
        paths = claims.prepare(self.caller, self.me)
        if moment == START:
            self._start(paths)
        elif moment == TURN_END:
            self._end_turn(ends)
        elif moment == FILE:
            resting = state == IDLE or clock.now() - activity.seen > SILENT_MILLIS
            # A busy session gets it from its next hook, and one that is about to exit would lose it.
            if resting and not self.current.headless and self._has_waking_mail() and self._deliver():
                self.session.set_state(BUSY)
        elif not self.held:
            self._deliver("" if self.info.introduced else self._introduction(0))
        self._save_info(paths)

    def _start(self, paths: list[str]) -> None:
        """No mail is taken yet: the model sees this only once a turn begins, and one may never begin."""
        if self.held and self.adapter.own_route != BY_FILE:
            return
        self.session.ring()
        text = "" if self.held else self._introduction(self.caller.inbox(self.me).tally().unread)
        self._show(text, [*paths, self.session.bell_path])
        self.info = self.info._replace(introduced=not self.held)

    def _end_turn(self, ends: int) -> None:
        may_continue = ends <= self.adapter.most_continuations(self.caller.environ)
        if may_continue and self._has_waking_mail() and self._deliver():
            return
        if not self.held:
            reminded, ignored = turn_end.remind(self.caller, self.me, self.info.announced)
            # After a block the turn is left to end, and the reminder wakes the agent like any other mail.
            if reminded and may_continue and not self.event.continued and self._deliver():
                return
            turn_end.tell_senders(self.caller, self.me, ignored)
            self.duties = reminded
        self.session.set_state(IDLE, ends)

    def _has_waking_mail(self) -> bool:
        return not self.held and first_waking(self.caller, self.me, self.info) is not None

    def _deliver(self, introduction: str = "") -> bool:
        """Print what fits, then mark just that. Says whether anything was printed."""
        with ExitStack() as stack:
            claim = None
            if next(undelivered(self.caller, self.me, self.info), None):
                try:
                    claim = stack.enter_context(claims.claim(self.caller, self.me, wait=0))
                except Busy:
                    claim = None  # another consumer is showing it
            text, announced = self._choose(claim, frame.size(introduction)) if claim else ("", [])
            if not (text or introduction):
                return False
            taken = [each.message_id for each in claim.taken] if claim else []
            self.fields.update(message_ids=taken, announced=announced or None)
            self._show("\n".join(filter(None, [introduction, text])))
            introduced = self.info.introduced or bool(introduction)
            self.info = self.info._replace(introduced=introduced, announced=[*self.info.announced, *announced])
        if text:
            self.caller.log("hook", "delivered", self.fields)
        return True

    def _choose(self, claim: claims.Claim, used: int) -> tuple[str, list[str]]:
        """The framed mail, and the ids of the messages that it only announces."""
        unread = claim.inbox.tally().unread
        most = self.adapter.hook_bytes - frame.size(frame.mail(self.me, [], unread))
        room = most - used
        entries, announced, passed = [], [], 0
        for message in claim.unread():
            if message.message_id in self.info.announced:
                passed += 1
                continue
            entry = frame.entry(message, claim.now)
            if huge := frame.size(entry) > most:
                entry = frame.too_long(message, claim.now)
            if (room := room - frame.size(entry)) < 0:
                break
            entries.append(entry)
            if huge:
                announced.append(message.message_id)
                continue
            claim.take([message])
            if message.record.get("notify_when_idle"):  # it may have been appended by another program
                files.touch(presence.idle_request_path(self.team, self.me.name, message.message_id))
        left = unread - passed - len(entries) if room < 0 else 0
        return frame.mail(self.me, entries, left) if entries else "", announced

    def _introduction(self, unread: int) -> str:
        return registration.introduction(self.caller, self.current, unread)

    def _show(self, text: str, watch: list[str] | None = None) -> None:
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
        info = self.info._replace(
            announced=self.info.announced if counts.unread else [],
            surroundings=hook_shortcut.surroundings(caller.environ),
            stamps=stamps,
            due_folder=self.team.file("due"),
            next_due=counts.next_due or 0,
            linked=len(paths) > 1,
            unread=unread,
            waking=unread and first_waking(caller, self.me, self.info) is not None,
            duties=duties and not held,
        )
        self.session.save(info)
