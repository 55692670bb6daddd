"""A team at a glance: who is there, and what each member has waiting."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.model.address import HUMAN, LEAD
from atm.model.errors import AtmError
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.presence import Presence, Whereabouts
from atm.model.result import ListResult
from atm.model.text import one_line, shortened
from atm.model.times import age, local_time, parse_timestamp, timestamp
from atm.store import clock, roster, team_rules
from atm.store.layout import Team
from atm.store.tally import Tally
from atm.teams import directory, identity, roles


class MemberStatus(NamedTuple):
    name: str
    presence: str
    last_seen: int | None
    unread: int | None  # None when the inbox could not be read: a failure never looks like no mail
    pending_ack: int | None
    owed: int | None  # open tasks and questions
    oldest: int | None  # when the mail that has waited longest was sent
    on_roster: bool
    machine: str
    reason: str | None = None  # why it is blocked
    role: str | None = None
    client: str | None = None
    cwd: str | None = None  # where it runs, or last ran
    pane: str | None = None  # in tmux, while it runs
    until: int | None = None  # when a member that is paused will be tried again

    def blocked_by(self, now: int) -> str:
        return f"{self.reason}, until {local_time(self.until, now)}" if self.until else self.reason or ""

    @property
    def is_the_person(self) -> bool:
        return self.name == HUMAN and not self.on_roster

    def to_json(self) -> Json:
        moments = {"last_seen": self.last_seen, "oldest": self.oldest, "until": self.until}
        return self._asdict() | {key: moment and timestamp(moment) for key, moment in moments.items()}


class StatusResult(ListResult[MemberStatus]):
    action: str = "status"
    team: str
    members: list[MemberStatus]
    relay: Json | None
    now: int
    landing: Json | None = None  # the branch, whether `atm land` runs, and what it is checking

    @property
    def landing_line(self) -> str:
        if not (landing := self.landing):
            return ""
        doing = "nothing is being checked" if landing["running"] else "`atm land` is not running"
        if check := landing["checking"]:
            what = shortened(", ".join(check["task_ids"]), 100) or "the branch alone"
            doing = f"checking {what} for {age(self.now - parse_timestamp(check['since']))}"
        return one_line(f"Landing on {landing['into'] or 'no branch yet'}: {doing}")

    def _json(self) -> Json:
        shown = {"team": self.team, "members": [each.to_json() for each in self.members]}
        return shown | {key: value for key, value in (("relay", self.relay), ("landing", self.landing)) if value}

    def _items(self) -> list[MemberStatus]:
        return self.members


def status(caller: Caller) -> StatusResult:
    with caller.audited("status", quiet=True):
        team = caller.root.team(identity.team_in_view(caller))
        caller.extensions.run_due(team.name)
        listed = roster.load(team)
        for problem in listed.problems if listed else [f"{roster.missing(team)}. Run `atm doctor --fix`."]:
            caller.warn(problem)
        on_roster = listed.members if listed else {}
        members = []
        for name in sorted(dict.fromkeys([*on_roster, *team.inbox_names()]), key=lambda each: each != LEAD):
            member = _member(caller, team, name, on_roster.get(name))
            if member.on_roster or member.oldest or not os.path.lexists(roster.removed_path(team, name)):
                members.append(member)
        others: Json = {"relay": caller.extensions.relay_health(), "landing": None}
        with caller.best_effort("landing is not shown"):
            others["landing"] = _landing(team)
    return StatusResult(team=team.name, members=members, now=clock.now(), warnings=caller.warnings, **others)


def _landing(team: Team) -> Json | None:
    if not (team.has_rules and ((rules := team_rules.load(team)).into or rules.landers)):
        return None
    check = team_rules.checking(team)
    checking = check and {"task_ids": check.tasks, "since": timestamp(check.since), "log": check.log}
    return {"into": rules.into or None, "running": team_rules.is_landing(team), "checking": checking}


def _member(caller: Caller, team: Team, name: str, entry: roster.Member | None) -> MemberStatus:
    address, there, where = team.address(name), Presence(), Whereabouts()
    counts: Tally | None = None
    try:
        if entry and entry.machine:
            address = directory.resolve_exactly(caller, address)
        if not address.machine:
            caller.extensions.before_read(address)
            there = caller.extensions.presence(address)
            where = roles.whereabouts(caller, team.name, name, there)
        counts = caller.inbox(address).tally()
        if counts.next_due is not None and counts.next_due <= clock.now():
            caller.extensions.run_due(team.name, [address])
            counts = caller.inbox(address).tally()
    except (AtmError, OSError) as error:
        caller.warn(f"the inbox of {address} could not be read: {error}")
    return MemberStatus(
        name,
        presence=there.state,
        last_seen=there.last_seen,
        unread=counts.unread if counts else None,
        pending_ack=counts.pending_ack if counts else None,
        owed=counts.owed if counts else None,
        oldest=counts.oldest if counts else None,
        on_roster=bool(entry),
        machine=address.machine,
        reason=there.reason,
        role=roles.role_of(caller, team.name, entry) if entry else None,
        client=where.client,
        cwd=where.cwd,
        pane=where.pane,
        until=there.until,
    )
