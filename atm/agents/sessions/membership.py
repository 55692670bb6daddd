"""Being an agent: starting a client as a member, binding a running one, and pausing delivery."""

from __future__ import annotations

from atm.agents import adapters
from atm.agents.sessions import joins, presence, processes, registration
from atm.agents.sessions.session import remove_quiet_marks, safe_id
from atm.agents.setup import installing
from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import Refused
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.store import files
from atm.teams import directory, identity


class Joined(Result):
    action: str = "join"
    member: Address
    client: str
    session: str | None

    def _json(self) -> Json:
        who = {"agent": self.member.name, "team": self.member.team}
        return {**who, "client": self.client, "session": self.session}


class Hold(Result):
    action: str = "hold"
    member: Address
    held: bool
    unread: int

    def _json(self) -> Json:
        who = {"agent": self.member.name, "team": self.member.team}
        return {**who, "held": self.held, "unread": self.unread}


def join(caller: Caller, name: str) -> Joined:
    """Bind the client session that this is called from."""
    with caller.audited("join") as event:
        member = member_named(caller, name)
        client, session, keys = _calling_session(caller)
        if warning := registration.rivalry(caller, member, keys):
            caller.warn(warning)
        for key in keys:
            joins.bind(caller.root, key, member)
        remove_quiet_marks(caller.root)
        installing.warn_if_missing(caller, client)
        event.update(team=member.team, agent=member.name, client=client, session=session)
    return Joined(member=member, client=client, session=session, warnings=caller.warnings)


def hold(caller: Caller, on: bool) -> Hold:
    """Pause or resume a member's client hooks and waking. Mail is still stored, and `read` still shows it."""
    with caller.audited("hold") as event:
        me = identity.me(caller)
        path = presence.hold_path(caller.root.team(me.team), me.name)
        if on:
            files.touch(path)
        else:
            files.remove(path)
        event.update(team=me.team, agent=me.name, held=on)
        return Hold(member=me, held=on, unread=caller.inbox(me).tally().unread, warnings=caller.warnings)


def member_named(caller: Caller, name: str) -> Address:
    caller.identity = name
    if not (caller.team or directory.team_named_in(caller, name) or identity.default_team(caller)):
        teams = caller.root.team_names()
        caller.team = teams[0] if len(teams) == 1 else None  # so that a misspelt name is told the near ones
    member = directory.resolve_exactly(caller, identity.find(caller, acting=True).address)
    if member.machine:
        raise Refused(f"{member} is on another machine", "Start it there.")
    if directory.is_the_person(caller, member):
        raise Refused(f"{member.name} is the address of the person who runs the team", "Give the agent another name.")
    return member


def _calling_session(caller: Caller) -> tuple[str, str | None, list[str]]:
    """The client, its session if it says, and the keys to bind."""
    inside = [each for each in adapters.every() if any(caller.environ.get(name) for name in each.shell_variables)]
    process = processes.caller_of_command()
    if not (process and processes.client_in(process.words)):
        # A client that gives its commands no session id is known only by its process, however far up.
        unnamed = inside and not joins.session_ids(caller.environ, None)
        process = next(reversed(processes.above()), None) if unnamed else None
    command = processes.client_in(process.words) if process else None
    adapter = command.adapter if command else next(iter(inside), None)
    session = caller.environ.get(adapter.session_variable) or None if adapter else None
    keys = [safe_id(session)] if session else []
    if process and command and command.adapter.one_session_per_process:
        keys.append(process.key)  # so the name lasts through /clear, and the client's MCP servers share it
    if not (adapter and keys):
        raise Refused(
            f"this is not running inside {adapters.one_of([each.title for each in adapters.every()])}",
            "Have the agent run `atm join NAME`, or start it with `atm run NAME -- COMMAND`. "
            "In a plain shell, run `export ATM_IDENTITY=NAME`.",
            code="ATM_NO_SESSION",
        )
    return adapter.name, session, keys
