"""Files that a command names. An agent runs atm unasked, so atm reads nothing for it that needs its user's leave."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.model.errors import BadFile
from atm.settings.sources import work_tree


def permitted_path(caller: Caller, path: str, flag: str, advice: str = "") -> str:
    """The real path of the file given to `flag`. For an agent it must be in its work tree, or an attachment."""
    if "\0" in path:
        raise BadFile("the file's name holds a NUL character")
    real = os.path.realpath(os.path.join(caller.cwd, os.path.expanduser(path)))
    if caller.unattended or caller.extensions.in_agent_shell():
        tree = _own_tree(caller)
        if not (_is_below(real, tree) or _is_attachment(caller, real)):
            raise BadFile(
                f"{flag} {path} is outside {tree}, and atm reads no such file for an agent",
                advice or "Copy it into that folder, and name the copy.",
                code="ATM_FILE_OUTSIDE_WORK_TREE",
            )
    return real


def _own_tree(caller: Caller) -> str:
    """A repository of dotfiles does not make the whole home folder an agent's work tree."""
    here = os.path.realpath(caller.cwd)
    top = work_tree(here)
    home = os.path.realpath(caller.environ.get("HOME") or caller.home)
    return here if top is None or top == home or _is_below(home, top) else top


def _is_attachment(caller: Caller, path: str) -> bool:
    parts = os.path.relpath(path, os.path.realpath(caller.root.path)).split(os.sep)
    return parts[0] == "teams" and parts[2:3] == ["share"]


def _is_below(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip(os.sep) + os.sep)
