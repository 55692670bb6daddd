"""The folders that one project has on this machine. Git is asked, so every layout that it supports works."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from atm.git.run import Git
from atm.settings import sources


class Project(NamedTuple):
    here: str  # the nearest folder with a .atm.toml in this work tree, or else its top
    elsewhere: list[str]  # the same folder in the repository's other work trees
    main: str  # the same from every work tree, so it names the project. In a bare repository it may not exist


def project(cwd: str, environ: Mapping[str, str]) -> Project:
    top = sources.work_tree(cwd)
    marked = (each for each in sources.upward(cwd) if os.path.isfile(os.path.join(each, sources.PROJECT_FILE)))
    here = next((each for each in marked if top is None or len(each) >= len(top)), top or cwd)
    if top is None or not (own := _locate(top, environ)):
        return Project(here, [], here)
    lines = (Git(top, environ).ask("worktree", "list", "--porcelain") or "").split("\n")
    listed = [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]
    # The list has bare repositories and folders that are gone, and names a submodule by its git folder.
    trees = [found[0] for each in listed if (found := _locate(each, environ)) and found[1] == own[1]]
    inner = os.path.relpath(here, top)
    folders = [os.path.normpath(os.path.join(tree, inner)) for tree in trees if tree != own[0]]
    main = os.path.normpath(os.path.join(listed[0], inner)) if listed else here
    return Project(here, [*filter(os.path.isdir, folders)], main)


def repository_holder(top: str) -> str | None:
    """For the top of a linked worktree: the folder that holds its repository, if that folder's .git leads there."""
    if (shared := sources.shared_git_folder(top)) is None:
        return None
    holder = os.path.dirname(shared)
    return holder if sources.work_tree(holder) == holder else None


def _locate(folder: str, environ: Mapping[str, str]) -> tuple[str, str] | None:
    """The top of the work tree at `folder`, and the git folder that its repository's work trees share."""
    lines = (Git(folder, environ).ask("rev-parse", "--show-toplevel", "--git-common-dir") or "").split("\n")
    return (lines[0], os.path.realpath(os.path.join(folder, lines[1]))) if len(lines) == 2 else None
