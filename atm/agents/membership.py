"""Being an agent: starting a client as a member, binding a running one, and pausing delivery."""

from __future__ import annotations

import os
from typing import NamedTuple

from atm.agents import joins, presence, processes, registration
from atm.agents.session import safe_id
from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import BadUsage, Refused
from atm.model.jsontext import Json
from atm.store import files
from atm.teams import directory, identity

# A client started from another agent's shell must not pass for that agent.
_INHERITED = (*joins.VARIABLES.values(), "CODEX_THREAD_ID", "GEMINI_CLI", "GEMINI_SESSION_ID")


class Launch(NamedTuple):
    member: Address
    command: list[str]
    environ: dict[str, str]
    warnings: list[str]


class Joined(NamedTuple):
    member: Address
    client: str
    session: str | None
    warnings: list[str]

    def to_json(self) -> Json:
        who = {"agent": self.member.name, "team": self.member.team}
        return {"action": "join", **who, "client": self.client, "session": self.session}


class Hold(NamedTuple):
    member: Address
    held: bool
    unread: int
    warnings: list[str]

    def to_json(self) -> Json:
        who = {"agent": self.member.name, "team": self.member.team}
        return {"action": "hold", **who, "held": self.held, "unread": self.unread}


def launch(caller: Caller, name: str, command: list[str]) -> Launch:
    """What to run, and in what environment, for `command` to be that member."""
    from atm.agents import setup

    with caller.audited("run") as event:
        if not command:
            raise BadUsage("no command was given", f"Write it after --, as in: atm run {name} -- claude")
        member = _member(caller, name)
        event.update(team=member.team, agent=member.name, program=command[0])
        if warning := registration.rivalry(caller, member):
            caller.warn(warning)
        if client := processes.client_in(command)[0]:
            setup.ensure(caller, client)
        if client == "codex" and not {"--no-daemon", "--remote"} & set(command):
            # The shared daemon would give hooks and commands the environment of whoever started it.
            at = command.index(processes.client_in(command)[1]) + 1
            command = [*command[:at], "--no-daemon", *command[at:]]
        environ = {key: value for key, value in caller.environ.items() if key not in _INHERITED}
        environ |= {"ATM_IDENTITY": member.name, "ATM_TEAM": member.team, processes.STARTED_BY_RUN: str(os.getpid())}
        if "ATM_HOME" in environ:
            environ["ATM_HOME"] = caller.home
    return Launch(member, command, environ, caller.warnings)


def join(caller: Caller, name: str) -> Joined:
    """Bind the client session that this is called from."""
    from atm.agents import setup

    with caller.audited("join") as event:
        member = _member(caller, name)
        client, session, keys = _calling_session(caller)
        if warning := registration.rivalry(caller, member, keys):
            caller.warn(warning)
        for key in keys:
            joins.bind(caller.root, key, member)
        setup.warn_if_missing(caller, client)
        event.update(team=member.team, agent=member.name, client=client, session=session)
    return Joined(member, client, session, caller.warnings)


def hold(caller: Caller, on: bool) -> Hold:
    """Pause or resume delivery by hooks, and waking. Mail is still stored, and `read` still shows it."""
    with caller.audited("hold") as event:
        me = identity.me(caller)
        path = presence.hold_path(caller.root.team(me.team), me.name)
        if on:
            files.touch(path)
        else:
            files.remove(path)
        event.update(team=me.team, agent=me.name, held=on)
        return Hold(me, on, caller.inbox(me).tally().unread, caller.warnings)


def _member(caller: Caller, name: str) -> Address:
    caller.identity = name
    if not (caller.team or directory.team_named_in(caller, name) or identity.default_team(caller)):
        teams = caller.root.team_names()
        caller.team = teams[0] if len(teams) == 1 else None  # so that a misspelt name is told the near ones
    member = directory.resolve_exactly(caller, identity.find(caller, acting=True).address)
    if member.machine:
        raise Refused(f"{member} is on another machine", "Start it there.")
    return member


def _calling_session(caller: Caller) -> tuple[str, str | None, list[str]]:
    """The client, its session if it says, and the keys to bind."""
    named = {client: caller.environ.get(name, "") for client, name in joins.VARIABLES.items()}
    process = processes.calling_client()
    if process is None and caller.environ.get("GEMINI_CLI") and not any(named.values()):
        process = processes.nearest_client()
    client = process.client if process else next((client for client, session in named.items() if session), "")
    session = named.get(client) or None
    # A process keeps its name through /clear, and shares it with its MCP servers. Codex's may hold many sessions.
    keys = [safe_id(session)] if session else []
    keys += [process.key] if process and client != "codex" else []
    if not keys:
        raise Refused(
            "this is not running inside Claude Code, Codex or Gemini CLI",
            "Have the agent run `atm join NAME`, or start it with `atm run NAME -- COMMAND`. "
            "In a plain shell, run `export ATM_IDENTITY=NAME`.",
            code="ATM_NO_SESSION",
        )
    return client, session, keys
