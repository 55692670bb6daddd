"""How `atm up --unattended` starts a member: in its client's own mode in which nothing is asked."""

from __future__ import annotations

import os
import re

from atm.agents import adapters
from atm.agents.adapters.base import Mode, flags_in
from atm.agents.sessions import presence, window_file
from atm.agents.setup.start_folder import Place
from atm.caller import Caller
from atm.launch.lineup import Chosen
from atm.launch.started import Order
from atm.model.ids import digest
from atm.settings import sources
from atm.store import files

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""


class Modes:
    def __init__(self, caller: Caller, check: str | None) -> None:
        """`check` is a shell line that the person has typed or approved."""
        self._caller, self._commands = caller, commands_in(check or "")

    def warn_of(self, team: str, member: Chosen, *, starts: bool) -> None:
        """If it may still be asked, or is not confined."""
        name, adapter = member.name, adapters.named(member.client)
        window = window_file.load(presence.folder(self._caller.root.team(team), name))
        if not starts and not (window and window.flags):
            self._caller.warn(f"{name} already runs, and may ask until you stop it: atm down {name}")
        elif chosen := _own_mode(member.client, member.settings.args):
            self._caller.warn(f"{name} runs in the mode that its args choose with {chosen}")
        elif adapter.unattended_caveat:
            self._caller.warn(f"{name}: {adapter.title} {adapter.unattended_caveat}")

    def applied_to(self, order: Order) -> Order:
        mode, place = Mode(), Place(self._caller, order.folder)
        if not _own_mode(order.client, order.args):
            mode = adapters.named(order.client).unattended(self._commands, place, self._keep)
        args, environ = [*mode.arguments, *order.args], order.environ | mode.variables
        return order._replace(args=args, environ=environ, restart=True, unattended=True)

    def _keep(self, text: str, ending: str) -> str:
        """Where no agent can write."""
        path = os.path.join(sources.own_folder(self._caller.home), "unattended", digest(text) + ending)
        files.write_file(path, text.encode("utf-8", "backslashreplace"))
        return path


def commands_in(line: str) -> list[str]:
    """A client judges each command of a shell line by itself. One that is computed is left out."""
    commands = []
    for part in re.findall(rf"(?:{_QUOTED}|[<>]&|[^;&|\n])+", line):
        command = re.match(rf"(?:{_QUOTED}|(?!\s\d[<>])[^<>()])*", part.lstrip("( \t"))
        if command and command[0].strip() and not re.search(r"\$\(|`", part):
            commands.append(command[0].strip())
    return commands


def _own_mode(client: str, args: list[str]) -> str | None:
    return next((flag for flag in flags_in(args) if flag in adapters.named(client).mode_flags), None)
