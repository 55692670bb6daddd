"""Whom `atm up` is to start, and every reason to refuse. Nothing here changes anything."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from atm.agents import adapters
from atm.agents.setup.start_folder import Place
from atm.caller import Caller
from atm.git import member_trees, worktrees
from atm.model import limits
from atm.model.address import LEAD, Address, check_name, spelled
from atm.model.errors import AtmError, BadUsage, NotAllowed, OverLimit, Refused, UnknownMember, nearest
from atm.model.jsontext import Json
from atm.model.text import one_line, shell_word, utf8_size
from atm.settings import commands
from atm.settings.commands import Command
from atm.settings.values import MemberSettings
from atm.store import roster
from atm.store.files import is_within
from atm.teams import identity, rosters, trust

_EXAMPLE = f"atm up {LEAD}={adapters.NAMES[0]} builder={adapters.NAMES[1]}"


class Chosen(NamedTuple):
    name: str
    client: str
    settings: MemberSettings
    changes: Json  # what the command line adds to the project's settings
    typed: bool  # its client was


def in_project(caller: Caller) -> Caller:
    """The same call, made from the project's own folder. Nobody has approved a stranger's hooks by starting a team."""
    caller.cwd = member_trees.project_folder(worktrees.project(caller.writable_cwd(), caller.environ).here)
    caller.unattended = True
    return caller


def team_name(caller: Caller) -> str:
    """The project's team, which may not exist yet."""
    settings, asked = caller.settings, caller.team or caller.own_team
    named = settings.default_team if settings.sources.get("default_team") == settings.project_file else None
    if named and asked and named.lower() != asked.strip().lower():
        raise Refused(f"{settings.project_file} describes the team {named}", f"Run this in the folder of {asked}.")
    usual = identity.default_team(caller)
    name = check_name(named or asked or (usual[0] if usual else _own_team(caller)), "team name")
    name = spelled(name, caller.root.team_names()) or name
    made_in = named and not is_named(caller, name) and rosters.made_elsewhere(caller, name)
    if made_in and trust.obstacle(caller, commands.chosen(settings, "default_team", commands.TEAM, name.lower())):
        raise NotAllowed(
            f"{settings.project_file} names the team {name}, which you made in {made_in}",
            f"If this project is to share that team, add --team {name}. Otherwise change default_team there.",
        )
    return name


def is_named(caller: Caller, team: str) -> bool:
    """By the person, and not just by the project's file."""
    return (caller.team or caller.own_team or caller.environ.get("ATM_TEAM", "")).strip().lower() == team.lower()


def choose(
    caller: Caller, team: str, words: Sequence[str], *, worktrees: bool, role: str | None, into: str | None
) -> list[Chosen]:
    """The members that `words` name, or else all that the settings give a client. `into` is as it was typed."""
    configured, listed = caller.settings.members, roster.load(caller.root.team(team))
    usual = [name for name, member in configured.items() if member.client]
    asked = _parse(words) or dict.fromkeys(usual, "")
    if not asked:
        raise BadUsage("no member has a client yet", f"Name them once, as in: {_EXAMPLE}")
    if role is not None and len(words) != 1:
        raise BadUsage("--role is for one member", "Name just that one, as in: atm up builder --role TEXT")
    if (count := len({name.lower() for name in (*usual, *asked)})) > limits.STARTED_MEMBERS:
        raise OverLimit(
            f"the team would have {count} members to start, and the most is {limits.STARTED_MEMBERS}",
            "Name fewer, or take some out of [atm.members] in the settings.",
        )
    chosen = []
    for typed, client in asked.items():
        member, key = listed.find(typed) if listed else None, spelled(typed, list(configured))
        name, before = member.name if member else key or typed, configured[key] if key else MemberSettings()
        if member and member.machine:
            raise Refused(f"{name} is on the machine {member.machine}", "Start it there.")
        if not (client or before.client):
            advice = f"Name one, as in: atm up {name}={adapters.NAMES[0]}"
            if member or key:
                raise BadUsage(f"{name} has no client yet", advice)
            raise UnknownMember(f"{name} is not a member", f"{nearest(name, usual)}A new one needs a client. {advice}")
        given: Json = {"client": client or None, "role": _role(role)}
        is_set = f"members.{name}.worktree".lower() in caller.settings.sources
        joins_landing = into or (into is None and caller.settings.land.into and not is_set)
        given["worktree"] = True if (worktrees or joins_landing) and name.lower() != LEAD else None
        changes = {key: value for key, value in given.items() if value not in (None, getattr(before, key))}
        settings = before._replace(**changes)
        if before.args and "client" in changes:
            cause = f"{name} has args, which may be for another client than {client}"
            raise Refused(cause, f"Set its client beside its args, in {_source(caller, name, 'args')}.")
        chosen.append(Chosen(name, _known_client(caller, name, settings), settings, changes, bool(client)))
    return sorted(chosen, key=lambda each: each.name.lower() != LEAD)


