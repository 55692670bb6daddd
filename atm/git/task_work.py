"""A task's work between attempts: one commit, on top of the branch as it then was, under a ref of atm's own."""

from __future__ import annotations

import re
from collections.abc import Mapping

from atm.git.run import Git
from atm.model.entry import Entry
from atm.model.errors import BadFile
from atm.model.ids import digest


def refs_of(team: str) -> str:
    return f"refs/atm/{team}"


def ref_of(team: str, entry: Entry) -> str:
    """A task's id may be any text, so it is no part of the name."""
    return f"{refs_of(team)}/work/{digest(entry.first_id)[:16]}"


def checked(commit: str) -> str:
    """For a value from the board, which agents can write."""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        raise BadFile(f"the board names {commit[:80]!r} as a commit", "Cancel that task, and add it again.")
    return commit


def recorded_repository(folder: str, environ: Mapping[str, str]) -> Git:
    """The mail root names this folder, so git may fetch nothing there: a remote can name a command."""
    return Git(folder, {**environ, "GIT_ALLOW_PROTOCOL": "none"})


def patch(git: Git, commit: str, *, stat: bool = False) -> bytes:
    shape = ["--stat=100"] if stat else ["--patch", "--binary"]
    words = ("diff-tree", "-r", "-M", "--no-commit-id", "--no-ext-diff", "--no-textconv", *shape)
    return git.run("-c", "core.quotePath=false", *words, checked(commit), "--").output


def size(git: Git, commit: str) -> str:
    """Such as "2 files, +30 -4"."""
    lines = git.text("diff-tree", "-r", "-M", "--no-commit-id", "--numstat", commit, "--").splitlines()
    added, removed = (sum(int(each) for line in lines if (each := line.split()[n]).isdigit()) for n in (0, 1))
    return f"{len(lines)} file{'' if len(lines) == 1 else 's'}, +{added} -{removed}"
