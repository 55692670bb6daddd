"""Whether a branch's work is in another, though it may have been squashed or rebased on the way."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence

from atm.git.run import Git

_MOST_TRIED = 20


def commits_outside(git: Git, tips: Sequence[str], into: Sequence[str]) -> int:
    """How many commits of `tips` are in none of `into`. A ref that does not exist holds nothing."""
    found = (git.ask("rev-parse", "--verify", "--end-of-options", f"{each}^{{commit}}") for each in into)
    ends = [*filter(None, dict.fromkeys(found))]

    def count(*commits: str) -> int:
        return int(git.text("rev-list", "--count", *commits, "--not", *ends, "--")) if commits else 0

    return count(*(tip for tip in tips if count(tip) and not any(_was_squashed(git, tip, end) for end in ends)))


def _was_squashed(git: Git, tip: str, end: str) -> bool:
    """Whether its whole change could be undone at `end`, or at a commit on the way. Patch ids would ignore spaces."""
    if not (base := git.ask("merge-base", tip, end)):
        return False
    if not (paths := git.run("diff-tree", "-r", "-z", "--name-only", base, tip).fields):
        return False
    patch = git.run("diff-tree", "-p", "--binary", base, tip).output
    touching = git.text("rev-list", "--reverse", f"{base}..{end}", "--", f":(literal){paths[0]}").split()
    undo = ("apply", "--cached", "--check", "--reverse", "--no-ignore-whitespace", "--whitespace=nowarn")
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
        for commit in dict.fromkeys([end, *touching[:_MOST_TRIED]] if touching else []):
            git.run("read-tree", commit, env=index)
            if git.run(*undo, stdin=patch, env=index, ok=None).status == 0:
                return True
    return False
