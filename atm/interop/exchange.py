"""Carrying mail between one of our teams and the Claude Code team that it is linked to.

Mail put in a native inbox stays unread here until Claude has taken it out, which it does on showing it.
So whatever is killed, and whenever Claude deletes its folder, the worst outcome is a repeat.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

from atm.caller import Caller
from atm.interop import claude_team, link_file
from atm.interop.claude_team import GUEST_OF, ClaudeTeam, our_id
from atm.interop.foreign_message import Converter
from atm.mail import claim, post
from atm.model import records
from atm.model.address import LEAD, SYSTEM, Address
from atm.model.errors import BadFile
from atm.model.message import Message
from atm.model.presence import ANY_MAIL
from atm.store import clock, roster
from atm.store.index import Query
from atm.store.layout import Team
from atm.store.lock import is_held
from atm.store.roster import Member

FROM_CLAUDE = "claudeTeam"  # on an entry of our roster that came from a linked team
_MOST_WAITING = 100  # in one native inbox, which Claude rewrites whole


def open_exchange(caller: Caller, team: Team) -> Exchange | None:
    """None if the team is not linked, or Claude's team has ended."""
    name = link_file.claude_team(team)
    theirs = ClaudeTeam.open(claude_team.teams_folders(caller.home, caller.environ), name) if name else None
    return Exchange(caller, team, theirs) if theirs else None


