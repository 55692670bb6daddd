"""Starting one client as a member."""

from __future__ import annotations

import os
from typing import NamedTuple

from atm.agents import adapters
from atm.agents.sessions import processes, registration
from atm.agents.sessions.membership import member_named
from atm.agents.setup import installing
from atm.agents.setup.start_folder import Place
from atm.caller import HOOKS_VARIABLE, Caller
from atm.model.address import Address
from atm.model.errors import BadUsage
from atm.model.presence import TASK_VARIABLE, WORKER_VARIABLE


class Launch(NamedTuple):
    member: Address
    command: list[str]
    environ: dict[str, str]
    warnings: list[str]


def launch(caller: Caller, name: str, command: list[str]) -> Launch:
    """What to run, and in what environment, for `command` to be that member."""
    with caller.audited("run") as event:
        if not command:
            raise BadUsage("no command was given", f"Write it after --, as in: atm run {name} -- {adapters.NAMES[0]}")
        member = member_named(caller, name)
        event.update(team=member.team, agent=member.name, program=command[0])
        if warning := registration.rivalry(caller, member):
            caller.warn(warning)
        variables = {"ATM_IDENTITY": member.name, "ATM_TEAM": member.team}
        if "ATM_HOME" in caller.environ:
            variables["ATM_HOME"] = caller.home
        if client := processes.client_in(command):
            installing.ensure(caller, client.adapter.name)
            program = command[: len(command) - len(client.arguments)]
            command = [*program, *client.adapter.launch_arguments(program, client.arguments, Place(caller), variables)]
            variables |= client.adapter.run_variables
    return Launch(member, command, environment_of(caller, member) | variables, caller.warnings)


def environment_of(caller: Caller, member: Address) -> dict[str, str]:
    """For a program that is to be `member`. Started from another agent's shell, it must not pass for that agent."""
    inherited = {variable for each in adapters.every() for variable in each.shell_variables}
    inherited |= {TASK_VARIABLE, WORKER_VARIABLE}
    environ = {key: value for key, value in caller.environ.items() if key not in inherited}
    environ[HOOKS_VARIABLE] = "\n".join(caller.hooks_at_start)
    return environ | {"ATM_IDENTITY": member.name, "ATM_TEAM": member.team, processes.STARTED_BY_RUN: str(os.getpid())}