def check_client(caller: Caller, member: Chosen) -> None:
    """One with no trust dialog runs the project's plugins as it starts. To type it is to approve it."""
    adapter = adapters.named(member.client)
    command = commands.chosen(caller.settings, f"members.{member.name}.client", commands.CLIENT, member.client)
    if not (adapter.asks_for_trust or member.typed) and trust.obstacle(caller, command):
        raise NotAllowed(
            f"{caller.settings.project_file} chose {adapter.title} for {member.name}, and that is not approved",
            f"{adapter.title} runs a project's plugins without asking. If you trust this one, run `atm trust`.",
            code="ATM_COMMAND_UNTRUSTED",
        )


def check_args(caller: Caller, name: str, command: Command | None, folder: str) -> None:
    """Before each start, since the files that they name are read again, from the member's own folder."""
    if command and trust.obstacle(caller, command, start=folder):
        cause = f"{command.file} gives {name} args that `atm trust` has not approved: {command.shown[:500]}"
        advice = "Arguments can make a client run anything. Read them, and run `atm trust` or take them out."
        if not trust.obstacle(caller, command):
            cause = f"a file that the args of {name} name is not as approved in {folder}: {command.shown[:500]}"
            advice = "Make that worktree's copy the same as the project's, or name the project's by its full path."
        raise NotAllowed(cause, advice, code="ATM_ARGS_UNTRUSTED")


def other_user_of(caller: Caller, team: str, name: str, worktree: str) -> Address | None:
    """A running member of another team in this repository, whose name gives it the same worktree."""
    for other in (Address(name, each) for each in caller.root.team_names() if each != team):
        if (where := caller.extensions.presence(other).where).running and runs_in(where.cwd or os.sep, worktree):
            return other
    return None


def runs_in(folder: str, worktree: str) -> bool:
    return is_within(os.path.realpath(folder), os.path.realpath(worktree))


def programs(caller: Caller, clients: set[str]) -> dict[str, str]:
    """The path of each client. They are asked their versions at once, since each can take seconds."""
    with ThreadPoolExecutor() as pool:
        return dict(zip(sorted(clients), pool.map(lambda each: _program(caller, each), sorted(clients)), strict=True))


def _program(caller: Caller, client: str) -> str:
    adapter = adapters.named(client)
    if not (found := shutil.which(adapter.name, path=caller.environ.get("PATH"))):
        cause = f"{adapter.title} is not installed: `{adapter.name}` was not found on PATH"
        raise Refused(cause, "Install it, or give the member another client.", code="ATM_PROGRAM_MISSING")
    version = adapter.version_of(program := os.path.abspath(found), Place(caller))
    if version and adapter.is_old(version):
        raise Refused(
            f"{adapter.title} {version} is too old: atm needs {adapter.tested_version} or later",
            f"Update it, or start it yourself with `atm run NAME -- {adapter.name}`.",
            code="ATM_PROGRAM_OLD",
        )
    return program


def _parse(words: Sequence[str]) -> dict[str, str]:
    """Each name, and the client typed for it if any."""
    asked: dict[str, str] = {}
    for word in (each for several in words for each in several.split(",") if each.strip()):
        typed, equals, given = word.partition("=")
        if not equals and word.partition(":")[2].lower() in adapters.NAMES:
            raise BadUsage("a client goes after =", f"Did you mean {shell_word(word.replace(':', '='))}?")
        name, client = rosters.new_name(typed), adapters.named(given).name if equals else ""
        name = spelled(name, list(asked)) or name
        if client and asked.get(name, "") not in ("", client):
            raise BadUsage(f"{name} is given two clients", "Give each member one.")
        asked[name] = client or asked.get(name, "")
    return asked


def _role(typed: str | None) -> str | None:
    if typed is not None and utf8_size(typed, "role") and len(one_line(typed)) > limits.ROLE_CHARS:
        raise OverLimit(f"the role is longer than {limits.ROLE_CHARS} characters", "Name a file that has the details.")
    return None if typed is None else one_line(typed)


def _known_client(caller: Caller, name: str, settings: MemberSettings) -> str:
    try:
        rosters.new_name(name)
        return adapters.named(settings.client or "").name
    except Refused as error:
        raise type(error)(f"{_source(caller, name, 'client')}: atm.members.{name}: {error}", error.recovery) from None


def _source(caller: Caller, name: str, key: str) -> str:
    return caller.settings.sources.get(f"members.{name}.{key}".lower(), "the settings")


def _own_team(caller: Caller) -> str:
    """One that was made in this project, or else a new one named after it. Another project's mail is not ours."""
    taken = caller.root.team_names()
    for name in taken:
        with suppress(AtmError):
            if (members := roster.load(caller.root.team(name))) and rosters.was_made_here(caller, members):
                return name
    folder = os.path.basename(Place(caller).project.main)
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", folder).strip("-")[: limits.NAME_CHARS - 4] or "team"
    names = [stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if not spelled(name, taken))
