"""Putting a task's work on top of a commit. atm never picks a side."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from atm.git.run import Git, GitFailed, as_input
from atm.store import files

_MARKER = re.compile(rb"(?m)^(<{7,}|>{7,}) ")
_MOST_NAMES = 20


class Merged(NamedTuple):
    tree: str
    conflicts: Sequence[str] = ()  # the files that have markers
    unmarked: Sequence[str] = ()  # git's words for each conflict that markers cannot show

    @property
    def is_clean(self) -> bool:
        return not (self.conflicts or self.unmarked)


def parent_and_tree(git: Git, work: str) -> tuple[str, str]:
    parent, tree = git.text("rev-parse", f"{work}^", f"{work}^{{tree}}").split()
    return parent, tree


def make_whole(git: Git) -> None:
    """A worktree inherits a sparse checkout, which would hide some of a task's files from its member and the check."""
    if os.path.lexists(patterns := f"{git.git_dir}/info/sparse-checkout"):
        git.run("sparse-checkout", "disable")
        files.remove(patterns)


def check_out(git: Git, tree: str) -> None:
    git.run("read-tree", "--reset", "-u", tree)


def merge(git: Git, onto: str, work: str) -> Merged:
    """The result is left in the work tree and its index, with git in no special state."""
    for way in ([onto], [work, onto]):  # the second removes any untracked file that is in the work's way
        for each in way:
            check_out(git, each)
        # With rerere, git would settle a conflict as someone once did.
        picked = git.run("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", work, ok=None)
        listed = git.run("ls-files", "-z", "--unmerged").fields if picked.status else []
        if listed or not picked.status:
            break
    else:
        raise GitFailed(f"git could not merge in {git.folder}: {picked.reason}")
    files.remove(os.path.join(git.git_dir or "", "MERGE_MSG"))
    unmerged = list(dict.fromkeys(each.split("\t", 1)[1] for each in listed))
    marked = [path for path in unmerged if markers_in(os.path.join(git.folder, path))]
    reports = [line for line in picked.text.splitlines() if line.startswith("CONFLICT")]
    unmarked = [line for line in reports if not any(line.endswith(f"Merge conflict in {path}") for path in marked)]
    if unmerged:
        git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=as_input(unmerged))
    return Merged(git.text("write-tree"), marked, unmarked or ([] if marked else unmerged))


def markers_in(path: str) -> int:
    if os.path.islink(path) or not os.path.isfile(path):
        return 0
    with open(path, "rb") as file:
        return count_markers(file.read())


def count_markers(content: bytes) -> int:
    return len(_MARKER.findall(content))


def named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MOST_NAMES} more" if len(paths) > _MOST_NAMES else ""
    return ", ".join(paths[:_MOST_NAMES]) + more


def unsigned_commit(git: Git, tree: str, message: str, *parents: str) -> str:
    before = [word for each in dict.fromkeys(parents) for word in ("-p", each)]
    return git.run("commit-tree", "--no-gpg-sign", *before, tree, stdin=message.encode(errors="replace")).text
