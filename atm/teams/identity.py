"""Who the caller is. It is never guessed."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from atm.caller import Caller
from atm.model.address import HUMAN, SYSTEM, Address, check_name, typed_address
from atm.model.errors import AtmError, BadAddress, BadSettings, NoIdentity, NoTeam
from atm.model.jsontext import parse_document
from atm.model.light_typing import NamedTuple
from atm.model.presence import TASK_VARIABLE, WORKER_VARIABLE
from atm.store import clock, files, roster
from atm.teams import directory

NOT_THE_PERSON = "[An agent wrote this and signed it as human. It is not the person's answer.]"

_HOOK_FILE_SECONDS = 5
_SESSION = "the client session"


class Identity(NamedTuple):
    address: Address
    source: str
    team_source: str
    alias: str | None = None  # if that is how the name was given


def find(caller: Caller, *, target_team: str | None = None, acting: bool = False, needed: bool = True) -> Identity:
    """The caller's name and own team. When `acting` on one's own inbox, --team says which that is.

    Where a name is `needed`, someone at a terminal who gave none is the person.
    """
    given, source = _given(caller)
    if given is None and needed and caller.typed and not caller.extensions.in_agent_shell():
        from atm.teams import terminal

        if terminal.has_person():
            given, source = HUMAN, "the terminal"
            caller.warn(f"no identity is set, so you act as {HUMAN}")
    if given is None:
        raise NoIdentity("identity is not configured")
    try:
        typed = typed_address(given)
    except BadAddress as error:
        raise BadAddress(f"{error} (from {source})") from None
    if typed.machine:
        raise BadAddress(f"{source} names another machine: {typed}", "An identity is NAME or NAME@TEAM.")
    if typed.name.lower() == SYSTEM:
        raise BadAddress(f"the name {SYSTEM!r} (from {source}) is reserved for alerts", "Choose another name.")
    alias = directory.alias_of(caller, typed) if not typed.team else None
    named = alias.target if alias else typed
    team, team_source = (named.team, source) if named.team else _own_team(caller, named.name, target_team, acting)
    address = directory.own_address(caller, named.name, team, alias)
    return Identity(address, source, team_source, alias.name if alias else None)


def me(caller: Caller) -> Address:
    """The caller, as the owner of an inbox."""
    return directory.with_inbox(caller, find(caller, acting=True).address)


def me_if_any(caller: Caller) -> Address | None:
    """For commands that only look, and so need no identity."""
    with suppress(NoIdentity, NoTeam):
        return find(caller, acting=True, needed=False).address
    return None


def poses_as_the_person(caller: Caller, address: Address) -> bool:
    """Names are not authenticated, but what an agent signs as `human` must decide nothing."""
    return directory.is_the_person(caller, address) and caller.extensions.in_agent_shell()


def agent_behind(caller: Caller) -> str | None:
    """For a command from an agent's shell: the member that the agent is, whatever name the command gives."""
    if not (caller.extensions.in_agent_shell() or TASK_VARIABLE in caller.environ):
        return None
    if worker := caller.environ.get(WORKER_VARIABLE):
        return worker
    unnamed = caller.afresh()
    unnamed.identity = None
    known = caller.extensions.started_as() or me_if_any(unnamed) or me_if_any(caller)
    return "" if known is None or known.name.lower() == HUMAN else str(known)


def team_in_view(caller: Caller) -> str:
    """The team that a command is about when no address names one."""
    if caller.team:
        return directory.open_team(caller, caller.team).name
    if address := me_if_any(caller):
        return address.team
    if found := default_team(caller):
        return directory.open_team(caller, found[0]).name
    teams = caller.root.team_names()
    if len(teams) == 1:
        return teams[0]
    raise NoTeam("team is not configured" + (f" (there are {', '.join(teams[:10])})" if teams else ""))


def default_team(caller: Caller) -> tuple[str, str] | None:
    """The team that the surroundings name, and what names it."""
    if caller.own_team:
        return caller.own_team, "the team that was given"
    if bound := caller.extensions.session_member():
        return bound.team, "atm join"
    if team := caller.environ.get("ATM_TEAM", "").strip():
        return check_name(team, "team name in ATM_TEAM"), "ATM_TEAM"
    if started := caller.extensions.started_as():
        return started.team, _SESSION
    settings = caller.settings
    return (settings.default_team, settings.sources["default_team"]) if settings.default_team else None


def _given(caller: Caller) -> tuple[str | None, str]:
    if caller.identity is not None:
        return caller.identity, "--as"
    if bound := caller.extensions.session_member():
        return str(bound), "atm join"
    if found := _from_hook_file(caller):
        return found
    if name := caller.environ.get("ATM_IDENTITY", "").strip():
        return name, "ATM_IDENTITY"
    started = caller.extensions.started_as()  # a client may hide the variable from its commands
    return (str(started), _SESSION) if started else (None, "ATM_IDENTITY")


def _own_team(caller: Caller, name: str, target_team: str | None, acting: bool) -> tuple[str, str]:
    if acting and caller.team:
        return caller.team, "--team"
    if found := default_team(caller):
        return found
    teams = []
    for each in caller.root.team_names():
        with suppress(AtmError):
            team = caller.root.team(each)
            members = roster.load(team)
            if members.find(name) if members else os.path.lexists(team.inbox_path(name)):
                teams.append(each)
    if len(teams) == 1:
        return teams[0], "the one roster with this name"
    if target_team := target_team or caller.team:
        if teams:
            caller.warn(f"{name} is in {', '.join(teams)}; acting as {name}@{target_team}. Set ATM_TEAM.")
        return target_team, "the target's team"
    if not teams:
        # An outside sender is on no roster, but has an inbox where it wrote.
        teams = [each for each in caller.root.team_names() if caller.inbox(Address(name, each)).exists]
        if len(teams) == 1:
            return teams[0], "the one team with this inbox"
        if len(every := caller.root.team_names()) == 1:
            return every[0], "the only team"
    known = f"{name} is in {', '.join(teams)}" if teams else f"no roster has {name}"
    raise NoTeam(f"team is not configured, and {known}")


def _from_hook_file(caller: Caller) -> tuple[str, str] | None:
    """The Rust atm's tool hooks leave the agent's name in a file named for our parent process."""
    if sys.platform == "win32":
        return None
    path = os.path.join(caller.environ.get("TMPDIR") or "/tmp", f"atm-hook-{os.getppid()}.json")
    if not os.path.lexists(path) or os.lstat(path).st_uid != os.geteuid():
        return None
    try:
        found = parse_document(files.read_file(path) or b"{}")
        name, fresh = found.get("agent_name"), clock.now() / 1000 - found.get("created_at", 0)
    except (ValueError, TypeError, AttributeError) as error:
        raise BadSettings(f"{path}: {error}", "Remove that file, or correct the hook that writes it.") from None
    return (name, path) if isinstance(name, str) and name.strip() and fresh <= _HOOK_FILE_SECONDS else None
