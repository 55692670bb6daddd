"""Teams and their rosters."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from atm.caller import Caller
from atm.model.address import LEAD, SYSTEM, Address, check_name, spelled
from atm.model.errors import AtmError, BadAddress, Refused, UnknownTeam
from atm.model.jsontext import Json, to_document
from atm.model.light_typing import NamedTuple
from atm.model.presence import Whereabouts
from atm.model.result import ListResult, Result
from atm.model.text import check_label
from atm.settings import sources
from atm.store import clock, files, roster
from atm.store.layout import Team
from atm.teams import directory, identity, roles


class InitResult(Result):
    action: str = "init"
    team: str
    members: list[str]
    wrote: str | None  # the .atm.toml, if this made one

    def _json(self) -> Json:
        return {"team": self.team, "members": self.members}


class TeamSummary(NamedTuple):
    name: str
    member_count: int
    note: str | None = None  # "not adopted", or what is wrong with its config


class TeamList(ListResult[TeamSummary]):
    action: str = "list"
    team: str
    teams: list[TeamSummary]

    def _json(self) -> Json:
        teams = [{key: value for key, value in each._asdict().items() if value is not None} for each in self.teams]
        return {"team": self.team, "teams": teams}

    def _items(self) -> list[TeamSummary]:
        return self.teams


class ListedMember(NamedTuple):
    name: str
    machine: str  # empty for a member on this machine
    entry: Json  # as in the team's config.json
    role: str | None
    client: str | None
    cwd: str  # where it runs or last ran, or else where it was added
    pane: str | None  # in tmux, while it runs

    def to_json(self) -> Json:
        stored = roster.Member(self.name, self.machine, self.entry).to_json()
        return stored | {"role": self.role, "client": self.client, "cwd": self.cwd, "pane": self.pane}


class MemberList(ListResult[ListedMember]):
    action: str = "members"
    team: str
    members: list[ListedMember]

    def _json(self) -> Json:
        return {"team": self.team, "members": [each.to_json() for each in self.members]}

    def _items(self) -> list[ListedMember]:
        return self.members


class MemberAdded(Result):
    action: str = "add-member"
    team: str
    member: str
    created_inbox: bool


def init(caller: Caller, name: str, members: Iterable[str] = (), *, project_file: bool = True) -> InitResult:
    with caller.audited("init") as event:
        names = [new_name(each) for each in (LEAD, *members)]
        if project_file:
            caller.writable_cwd()
        try:
            team = directory.open_team(caller, name)
        except UnknownTeam:
            team = caller.root.team(check_name(name, "team name"))
            files.make_folder(team.path)
        # Repeating `init` during an outage must not shrink the team to the names given now.
        start = files.read_file(roster.last_known_path(team)) or to_document({"name": team.name, "members": []})
        with roster.editing(team, start_from=start) as edited:
            _check_whose_it_is(caller, team, edited)
            for each in names:
                if not edited.find(each):
                    _enrol(caller, team, edited, each, {"agentType": LEAD} if each.lower() == LEAD else {})
            for member in edited.members.values():
                if not member.machine:
                    caller.inbox(team.address(member.name)).create()
        caller.extensions.sync_roster(team)
        event.update(team=team.name)
        wrote = _write_project_file(caller, team.name) if project_file else None
        if project_file and made_elsewhere(caller, team.name):
            from atm.settings.commands import TEAM
            from atm.teams import trust

            with caller.best_effort("`atm up` will need --team"):
                trust.approve_typed(caller, TEAM, team.name.lower())
    return InitResult(team=team.name, members=edited.names, wrote=wrote, warnings=caller.warnings)


def list_teams(caller: Caller) -> TeamList:
    with caller.audited("teams", quiet=True):
        teams = []
        for name in caller.root.team_names():
            try:
                members = roster.load(caller.root.team(name))
                teams.append(TeamSummary(name, len(members.names)) if members else TeamSummary(name, 0, "no config"))
            except AtmError as error:
                caller.warn(str(error))
                teams.append(TeamSummary(name, 0, "broken config"))
        teams += [TeamSummary(name, size, "not adopted") for name, size in caller.extensions.adoptable_teams().items()]
        current = identity.default_team(caller)
    return TeamList(team=current[0] if current else "", teams=sorted(teams), warnings=caller.warnings)


def members(caller: Caller) -> MemberList:
    with caller.audited("members", quiet=True):
        team = caller.root.team(identity.team_in_view(caller))
        found = roster.load(team)
        if found is None:
            raise roster.missing(team)
        for problem in found.problems:
            caller.warn(problem)
        listed = [_listed(caller, team, each) for each in found.members.values()]
    listed.sort(key=lambda each: each.name != LEAD)
    return MemberList(team=team.name, members=listed, warnings=caller.warnings)


def add_member(
    caller: Caller,
    team_name: str,
    name: str,
    *,
    agent_type: str | None = None,
    model: str | None = None,
    cwd: str | None = None,
    pane_id: str | None = None,
    machine: str | None = None,
) -> MemberAdded:
    with caller.audited("teams add-member") as event:
        name = new_name(name)
        details = {"agentType": agent_type, "model": model, "cwd": cwd} | _pane(pane_id)
        team = directory.open_team(caller, team_name)
        if machine is not None:
            elsewhere = Address(name, team.name, check_name(machine, "machine name"))
            details["machine"] = directory.resolve_exactly(caller, elsewhere).machine or None
        with roster.editing(team) as edited:
            if found := edited.find(name):
                raise Refused(f"member '{found.name}' already exists in team '{team.name}'", "Nothing to do.")
            name, created = _enrol(caller, team, edited, name, details)
        caller.extensions.sync_roster(team)
        event.update(team=team.name, agent=name)
    return MemberAdded(team=team.name, member=name, created_inbox=created, warnings=caller.warnings)


def _listed(caller: Caller, team: Team, member: roster.Member) -> ListedMember:
    where = Whereabouts()
    if not member.machine:
        with caller.best_effort(f"the presence of {member.name} could not be read"):
            there = caller.extensions.presence(team.address(member.name))
            where = roles.whereabouts(caller, team.name, member.name, there)
    return ListedMember(
        *member,
        role=roles.role_of(caller, team.name, member),
        client=where.client,
        cwd=where.cwd or member.to_json()["cwd"],
        pane=where.pane,
    )


def new_name(name: str) -> str:
    name = check_name(name, "member name")
    if name.lower() == SYSTEM:
        raise BadAddress(f"the name {SYSTEM!r} is reserved for alerts", "Choose another name.")
    return name


def _enrol(caller: Caller, team: Team, edited: roster.Roster, name: str, details: Json) -> tuple[str, bool]:
    name = spelled(name, team.inbox_names()) or name  # a member who returns gets its old mail
    usual = {"agentType": "general-purpose", "model": "unknown", "joinedAt": clock.now(), "tmuxPaneId": ""}
    given = {key: value for key, value in details.items() if value is not None}
    # The inbox comes first, so that a crash cannot leave a member without one.
    created = "machine" not in given and caller.inbox(team.address(name)).create()
    edited.add({"name": name, "agentId": f"{name}@{team.name}", **usual, "cwd": caller.cwd, **given})
    with suppress(OSError):
        files.remove(roster.removed_path(team, name))
    alias = directory.alias_of(caller, Address(name))
    if alias and alias.target.name.lower() != name.lower():
        caller.warn(f"alias '{alias.name}' in {alias.source} has the same name as this member; remove the alias")
    return name, created


def _pane(pane_id: str | None) -> Json:
    if pane_id is None:
        return {}
    pane = check_label(pane_id, "tmux pane id")  # any target that tmux takes, such as work:1.2
    return {"tmuxPaneId": f"%{pane}" if pane.isdecimal() else pane, "backendType": "tmux", "isActive": True}


def was_made_here(caller: Caller, members: roster.Roster) -> bool:
    made_in = folder_of(members)
    return bool(made_in) and _project(made_in) == _project(caller.cwd)


def made_elsewhere(caller: Caller, name: str) -> str | None:
    """The folder of the other project whose team this is. One that is gone may have been moved here."""
    foreign = None if (members := roster.load(caller.root.team(name))) else caller.extensions.foreign_roster(name)
    if not (members := members or (foreign[0] if foreign else None)) or was_made_here(caller, members):
        return None
    made_in = folder_of(members)
    return made_in if os.path.isdir(made_in) else None if made_in else "another folder"


def folder_of(members: roster.Roster) -> str:
    """A team belongs to the user, not to a repository. Its first member's folder is where it was made."""
    folder = next((each.entry.get("cwd") for each in members.members.values()), None)
    return folder if isinstance(folder, str) else ""


def _check_whose_it_is(caller: Caller, team: Team, members: roster.Roster) -> None:
    made_in = folder_of(members)
    if made_in and caller.settings.default_team == team.name and not os.path.isdir(made_in):
        members.set_key(members.names[0], "cwd", caller.cwd)  # the project has moved here
    elif made_in and not was_made_here(caller, members):
        caller.warn(
            f"team {team.name} already exists, and was made in {made_in}. This folder now shares its mail and "
            "task ids. For a team of its own, choose another name."
        )


def _project(folder: str) -> str:
    top = sources.work_tree(folder) or folder
    return os.path.realpath(sources.main_work_tree(top) or top)


def _write_project_file(caller: Caller, team: str) -> str | None:
    from atm.settings import edit

    existing, named = caller.settings.project_file, caller.settings.default_team
    if existing:  # a new one here would hide its aliases and hooks
        if named and named.lower() != team.lower():
            caller.warn(f"{existing} names the team {named}; use --team {team} or set ATM_TEAM")
        return None
    path = os.path.join(caller.cwd, sources.PROJECT_FILE)
    with caller.best_effort(f"{sources.PROJECT_FILE} was not written"):
        return path if edit.create_project_file(path, team) else None
    return None
