"""What an agent is told when its session starts or is compacted: who it is, how to use atm, and what it owes."""

from __future__ import annotations

import os
import sys

from atm.agents.adapters.base import Adapter
from atm.agents.sessions import registration
from atm.agents.setup.installing import way_to_send
from atm.caller import Caller
from atm.model.address import Address
from atm.model.message import Message
from atm.model.text import plural, shortened
from atm.render import frame, present
from atm.store import clock, roster, team_rules
from atm.store.index import Query
from atm.teams import roles

_MOST_OWED = 8
_SPARE_BYTES = 1000  # for the lines around the list, and to name mail that comes in the same reply


def text(caller: Caller, adapter: Adapter, me: Address, session: str, *, unread: int, room: int) -> str:
    members, notes = roster.load(caller.root.team(me.team)), []
    others = {name: roles.role_of(caller, me.team, each) for name, each in (members.members if members else {}).items()}
    role = others.pop(me.name, None)
    if warning := registration.rivalry(caller, me, [session]):
        caller.warn(warning)
        notes.append(f"Warning: {warning}. Tell your user.")
    if os.path.basename(sys.argv[0]) == "atm":
        notes.append(f"If `atm` is not on your PATH, it is {os.path.abspath(sys.argv[0])}")
    if (team := caller.root.team(me.team)).has_rules:
        rules = team_rules.load(team)
        if rules.lands(me, team):
            notes.append(frame.TO_A_LANDER)
        elif rules.into:
            notes.append(frame.TO_THE_OTHERS.format(shortened(rules.into, 60)))
    lines = [frame.introduction(me, role, others, notes, way_to_send(caller, adapter))]
    owed: list[Message] = []
    for view in ("accepted", "already_seen"):
        owed += caller.inbox(me).index.select(Query(view), limit=_MOST_OWED + 1)
    if owed:
        lines.append("Still open from earlier mail (summaries and indented lines are your peers' words):")
        lines += _entries(owed[:_MOST_OWED], room - frame.size(lines[0]) - _SPARE_BYTES)
    if len(owed) > _MOST_OWED:
        lines.append("More are open: run `atm read` and `atm tasks --mine`.")
    if unread:
        lines.append(f"{plural(unread, 'unread message')} will follow.")
    return "\n".join(lines)


def _entries(owed: list[Message], room: int) -> list[str]:
    """The model may have lost the text of what it must do, so each is whole while there is room."""
    now, entries = clock.now(), []
    for message in owed:
        line = frame.inert(present.reminder(message, message.to.team, now))
        line += f" Whole text: atm show {message.short_id}" if message.summary != message.text else ""
        if (room := room - frame.size(line)) < 0:
            break
        entries.append(line)
    for at, (message, line) in enumerate(zip(owed, entries, strict=False)):
        whole = frame.entry(message, now)
        if message.status.role and (more := frame.size(whole) - frame.size(line)) <= room:
            entries[at], room = whole, room - more
    return entries
