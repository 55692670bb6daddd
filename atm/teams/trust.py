"""The one rule: atm runs a command only if the person typed it, or approved it as it now is.

Nothing here reads the mail root, which agents can write.
"""

from __future__ import annotations

import os
import stat
import sys

from atm.caller import Caller
from atm.model.errors import NotAllowed
from atm.model.light_typing import NamedTuple
from atm.settings import approvals, commands, sources
from atm.settings.commands import Command
from atm.settings.values import PostSendHook

_UNAPPROVED = "they are new or changed since `atm trust`"


class ShellLines(NamedTuple):
    check: str | None
    setup: str | None


def obstacle(
    caller: Caller, command: Command | None, *, start: str | None = None, for_own_mail: PostSendHook | None = None
) -> str | None:
    """Why `command` must not run in the folder `start`, or None. What the person's own settings chose is no command.

    There is one exception to the rule. A hook that is run `for_own_mail`, that is for the mail which this call was
    made to send, needs no approval where no agent is known to be able to write it.
    """
    if command is None or approvals.has(caller.home, command, start):
        return None
    hook, extensions = for_own_mail, caller.extensions
    if hook is None or caller.settings.hook_trust == "approved" or caller.unattended or extensions.in_agent_shell():
        return _UNAPPROVED
    if sys.platform != "win32":
        info = os.stat(command.file)
        if info.st_uid != os.geteuid():
            return "another user owns the file"
        if info.st_mode & stat.S_IWOTH:
            return "anyone may write the file"
    if commands.state_of(hook) not in caller.hooks_at_start:
        return "they have changed since this command started"
    return f"agents are set up here, and {_UNAPPROVED}" if extensions.client_is_set_up() else None


def shell_lines(caller: Caller, *, check: str | None = None, setup: str | None = None) -> ShellLines:
    """The check and the set-up line that may run: those that were typed, or else the settings'. Raises NotAllowed."""
    return ShellLines(shell_line(caller, commands.CHECK, check), shell_line(caller, commands.SETUP, setup))


def shell_line(caller: Caller, kind: str, typed: str | None = None) -> str | None:
    """To type an empty one is to have none."""
    if typed is not None:
        return typed.strip() or None
    line = commands.line(caller.settings, kind)
    command = commands.chosen(caller.settings, f"{commands.LINES[kind]}.{kind}", kind, line)
    if command and obstacle(caller, command):
        raise NotAllowed(
            f"{command.file} has a {kind} command that `atm trust` has not approved: {command.shown[:500]}",
            f"It would run as you, outside any sandbox. Read it, and run `atm trust` or give your own with --{kind}.",
            code="ATM_COMMAND_UNTRUSTED",
        )
    return line


def approve_typed(caller: Caller, kind: str, text: str) -> None:
    """What the person typed needs no `atm trust` once it has been saved in the project's file."""
    approvals.add(caller.home, commands.value(kind, text.strip(), project_file(caller)))


def project_file(caller: Caller) -> str:
    return caller.settings.project_file or os.path.join(caller.writable_cwd(), sources.PROJECT_FILE)
