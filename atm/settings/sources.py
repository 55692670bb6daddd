"""Finding the inputs of the settings: two files and the environment."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping

from atm.model.errors import BadFile, BadSettings
from atm.model.light_typing import NamedTuple
from atm.store import files

PROJECT_FILE = ".atm.toml"
WORKTREES = ".atm-worktrees"  # the folder of the members' worktrees, at the top of the project's
# Identity, team and home are read directly, so that every member of a team shares one cache entry.
_VARIABLES = ("ATM_DEFAULT_TEAM", "ATM_ACK_POLICY", "ATM_HOOK_TRUST", "ATM_LOG")
_TABLES = ("ATM_LIMITS__", "ATM_RELAY__", "ATM_ALIASES__", "ATM_GROUPS__")


class File(NamedTuple):
    path: str
    content: bytes


class Inputs(NamedTuple):
    """Everything that the settings depend on."""

    variables: dict[str, str]
    project: File | None
    user: File | None


def gather(home: str, cwd: str, environ: Mapping[str, str]) -> Inputs:
    variables = {
        name: value.strip()
        for name, value in environ.items()
        if (name in _VARIABLES or name.startswith(_TABLES)) and value.strip()
    }
    return Inputs(variables, project_file(cwd), read(user_file(home, environ)))


def own_folder(home: str) -> str:
    """For what atm keeps beside the settings. It never moves, since agent clients start atm with few variables."""
    return os.path.join(home, ".config", "atm")


def user_file(home: str, environ: Mapping[str, str] | None = None) -> str:
    """The user's settings. A file that is only at the usual path is used even when XDG_CONFIG_HOME is set."""
    usual = os.path.join(own_folder(home), "config.toml")
    if folder := _xdg("XDG_CONFIG_HOME", home, environ or {}):
        chosen = os.path.join(folder, "atm", "config.toml")
        if os.path.exists(chosen) or not os.path.exists(usual):
            return chosen
    return usual


def cache_folder(home: str, environ: Mapping[str, str]) -> str:
    return os.path.join(_xdg("XDG_CACHE_HOME", home, environ) or os.path.join(home, ".cache"), "atm")


def _xdg(variable: str, home: str, environ: Mapping[str, str]) -> str | None:
    """ATM_HOME, or a home given to `Client`, keeps everything inside itself. XDG ignores a relative path."""
    folder = environ.get(variable, "")
    if not os.path.isabs(folder) or environ.get("ATM_HOME", "").strip():
        return None
    return folder if os.path.abspath(environ.get("HOME", "").strip()) == home else None


def project_file(cwd: str) -> File | None:
    for folder in upward(cwd):
        if found := read(os.path.join(folder, PROJECT_FILE)):
            return found
        if (main := main_work_tree(folder)) and (found := read(os.path.join(main, PROJECT_FILE))):
            return found
    return None


def upward(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def work_tree(cwd: str) -> str | None:
    """The top of the git work tree around `cwd`.

    While Codex runs a command, its sandbox puts an empty `.git` in its own folder and in /tmp. So an empty one marks
    a project only where no repository does, and never in a folder that all users share.
    """
    marked = None
    for folder in upward(cwd):
        if os.path.lexists(git := os.path.join(folder, ".git")):
            if os.path.isfile(git) or os.path.lexists(os.path.join(git, "HEAD")):
                return folder
            if marked is None and not os.stat(folder).st_mode & stat.S_ISVTX:
                marked = folder
    return marked


def main_work_tree(folder: str) -> str | None:
    """If `folder` is the top of a linked git worktree, the top of its repository's main one."""
    common = shared_git_folder(folder)
    return os.path.dirname(common) if common and os.path.basename(common) == ".git" else None


def shared_git_folder(folder: str) -> str | None:
    """If `folder` has a `.git` file, the folder that it leads to. Git is not asked, since every command comes here."""
    link = os.path.join(folder, ".git")
    if not os.path.isfile(link):
        return None
    try:
        private = os.path.join(folder, _text(link).removeprefix("gitdir:").strip())
        return os.path.realpath(os.path.join(private, _text(os.path.join(private, "commondir"))))
    except (OSError, BadFile, ValueError):
        return None


def read(path: str) -> File | None:
    try:
        content = files.read_file(path, follow=True)
    except OSError as error:
        raise files.unreadable(error, path, BadSettings) from None
    return None if content is None else File(path, content)


def _text(path: str) -> str:
    return os.fsdecode(files.read_file(path, follow=True) or b"").strip()
