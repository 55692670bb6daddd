"""Starting a turn in an idle client. The text is always the same: the hook that it fires supplies the mail."""

from __future__ import annotations

import os
import re
import subprocess
import time

from atm.agents import processes
from atm.agents.processes import Process
from atm.model.text import one_line

# No "!", "@" or "/": each means something to a client's prompt.
TEXT = "atm: you have new mail."

_PAUSE_SECONDS = 0.5  # an Enter that comes sooner is taken for part of a paste
_COMMAND_SECONDS = 30
_SCREEN_LINES = 10  # the prompt and its status line are this near the last line in use
# A prompt, and below it only a footer. A dialog replaces the prompt, and what was asked earlier looks like one.
_PROMPT = {
    "claude": re.compile(r"─{10}.*\n❯(.*)\n─{10}.*(\n[^\n❯─]*){0,4}\Z"),
    "gemini": re.compile(r"^ ?[>*] (.*)(\n(?! ?[>*!])[^\n─│✦]*){0,4}\Z", re.MULTILINE),
}
_EMPTY = {"claude": re.compile(r'|Try ".*"'), "gemini": re.compile(r"Type your message or @path/to/file")}
_AT_WORK = re.compile(r"esc to (cancel|interrupt)", re.IGNORECASE)


class NotNudged(Exception):
    """The message is the reason, in words for the sender."""


def queue(client: Process, session: str) -> None:
    program = client.program if os.path.isabs(client.program) else "codex"
    # If this starts Codex's daemon, later sessions must not inherit this member's name from it.
    environ = {key: value for key, value in os.environ.items() if key not in ("ATM_IDENTITY", "ATM_TEAM")}
    _run(program, "queue", "--thread", session, "--message", TEXT, environ=environ)


def type_into(client: Process, pane: str) -> None:
    """Only into that client's own empty prompt. It is looked at again before each key that could do harm."""
    typed = _draft(client, pane)
    if _EMPTY[client.client].fullmatch(typed):
        _run("tmux", "send-keys", "-t", pane, "-l", TEXT)
    elif typed != TEXT:  # an earlier try may have got this far
        raise NotNudged("there is a draft at its prompt")
    time.sleep(_PAUSE_SECONDS)
    if _draft(client, pane) != TEXT:
        raise NotNudged("its prompt changed while the nudge was typed")
    _run("tmux", "send-keys", "-t", pane, "Enter")
    for _ in range(10):
        time.sleep(0.1)
        if _in_box(client, pane) != TEXT:
            return
    raise NotNudged("the nudge was typed, but its prompt did not take it")


def _draft(client: Process, pane: str) -> str:
    """What the prompt holds. Raises unless keys sent to the pane would go to that prompt and nowhere else."""
    facts = "#{pane_pid} #{pane_in_mode}#{pane_synchronized}#{pane_input_off}"
    first, _, modes = _run("tmux", "display-message", "-p", "-t", pane, facts).strip().partition(" ")
    line = processes.ancestors(client.pid)
    top = next((each for each in line if str(each.pid) == first), None)
    if top is None or top.terminal != line[0].terminal or not line[0].in_front:
        raise NotNudged("another program has its tmux pane")
    if modes != "000":
        raise NotNudged("its tmux pane is in copy mode, synchronized or locked")
    typed = _in_box(client, pane)
    if typed is None:
        raise NotNudged("its pane shows a dialog or work in progress, not a prompt")
    return typed


def _in_box(client: Process, pane: str) -> str | None:
    """The text at the prompt, or None if no idle prompt shows."""
    lines = [line for line in _run("tmux", "capture-pane", "-p", "-t", pane).split("\n") if line.strip()]
    screen = "\n".join(lines[-_SCREEN_LINES:])
    found = _PROMPT[client.client].search(screen)
    return found[1].strip() if found and not _AT_WORK.search(screen) else None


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
