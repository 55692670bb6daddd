"""Members' git worktrees. None is ever removed or reset, and neither is a branch.

They lie inside the repository, in a folder that git ignores, so that a client which trusts the project trusts them.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from atm.git.run import Git
from atm.model.errors import Refused
from atm.model.text import shell_word
from atm.settings import sources
from atm.store import files
from atm.store.files import is_within

FOLDER = sources.WORKTREES


class Unmerged(NamedTuple):
    path: str | None  # None if only the branch is left
    branch: str
    commits: int  # that the project's own branch lacks
    changed_files: int  # not committed


def project_folder(here: str) -> str:
    """From inside a member's worktree, the same folder in the work tree that the team was started from."""
    top = sources.work_tree(here)
    if top and os.path.basename(os.path.dirname(top)) == FOLDER:
        return os.path.normpath(os.path.join(top, os.pardir, os.pardir, os.path.relpath(here, top)))
    return here


class Repository:
    def __init__(self, project: str, environ: Mapping[str, str]) -> None:
        self._project = project
        self._top = sources.work_tree(project) or project
        self._environ = environ
        self.git = Git(self._top, environ)

    def folder_for(self, name: str) -> str:
        """Where the member works: the project's folder in its worktree."""
        return os.path.normpath(os.path.join(self._path(name), os.path.relpath(self._project, self._top)))

    def check(self, name: str) -> None:
        """Raises unless the member has its worktree, or can be given it."""
        path, branch, without = self._path(name), _branch(name), "or do without worktrees"
        if not shutil.which("git", path=self._environ.get("PATH")):
            raise Refused("git was not found on PATH", f"Install it, {without}.", code="ATM_PROGRAM_MISSING")
        if self.git.ask("rev-parse", "--show-toplevel") is None:
            raise Refused(f"{self._project} is not in a git repository", f"Run `git init` and commit, {without}.")
        if self.git.ask("rev-parse", "--verify", "HEAD") is None:
            raise Refused(f"{self._top} has no commit to make a worktree from", f"Commit first, {without}.")
        if self.git.ask("check-ref-format", f"refs/heads/{branch}") is None:
            raise Refused(f"git does not allow the branch name {branch}", "Give the member another name.")
        if os.path.islink(os.path.dirname(path)) or os.path.islink(path):
            raise Refused(f"{path} leads elsewhere through a link", "Remove the link.")
        trees = self._trees()
        if (real := os.path.realpath(path)) in trees and os.path.isdir(path):
            return
        if self.has_tree(name) and any(trees[each] == branch and not os.path.lexists(each) for each in trees):
            cause = f"git has lost track of {path}, as it does when a repository is moved"
            raise Refused(cause, f"Run: git worktree repair {shell_word(path)}")
        if elsewhere := next((each for each in trees if trees[each] == branch and each != real), None):
            advice = "Switch that work tree to another branch, or if it is gone, run `git worktree prune`."
            raise Refused(f"the branch {branch} is checked out in {elsewhere}", advice)
        if os.path.lexists(path) and not (os.path.isdir(path) and not os.listdir(path)):
            raise Refused(f"{path} exists, and is not a worktree of this repository", "Move it away.")
        branches = self._branches()
        if clash := next((each for each in branches if each == "atm" or each.startswith(f"{branch}/")), None):
            advice = f"Rename it: git branch -m {shell_word(clash)} NEW-NAME"
            raise Refused(f"the branch {clash} keeps git from making {branch}", advice)

    def has_tree(self, name: str) -> bool:
        return os.path.lexists(os.path.join(self._path(name), ".git"))

    def make(self, name: str) -> None:
        """On the member's branch if there is one already, and otherwise from the current commit."""
        path, branch = self._path(name), _branch(name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        files.write_file(os.path.join(os.path.dirname(path), ".gitignore"), b"*\n", replace=False, mode=0o644)
        if not self.has_tree(name):
            # One whose folder was deleted is still listed. `check` has seen that no other has the branch.
            again = ["--force"] if os.path.realpath(path) in self._trees() else []
            start = [path, branch] if branch in self._branches() else ["-b", branch, path, "HEAD"]
            self.git.text("worktree", "add", *again, *start)
        os.makedirs(self.folder_for(name), exist_ok=True)  # the project may not be committed yet

    def ignore(self, paths: Iterable[str]) -> list[str]:
        """Keep new files out of `git status`, in this clone only, so that no member commits them.

        Returns git's file, if that changed.
        """
        patterns = []
        for path in paths:
            top = sources.work_tree(os.path.dirname(path))
            if top and is_within(path, self._top) and "\n" not in (inner := os.path.relpath(path, top)):
                patterns.append("/" + "".join(f"\\{char}" if char in "\\*?[ " else char for char in inner))
        if not patterns or (found := self.git.ask("rev-parse", "--git-path", "info/exclude")) is None:
            return []
        exclude = os.path.join(self._top, found)
        before = files.read_file(exclude, follow=True) or b""
        new = [each for each in dict.fromkeys(map(os.fsencode, patterns)) if each not in before.splitlines()]
        os.makedirs(os.path.dirname(exclude), exist_ok=True)
        with open(exclude, "ab") as file:
            file.write(b"\n" if new and before and not before.endswith(b"\n") else b"")
            file.writelines(each + b"\n" for each in new)
        return [exclude] if new else []

    def unmerged(self, name: str) -> Unmerged | None:
        path, branch = self._path(name), _branch(name)
        tips, changed = [f"refs/heads/{branch}"] if branch in self._branches() else [], ""
        if self.has_tree(name):  # its member may have moved to another branch
            tips.append(Git(path, self._environ).text("rev-parse", "HEAD"))
            changed = Git(path, self._environ).text("--no-optional-locks", "status", "--porcelain")
        commits = int(self.git.text("rev-list", "--count", *tips, "^HEAD", "--")) if tips else 0
        if not (commits or changed):
            return None
        return Unmerged(path if self.has_tree(name) else None, branch, commits, len(changed.splitlines()))

    def _path(self, name: str) -> str:
        return os.path.join(self._top, FOLDER, name)

    def _branches(self) -> list[str]:
        return (self.git.ask("for-each-ref", "--format=%(refname:strip=2)", "refs/heads/atm") or "").splitlines()

    def _trees(self) -> dict[str, str]:
        """Each work tree, and its branch."""
        trees, path = {}, ""
        for line in self.git.text("worktree", "list", "--porcelain").split("\n"):
            if line.startswith("worktree "):
                trees[path := os.path.realpath(line.removeprefix("worktree "))] = ""
            elif line.startswith("branch "):
                trees[path] = line.removeprefix("branch refs/heads/")
        return trees


def _branch(name: str) -> str:
    return f"atm/{name}"
