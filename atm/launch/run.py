"""Starting one client as a member."""

from __future__ import annotations

import os
from typing import NamedTuple

from atm.agents import joins, processes, registration, setup
from atm.agents.membership import member_named
from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import BadUsage

# A client started from another agent's shell must not pass for that agent.
_INHERITED = (*joins.VARIABLES.values(), "CODEX_THREAD_ID", "GEMINI_CLI", "GEMINI_SESSION_ID")


class Launch(NamedTuple):
    member: Address
    command: list[str]
    environ: dict[str, str]
    warnings: list[str]


def launch(caller: Caller, name: str, command: list[str]) -> Launch:
    """What to run, and in what environment, for `command` to be that member."""
    with caller.audited("run") as event:
        if not command:
            raise BadUsage("no command was given", f"Write it after --, as in: atm run {name} -- claude")
        member = member_named(caller, name)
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