class Exchange:
    def __init__(self, caller: Caller, team: Team, theirs: ClaudeTeam) -> None:
        self.caller, self.team, self.theirs = caller, team, theirs

    def introduce(self) -> None:
        """Put each team's members on the other's roster."""
        ours = roster.load(self.team)
        if ours is None:
            return
        if self._strangers(ours):
            with roster.editing(self.team) as ours:
                for member in self._strangers(ours):
                    self.caller.inbox(self.team.address(member.name)).create()
                    known = {key: member.entry.get(key) for key in ("agentType", "model", "joinedAt", "cwd")}
                    entry = {"name": member.name, "agentId": f"{member.name}@{self.team.name}", **known}
                    ours.add({key: value for key, value in entry.items() if value} | {FROM_CLAUDE: self.theirs.name})
        # A teammate of an earlier session is left out, so that Claude can spawn that name again.
        guests = [each.name for each in ours.members.values() if FROM_CLAUDE not in each.entry and not each.machine]
        self.theirs.set_guests(self.team.name, guests)

    def pairs(self) -> list[tuple[Address, Member]]:
        """Each member that both rosters have: our address for it, and Claude's entry."""
        ours = roster.load(self.team)
        members = [each for each in ours.members.values() if not each.machine] if ours else []
        found = ((self.team.address(each.name), self.theirs.roster.find(each.name)) for each in members)
        return [(address, member) for address, member in found if member]

    def is_native(self, member: Member) -> bool:
        """Whether a Claude session reads this member's native inbox, so that atm must leave its mail there."""
        ours = roster.load(self.team)
        entry = ours.find(member.name) if ours else None
        came_from_there = entry is not None and FROM_CLAUDE in entry.entry and member.name != LEAD
        return self.theirs.runs(member) or (came_from_there and GUEST_OF not in member.entry)

    def run(self) -> dict[str, set[str]]:
        """Both directions, for everyone. Returns the ids that Claude is about to show, by member."""
        with self.caller.best_effort(f"the rosters of {self.team.name} and {self.theirs.name} differ"):
            self.introduce()
        served = {}
        for address, member in self.pairs():
            with self.caller.best_effort(f"the Claude Code inbox of {member.name} was skipped"):
                if not self.is_native(member):
                    self._collect(address, member)
                elif (ids := self._hand_over(address, member)) and self.theirs.polls(member):
                    served[address.name] = ids
        return served

    def problems(self) -> Iterator[str]:
        """What `run` passes over in Claude's inboxes. It changes nothing."""
        for _, member in self.pairs():
            native = self.is_native(member)
            try:
                for entry in self.theirs.entries(member.name) or ():
                    if not native and not our_id(entry):
                        Converter(self.team.name).convert(entry)
            except BadFile as error:
                yield str(error)
            except ValueError as error:
                yield f"{self.theirs.inbox_path(member.name)}: an entry cannot be delivered: {error}"

    def withdraw(self, name: str | None = None) -> None:
        """Take our mail back from one member's native inbox, or from everyone's."""
        for address, member in self.pairs():
            if name in (None, address.name) and self.is_native(member):
                self._hand_over(address, member, withdraw=True)

    def _hand_over(self, address: Address, member: Member, *, withdraw: bool = False) -> set[str]:
        """Make the native inbox hold the member's unread mail, or none of it. Returns the ids that it holds."""
        name, inbox = address.name, self.caller.inbox(address)
        if not withdraw and not link_file.any_handed(self.team, name) and not inbox.tally().unread:
            return set()
        with link_file.lock(self.team, name):
            there = self._note_shown(address, member)
            wanted = {each.message_id: each for each in ([] if withdraw else self._due(address, there))}
            if wanted.keys() == there:
                return there
            # Forgotten before it is withdrawn, and noted after it is put in: absence must mean shown.
            link_file.note_handed(self.team, name, self.theirs.name, there & wanted.keys())
            shown: set[str] = set()

            def change(entries: list[Any]) -> list[Any]:
                shown.update(there - set(map(our_id, entries)))  # in the moment since we looked
                kept = [each for each in entries if our_id(each) is None or our_id(each) in wanted]
                return kept + [claude_team.entry_for(each) for key, each in wanted.items() if key not in there]

            self.theirs.edit_inbox(member.name, change)
            self._mark(address, shown)
            link_file.note_handed(self.team, name, self.theirs.name, wanted.keys() - shown)
            return set(wanted)

    def _note_shown(self, address: Address, member: Member) -> set[str]:
        """Mark as read what Claude has taken out. Returns the ids that are still there."""
        entries = self.theirs.entries(member.name)
        ours = {found: each for each in entries or () if (found := our_id(each))}
        shown = {found for found, each in ours.items() if each.get("read") is True}
        noted = link_file.handed(self.team, address.name, self.theirs.name)
        # A missing file says only that Claude is deleting the team.
        self._mark(address, shown | (set() if entries is None else noted - ours.keys()))
        if noted != ours.keys() or not ours:
            link_file.note_handed(self.team, address.name, self.theirs.name, set(ours))
        return set(ours)

    def _mark(self, address: Address, ids: set[str]) -> None:
        if ids:
            self.caller.inbox(address).append(records.event("read", sorted(ids), clock.now()))

    def _due(self, address: Address, there: set[str]) -> list[Message]:
        """The unread mail that Claude should show: none that a hook, a read or a wait is about to."""
        inbox = self.caller.inbox(address)
        member = self.caller.extensions.presence(address)
        waiting = member.waiting_for
        if member.held or ANY_MAIL in waiting or member.hooked:
            return []
        reading = is_held(inbox.claim_lock().path)
        due = (
            each
            for each in claim.deliverable(inbox.index.select(Query("unread_only")), clock.now())
            if records.wakes(each.record)
            and each.in_reply_to not in waiting
            and (not reading or each.message_id in there)
        )
        return list(islice(due, _MOST_WAITING))

    def _collect(self, address: Address, member: Member) -> None:
        """Stored here first, and only then removed there. The ids are derived, so a repeat adds nothing."""
        if not self.theirs.has_mail(member.name):
            return
        converter, mail, taken = Converter(self.team.name), [], []
        for number, entry in enumerate(self.theirs.entries(member.name) or (), 1):
            try:
                if not our_id(entry):
                    mail.append(converter.convert(entry))
                taken.append(entry)
            except ValueError as error:
                self.caller.warn(f"{self.theirs.inbox_path(member.name)}: entry {number} was left there: {error}")
        messages = [each.message for each in mail]
        events = [event for each in mail for event in each.events]
        fresh = post.store(self.caller, address, messages, events, once=True, always_fits=True) if mail else []
        if taken and os.access(self.theirs.inboxes, os.W_OK):  # a sandboxed agent can only look
            self.theirs.edit_inbox(member.name, lambda entries: [each for each in entries if each not in taken])
        for message, new in zip(messages, fresh, strict=True):
            if new:
                post.announce(self.caller, address, message, True, in_passing=True)

    def _strangers(self, ours: roster.Roster) -> list[Member]:
        return [
            each
            for each in self.theirs.roster.members.values()
            if GUEST_OF not in each.entry and not ours.find(each.name) and each.name.lower() != SYSTEM
            if not os.path.lexists(roster.removed_path(self.team, each.name))
        ]
