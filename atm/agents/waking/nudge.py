"""Starting a turn in an idle client. The text is always the same: the hook that it fires supplies the mail."""

from __future__ import annotations

import os
import subprocess
import time

from atm.agents.adapters.base import Adapter, reads_as
from atm.agents.sessions import processes
from atm.agents.sessions.processes import Command
from atm.model.text import one_line

# No "!", "@" or "/": each means something to a client's prompt.
TEXT = "atm: you have new mail."

_PAUSE_SECONDS = 0.5  # an Enter that comes sooner is taken for part of a paste
_COMMAND_SECONDS = 30
_SCREEN_LINES = 20  # the prompt and its status line are this near the last line in use


class NotNudged(Exception):
    """The message is the reason, in words for the sender."""


def queue(client: Command, session: str) -> None:
    program = client.program if os.path.isabs(client.program) else client.adapter.name
    # If this starts a daemon of the client's, later sessions must not inherit this member's name from it.
    environ = {key: value for key, value in os.environ.items() if key not in ("ATM_IDENTITY", "ATM_TEAM")}
    _run(program, *client.adapter.queue_arguments(session, TEXT), environ=environ)


def type_into(adapter: Adapter, pid: int, pane: str, text: str = TEXT) -> None:
    """Only into that client's own empty prompt. It is looked at again before each key that could do harm."""
    typed = _draft(adapter, pid, pane)
    if not typed:
        for key in adapter.keys_before_typing(_screen(pane)):
            _run("tmux", "send-keys", "-t", pane, key)
            time.sleep(_PAUSE_SECONDS)
        _run("tmux", "send-keys", "-t", pane, "-l", text)
    elif not reads_as(typed, text):  # an earlier try may have got this far
        raise NotNudged("there is a draft at its prompt")
    time.sleep(_PAUSE_SECONDS)
    if not reads_as(_draft(adapter, pid, pane), text):
        raise NotNudged("its prompt changed while atm was typing there")
    _run("tmux", "send-keys", "-t", pane, "Enter")
    for _ in range(10):
        time.sleep(0.1)
        if not reads_as(_in_box(adapter, pane), text):
            return
    raise NotNudged("atm typed at its prompt, but no turn began")


def shows_idle_prompt(adapter: Adapter, pid: int, pane: str) -> bool:
    try:
        _draft(adapter, pid, pane)
    except NotNudged:
        return False
    return True


def screen_of(pane: str | None) -> str:
    """The last lines, or none if they cannot be seen."""
    try:
        return _screen(pane) if pane else ""
    except NotNudged:
        return ""


def _draft(adapter: Adapter, pid: int, pane: str) -> str:
    """What the prompt holds. Raises unless keys sent to the pane would go to that prompt and nowhere else."""
    facts = "#{pane_pid} #{pane_in_mode}#{pane_synchronized}#{pane_input_off} #{pane_current_command}"
    first, _, rest = _run("tmux", "display-message", "-p", "-t", pane, facts).strip().partition(" ")
    modes, _, in_front = rest.partition(" ")
    if not first.isdecimal() or not processes.has_terminal(pid, int(first), os.path.basename(in_front)):
        raise NotNudged("another program has its tmux pane")
    if modes != "000":
        raise NotNudged("its tmux pane is in copy mode, synchronized or locked")
    typed = _in_box(adapter, pane)
    if typed is None:
        raise NotNudged("its pane shows a dialog or work in progress, not a prompt")
    return typed


def _in_box(adapter: Adapter, pane: str) -> str | None:
    """The text at the prompt, or None if no idle prompt shows."""
    return adapter.draft_on(_screen(pane))


def _screen(pane: str) -> str:
    lines = [line for line in _run("tmux", "capture-pane", "-p", "-t", pane).split("\n") if line.strip()]
    return "\n".join(lines[-_SCREEN_LINES:])


def _run(*command: str, environ: dict[str, str] | None = None) -> str:
    name = f"{os.path.basename(command[0])} {command[1]}"
    try:
        done = subprocess.run(
            command, env=environ, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NotNudged(f"`{name}` did not run: {error}") from None
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"))[-200:]
        raise NotNudged(f"`{name}` gave status {done.returncode}" + (said and f": {said}"))
    return done.stdout.decode(errors="replace")
