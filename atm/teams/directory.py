"""The one name resolver: teams, members, aliases and groups, for every front end."""

from __future__ import annotations

import sys

from atm.caller import Caller
from atm.model import limits
from atm.model.address import HUMAN, Address, check_name, parse_address, spelled, typed_address
from atm.model.errors import BadSettings, OverLimit, Refused, UnknownMember, UnknownTeam, nearest
from atm.model.light_typing import NamedTuple
from atm.store import roster
from atm.store.layout import Team


class Alias(NamedTuple):
    name: str
    target: Address
    source: str


def open_team(caller: Caller, name: str) -> Team:
    name = check_name(name, "team name")
    team = caller.root.team(name)
    # On macOS and Windows a folder opens under any letter case, so its true name must be looked up.
    known = [name] if team.exists and sys.platform == "linux" else caller.root.team_names()
    if found := spelled(name, known) or caller.extensions.adopt_team(name):
        return caller.root.team(found)
    others = f"Teams: {', '.join(known[:10])}. " if known else ""
    raise UnknownTeam(f"team '{name}' was not found", f"{nearest(name, known) or others}To make it: atm init {name}")


def alias_of(caller: Caller, typed: Address) -> Alias | None:
    settings = caller.settings
    name = spelled(typed.name, list(settings.aliases))
    if name is None or typed.machine:
        return None
    return Alias(name, parse_address(settings.aliases[name]), settings.sources[f"aliases.{name.lower()}"])


def display_alias(caller: Caller, sender: Address) -> str | None:
    """The first alias of `sender`, by which other teams see it."""
    names = (sender.key, sender.name.lower())
    return min((name for name, to in caller.settings.aliases.items() if to.lower() in names), default=None)


def own_address(caller: Caller, name: str, team_name: str, alias: Alias | None) -> Address:
    """The caller's address as it is stored. It need not be on the roster, unless an alias says it is."""
    if alias:
        return follow(caller, alias, team_name)
    team = open_team(caller, team_name)
    return team.address(_member(team, name) or spelled(name, [*team.inbox_names(), HUMAN]) or name)


def with_inbox(caller: Caller, address: Address) -> Address:
    """`address`, if it is on the roster or has an inbox."""
    return resolve_exactly(caller, address, outsiders=True)


def is_member(caller: Caller, address: Address) -> bool:
    """While config.json is missing, having an inbox is the best evidence. The person belongs to every team."""
    team = caller.root.team(address.team)
    if address.name.lower() == HUMAN:
        return team.exists
    members = roster.load(team)
    return members.find(address.name) is not None if members else caller.inbox(address).exists


def is_the_person(caller: Caller, address: Address) -> bool:
    """`human`, unless a member has that name."""
    return address.name.lower() == HUMAN and not address.machine and not _member(caller.root.team(address.team), HUMAN)


def team_named_in(caller: Caller, text: str) -> str | None:
    """The team that an address names by itself, before the caller's own is known."""
    first = _listed(text)[0]
    if first.startswith("*"):
        return first.partition("@")[2].strip() or None
    typed = parse_address(first)
    alias = None if typed.team else alias_of(caller, typed)
    named = alias.target if alias else typed
    return None if named.machine else named.team or None


def sender_filter(caller: Caller, text: str) -> str:
    """`--from`: a name in any team, a full address, or an alias of either."""
    typed = typed_address(text)
    alias = None if typed.team else alias_of(caller, typed)
    named = alias.target if alias else typed
    return named.key if named.team else f"{named.key}@"


def resolve(caller: Caller, text: str, team: str, *, outsiders: bool = False) -> Address:
    """One address or alias, relative to `team`. `outsiders` admits an inbox with no roster entry."""
    typed = typed_address(text)
    alias = alias_of(caller, typed)
    if alias and not typed.team:
        return follow(caller, alias, team, outsiders)
    if alias and not alias.target.team and not _member(open_team(caller, typed.team), typed.name):
        return follow(caller, alias, typed.team, outsiders)
    return resolve_exactly(caller, typed._replace(team=typed.team or team), outsiders=outsiders)


