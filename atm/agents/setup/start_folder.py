"""Where a client would be started: what an adapter needs in order to find the settings in force there."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from atm.agents.setup.client_file import ClientFile
from atm.caller import Caller
from atm.git import worktrees
from atm.model.jsontext import Json
from atm.settings import sources
from atm.store.files import is_within

_ANSWER_SECONDS = 30


class Problem(NamedTuple):
    """Something in a client's settings that set-up cannot cure."""

    code: str
    cause: str
    advice: str


HOOKS_OFF, TOOLS_OFF, UNTRUSTED = "ATM_HOOKS_BROKEN", "ATM_CLIENT_TOOLS_OFF", "ATM_CLIENT_UNTRUSTED"


class Place:
    def __init__(self, caller: Caller, cwd: str | None = None) -> None:
        self.environ = caller.environ
        self.cwd = cwd or caller.cwd
        self.root = caller.root.path
        # The clients' idea of home, which ATM_HOME does not move.
        self.home = os.path.abspath(caller.environ.get("HOME", "").strip() or caller.home)

    @cached_property
    def project(self) -> worktrees.Project:
        return worktrees.project(self.cwd, self.environ)

    @cached_property
    def folders_from_top(self) -> list[str]:
        """From the top of the git work tree down to here. Outside one, just here."""
        top = sources.work_tree(self.cwd) or self.cwd
        return [each for each in sources.upward(self.cwd) if is_within(each, top)][::-1]

    def from_home(self, path: str) -> str:
        """`path`, starting with ~ where it can."""
        return f"~{path.removeprefix(self.home)}" if is_within(path, self.home) else path

    def covers_root(self, folders: Iterable[str]) -> bool:
        paths = (self.home + each[1:] if each.startswith("~") else each for each in folders)
        return any(
            os.path.isabs(each) and is_within(os.path.realpath(self.root), os.path.realpath(each)) for each in paths
        )

    def ask(self, command: Sequence[str]) -> subprocess.CompletedProcess[str] | None:
        """Run a client's program for a quick answer. None if it gives none."""
        try:
            return subprocess.run(
                command,
                cwd=self.cwd,
                env=self.environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_ANSWER_SECONDS,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None


def merged(paths: Iterable[str], *, join_lists: bool = False, trailing_commas: bool = False) -> Json:
    """The settings of several files, where a later one wins."""
    settings: Json = {}
    for path in dict.fromkeys(paths):
        settings = overlay(settings, ClientFile(path, trailing_commas=trailing_commas).document, join_lists)
    return settings


def overlay(under: Any, over: Any, join_lists: bool = False) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: overlay(under.get(key), value, join_lists) for key, value in over.items()}
    if join_lists and isinstance(under, list) and isinstance(over, list):
        return under + over
    return over
