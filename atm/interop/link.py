"""Linking one of our teams to a running Claude Code team, and ending the link."""

from __future__ import annotations

from contextlib import suppress

from atm.caller import Caller
from atm.interop import claude_session, claude_team, rust_store
from atm.interop import link_file as links
from atm.interop.claude_team import ClaudeTeam
from atm.interop.exchange import Exchange, open_exchange
from atm.model.address import check_name, spelled
from atm.model.errors import AtmError, BadFile, Refused, UnknownTeam, nearest
from atm.model.finding import Finding
from atm.model.result import Result
from atm.store import roster
from atm.store.layout import Team
from atm.teams import directory


class Linked(Result):
    action: str = "link"
    team: str
    claude_team: str | None  # None once the link is removed
    native: list[str]  # members that Claude runs
    guests: list[str]  # ours, whom SendMessage can now reach


def link(caller: Caller, name: str, claude_name: str | None = None) -> Linked:
    with caller.audited("teams link") as event:
        team = directory.open_team(caller, name)
        if roster.load(team) is None:
            raise roster.missing(team)
        theirs = _choose(caller, team, claude_name)
        if linked_to(team) != theirs.name and theirs.is_rust_store():
            raise Refused(
                f"{theirs.folder} holds mail of the Rust atm, which a link would take out of it",
                f"Run `atm teams import {theirs.name}`. To link that folder as well, then move its inboxes away.",
            )
        for other in caller.root.team_names():
            if other != team.name and linked_to(caller.root.team(other)) == theirs.name:
                raise Refused(f"{theirs.name} is linked to {other}", f"First run `atm teams link {other} --remove`.")
        if linked_to(team) != theirs.name:
            _part(caller, team)
        exchange = Exchange(caller, team, theirs)
        exchange.introduce()
        links.save(team, theirs.name)
        exchange.run()
        native, guests = list[str](), list[str]()
        for address, member in exchange.pairs():
            (native if exchange.is_native(member) else guests).append(address.name)
            if address.name in native and not theirs.polls(member) and not caller.extensions.presence(address).hooked:
                caller.warn(
                    f"Claude shows {address.name} no team mail until it has spawned a teammate. "
                    "Until then it needs `atm read`, or the hooks of `atm setup claude`."
                )
        event.update(team=team.name, claude_team=theirs.name)
    return Linked(team=team.name, claude_team=theirs.name, native=native, guests=guests, warnings=caller.warnings)


def unlink(caller: Caller, name: str) -> Linked:
    with caller.audited("teams link") as event:
        team = directory.open_team(caller, name)
        _part(caller, team)
        links.save(team, None)
        event.update(team=team.name, outcome="removed")
    return Linked(team=team.name, claude_team=None, native=[], guests=[], warnings=caller.warnings)


def findings(caller: Caller, team: Team) -> list[Finding]:
    remedy = f"Run `atm teams link {team.name}` in a Claude Code session, or `atm teams link {team.name} --remove`."
    try:
        name = links.claude_team(team)
        if name is None:
            return []
        if exchange := open_exchange(caller, team):
            advice = "Correct that file, or move it away."
            return [Finding("warning", "ATM_WARNING_LINK_BROKEN", each, advice) for each in exchange.problems()]
    except (AtmError, OSError) as error:
        return [
            Finding("warning", "ATM_WARNING_LINK_BROKEN", f"the link of {team.name} is not working: {error}", remedy)
        ]
    return [
        Finding(
            "info", "ATM_LINK_ENDED", f"{team.name} is linked to the Claude Code team {name}, which is gone", remedy
        )
    ]


def linked_to(team: Team) -> str | None:
    with suppress(BadFile):
        return links.claude_team(team)
    return None


def _part(caller: Caller, team: Team) -> None:
    """Leave nothing of ours in the team that was linked, and nothing for us."""
    with caller.best_effort("the earlier Claude Code team was left as it was"):
        if linked_to(team) and (exchange := open_exchange(caller, team)):
            exchange.run()
            exchange.withdraw()
            exchange.theirs.set_guests(team.name, [])


def _choose(caller: Caller, team: Team, wanted: str | None) -> ClaudeTeam:
    folders = claude_team.teams_folders(caller.home, caller.environ)
    names = list(rust_store.find_teams(folders))
    listed = f"Claude Code teams: {', '.join(names[:10])}. " if names else ""
    how = "A session has a team only if it is interactive and has CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS=1."
    if wanted is not None:
        wanted = check_name(wanted, "team name")
        if found := ClaudeTeam.open(folders, spelled(wanted, names) or wanted):
            return found
        message = f"Claude Code team '{wanted}' was not found in {' or '.join(folders)}"
        raise UnknownTeam(message, nearest(wanted, names) or listed or how)
    teams: list[ClaudeTeam] = []
    for name in names:
        with suppress(AtmError):
            teams += filter(None, [ClaudeTeam.open(folders, name)])
    if found := claude_session.own_team(teams, caller.environ):
        return found
    raise UnknownTeam(
        "this command is not running inside a Claude Code team",
        f"{listed}Name one: atm teams link {team.name} CLAUDE_TEAM" if names else how,
    )
