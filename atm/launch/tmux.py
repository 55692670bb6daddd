"""The tmux windows of a started team.

tmux expands formats in a folder and in a window's name, and gives a lone command to a shell. So it is never told a
folder, names hold only what `check_name` allows, and a command is always several words.
"""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from atm.model.errors import Failed, Refused
from atm.model.text import one_line

_OLDEST = (3, 2)
_SECONDS = 30
_SIZE = ("-x", "140", "-y", "50")  # until someone attaches


class Pane(NamedTuple):
    id: str
    dead: bool
    last_word: str  # of the command that it was started with


def session_name(team: str) -> str:
    return f"atm-{team}".replace(".", "_")  # as tmux would


class Tmux:
    """The server that `tmux` reaches in this environment: the one that we are inside, or else the user's usual one."""

    def __init__(self, environ: Mapping[str, str], cwd: str) -> None:
        self._environ, self._cwd = environ, cwd

    def check(self) -> None:
        advice = "Install tmux 3.2 or later, or start each member in a terminal of its own with `atm run`."
        if not shutil.which("tmux", path=self._environ.get("PATH")):
            raise Refused("tmux was not found on PATH", advice, code="ATM_PROGRAM_MISSING")
        found = re.search(r"tmux (\d+)\.(\d+)", self._run("-V"))
        if found and (int(found[1]), int(found[2])) < _OLDEST:
            raise Refused(f"{found[0]} is too old", advice, code="ATM_PROGRAM_OLD")

    def way_to(self, target: str) -> str:
        """What a person types to see a session or a pane."""
        return f"tmux {'switch-client' if self._environ.get('TMUX') else 'attach'} -t {target}"

    def panes(self) -> list[Pane]:
        lines = self._ask("list-panes", "-a", "-F", "#{pane_id} #{pane_dead} #{pane_start_command}").splitlines()
        rows = [line.split(" ") for line in lines if line.startswith("%")]
        return [Pane(row[0], row[1] == "1", row[-1].strip('"')) for row in rows if len(row) > 2]

    def open_window(self, session: str, name: str, command: Sequence[str], *, first: bool = False) -> str:
        """Returns the id of its pane. The session is made if there is none."""
        window = ["-d", "-P", "-F", "#{pane_id}", "-n", name, "--", *command]
        if session in self._ask("list-sessions", "-F", "#{session_name}").splitlines():
            place = ["-b", "-t", f"={session}:^"] if first else ["-a", "-t", f"={session}:$"]
            return self._run("new-window", *place, *window).strip()
        lasting = ["set-option", "-t", f"={session}:", "destroy-unattached", "off"]
        return self._run("new-session", "-s", session, *_SIZE, *window, ";", *lasting).strip()

    def go_to(self, pane: str) -> None:
        """Show that pane on the terminal that this process is seen on."""
        self._run("switch-client", "-t", pane)

    def tell(self, session: str, text: str, but_not_on: str | None = None) -> None:
        """On each terminal that is attached to the session, unless it shows the pane `but_not_on`."""
        literal = re.sub(r"[^\w .,:-]", "?", text)
        lines = self._ask("list-clients", "-t", f"={session}", "-F", "#{pane_id} #{client_name}").splitlines()
        for pane, _, client in (line.partition(" ") for line in lines):
            if pane != but_not_on:
                try:
                    self._run("display-message", "-c", client, "-d", "8000", "--", literal)
                except Failed:  # tmux 3.2 takes no terminal's name, and picks the one that was last used
                    self._ask("display-message", "-d", "8000", "--", literal)

    def keep_when_dead(self, pane: str, keep: bool) -> None:
        self._ask("set-option", "-p", "-t", pane, "remain-on-exit", "on" if keep else "off")

    def close(self, pane: str) -> None:
        self._ask("kill-pane", "-t", pane)

    def screen(self, pane: str) -> str:
        return self._ask("capture-pane", "-p", "-J", "-t", pane)

    def last_lines(self, pane: str, count: int = 10) -> list[str]:
        lines = self._ask("capture-pane", "-p", "-J", "-S", "-200", "-t", pane).splitlines()
        return [one_line(line)[:300] for line in lines if line.strip() and not line.startswith("Pane is dead")][-count:]

    def _ask(self, *words: str) -> str:
        """For what may be gone already: the pane, or the whole server."""
        try:
            return self._run(*words)
        except Failed:
            return ""

    def _run(self, *words: str) -> str:
        try:
            done = subprocess.run(
                ["tmux", "-u", *words],
                cwd=self._cwd,
                env=self._environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
            # It exits 0 when it cannot make the socket of a new server.
            if not done.returncode and (done.stdout or not done.stderr):
                return done.stdout.decode(errors="replace")
            cause = one_line(done.stderr.decode(errors="replace"))
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = str(error)
        raise Failed(f"`tmux {words[0]}` failed: {cause}", "Check that `tmux new` works here.", code="ATM_TMUX_FAILED")