def resolve_many(caller: Caller, text: str, team: str, sender: Address) -> tuple[list[Address], bool]:
    """Every recipient that `text` names, each once, and whether it was written as several."""
    found: dict[str, Address] = {}
    words = _listed(text)
    several = len(words) > 1
    for word in [word for word in words if word] or [""]:
        crowd = _everyone(caller, word, team) if word.startswith("*") else _group(caller, word, team)
        several = several or crowd is not None
        for address in [resolve(caller, word, team)] if crowd is None else crowd:
            if crowd is None or address != sender:
                found.setdefault(address.key, address)
    if not found:
        raise Refused(f"{text!r} names nobody but you", "Add members with `atm teams add-member TEAM NAME`.")
    if len(found) > limits.RECIPIENTS:
        raise OverLimit(f"{len(found)} recipients is more than {limits.RECIPIENTS}", "Send in smaller groups.")
    return list(found.values()), several


def resolve_exactly(caller: Caller, address: Address, *, outsiders: bool = False) -> Address:
    """A full address, with no alias applied."""
    if address.machine:
        if address.machine.lower() != caller.machine:
            return caller.extensions.resolve_remote(address)
        address = address._replace(machine="")
    team = open_team(caller, address.team)
    members = roster.load(team)
    if members and not members.find(address.name) and caller.extensions.sync_roster(team):
        members = roster.load(team)
    if members and (member := members.find(address.name)):
        return _address_of(caller, team, member)
    if address.name.lower() == HUMAN:
        return team.address(spelled(HUMAN, team.inbox_names()) or HUMAN)
    if (outsiders or not members) and (name := spelled(address.name, team.inbox_names())):
        return team.address(name)
    if not members:
        raise roster.missing(team)
    for problem in members.problems:
        caller.warn(problem)
    if spelled(address.name, list(caller.settings.groups)):
        raise Refused(f"'{address.name}' is a group", "Only `send` and `ask` take a group, written without @team.")
    known = [*members.names, HUMAN, *caller.settings.aliases, *caller.settings.groups]
    listed = f"Members: {', '.join(members.names[:12])}{', ...' if len(members.names) > 12 else ''}. "
    raise UnknownMember(
        f"agent '{address.name}' was not found in team '{team.name}'",
        f"{nearest(address.name, known) or listed}To add it: atm teams add-member {team.name} {address.name}",
    )


def follow(caller: Caller, alias: Alias, team: str, outsiders: bool = False) -> Address:
    """Where an alias leads, unless it dangles or hides a member of `team`."""
    fix = f"Edit {alias.source}, or run `atm alias remove {alias.name}`."
    try:
        target = alias.target._replace(team=alias.target.team or team)
        address = resolve_exactly(caller, target, outsiders=outsiders)
    except (UnknownMember, UnknownTeam) as error:
        raise type(error)(f"alias '{alias.name}' in {alias.source} is broken: {error}", fix) from None
    here = open_team(caller, team)
    if (hidden := _member(here, alias.name)) and resolve_exactly(caller, here.address(hidden)) != address:
        raise BadSettings(
            f"alias '{alias.name}' in {alias.source} has the same name as the member {here.address(hidden)}", fix
        )
    return address


def _listed(text: str) -> list[str]:
    """The names in a comma list. `@bob`, as in a chat, is bob."""
    return [word.strip().removeprefix("@") for word in text.split(",")]


def _everyone(caller: Caller, word: str, team_name: str) -> list[Address]:
    star, at, named = word.partition("@")
    if star.strip() != "*":
        check_name(star)
    team = open_team(caller, named if at else team_name)
    caller.extensions.sync_roster(team)
    members = roster.load(team)
    if members is None:
        raise roster.missing(team)
    for problem in members.problems:
        caller.warn(problem)
    return [_address_of(caller, team, member) for member in members.members.values()]


def _group(caller: Caller, word: str, team: str) -> list[Address] | None:
    settings = caller.settings
    name = spelled(word, list(settings.groups))
    if name is None:
        return None
    place = f"group '{name}' in {settings.sources[f'groups.{name.lower()}']}"
    if _member(open_team(caller, team), name) or alias_of(caller, Address(name)):
        raise BadSettings(f"{place} has the same name as a member or alias", "Rename the group.")
    try:
        return [resolve(caller, each, team) for each in settings.groups[name]]
    except (UnknownMember, UnknownTeam) as error:
        raise type(error)(f"{place}: {error}", error.recovery) from None


def _address_of(caller: Caller, team: Team, member: roster.Member) -> Address:
    here = member.machine.lower() in ("", caller.machine)
    address = team.address(member.name)
    return address if here else resolve_exactly(caller, address._replace(machine=member.machine))


def _member(team: Team, name: str) -> str | None:
    members = roster.load(team)
    member = members.find(name) if members else None
    return member.name if member else None
