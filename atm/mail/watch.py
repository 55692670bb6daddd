"""Following new mail and changes of presence. Nothing is marked."""

from __future__ import annotations

from collections.abc import Iterator

from atm.caller import Caller
from atm.mail.waiting import until
from atm.model.address import Address
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.model.presence import Presence
from atm.model.times import timestamp
from atm.store import clock
from atm.store.index import Query
from atm.teams import identity

_PRESENCE_SECONDS = 0.5
_REMEMBERED = 50


class WatchEvent(NamedTuple):
    """A new message for `address`, or else its new presence."""

    address: Address
    timestamp: str
    message: Message | None = None
    presence: str | None = None
    reason: str | None = None  # why it is blocked
    until: int | None = None  # when it will be tried again

    def to_json(self) -> Json:
        shown = {"action": "watch", "team": self.address.team, "agent": self.address.name}
        if self.message:
            return shown | {"event": "message"} | self.message.to_json()
        why = {"reason": self.reason} if self.reason else {}
        why |= {"until": timestamp(self.until)} if self.until else {}
        return shown | {"event": "presence", "timestamp": self.timestamp, "presence": self.presence, **why}


def watch(caller: Caller, *, everyone: bool = False) -> Iterator[WatchEvent]:
    """Events from the moment of this call, until the caller is cancelled."""
    with caller.audited("watch", quiet=True):
        me = None if everyone else identity.me(caller)
        watcher = _Watcher(caller, me.team if me else identity.team_in_view(caller), me)
    return watcher.follow()


class _Watcher:
    def __init__(self, caller: Caller, team: str, me: Address | None) -> None:
        self.caller, self.team, self.me = caller, caller.root.team(team), me
        # The latest ids of each inbox, newest first. Offsets would not survive a `gc`.
        self.latest: dict[Address, list[Message]] = {}
        self.marks: dict[Address, str] = {}
        for address in self._inboxes():
            chosen = caller.inbox(address).index.select(Query(), newest_first=True, limit=_REMEMBERED)
            self.latest[address] = list(chosen)
        self.presence = self._presence()

    def follow(self) -> Iterator[WatchEvent]:
        caller, events = self.caller, list[WatchEvent]()

        def happened() -> bool:
            events[:] = self._events()
            return bool(events)

        def watched() -> list[str]:
            return [caller.inbox(address).path for address in self._inboxes()]

        with caller.audited("watch", quiet=True):
            while not caller.cancelled():
                caller.extensions.run_due(self.team.name)
                if until(caller, self.team.name, happened, watched, _PRESENCE_SECONDS):
                    yield from events

    def _events(self) -> Iterator[WatchEvent]:
        for address in self._inboxes():
            self.caller.extensions.before_read(address)
            for message in self._new_in(address):
                yield WatchEvent(address, message.timestamp, message)
        before, self.presence = self.presence, self._presence()
        for name, now in self.presence.items():
            if now.state != before.get(name, Presence()).state:
                address = self.team.address(name)
                yield WatchEvent(address, timestamp(clock.now()), None, now.state, now.reason, now.until)

    def _inboxes(self) -> list[Address]:
        return [self.me] if self.me else [*map(self.team.address, self.team.inbox_names())]

    def _presence(self) -> dict[str, Presence]:
        return {name: self.caller.extensions.presence(self.team.address(name)) for name in self.team.inbox_names()}

    def _new_in(self, address: Address) -> list[Message]:
        inbox, latest = self.caller.inbox(address), self.latest.get(address, [])
        mark = inbox.tally().mark
        if mark == self.marks.get(address, ""):
            return []
        self.marks[address] = mark
        anchor = next((each for each in latest if inbox.message(each.message_id)), None)
        query = Query(after=anchor.message_id) if anchor else Query(since=latest[0].sent_at if latest else None)
        new = list(inbox.index.select(query))
        self.latest[address] = [*reversed(new), *latest][:_REMEMBERED]
        return new
