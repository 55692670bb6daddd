"""Members' git worktrees.

They lie inside the repository, in a folder that git ignores, so that a client which trusts the project trusts them.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from atm.git import furnish, merged
from atm.git.run import Git
from atm.model.errors import AtmError, Refused
from atm.model.ids import digest
from atm.model.text import plural, shell_word
from atm.settings import sources
from atm.store import files
from atm.store.files import is_within
from atm.store.lock import folder_lock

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
    def __init__(self, project: str, environ: Mapping[str, str], locks: tuple[int, ...] = ()) -> None:
        self._project = project
        self.top = sources.work_tree(project) or project
        self._environ = environ
        self.git = Git(self.top, environ, locks=locks)

    def folder_for(self, name: str) -> str:
        """Where the member works: the project's folder in its worktree."""
        return os.path.normpath(os.path.join(self.path(name), os.path.relpath(self._project, self.top)))

    def check_usable(self, without: str = "or do without worktrees") -> None:
        if not shutil.which("git", path=self._environ.get("PATH")):
            raise Refused("git was not found on PATH", f"Install it, {without}.", code="ATM_PROGRAM_MISSING")
        if (found := self.git.run("rev-parse", "--show-toplevel", ok=None)).status:
            if "not a git repository (or any" not in found.reason:
                raise Refused(f"git cannot use {self.top}: {found.reason}", f"Deal with that, {without}.")
            raise Refused(f"{self._project} is not in a git repository", f"Run `git init` and commit, {without}.")
        if self.git.ask("rev-parse", "--verify", "HEAD") is None:
            raise Refused(f"{self.top} has no commit to make a worktree from", f"Commit first, {without}.")

    def check(self, name: str) -> None:
        """Raises unless the member has its worktree, or can be given it."""
        path, branch = self.path(name), branch_of(name)
        self.check_usable()
        if self.git.ask("check-ref-format", f"refs/heads/{branch}") is None:
            raise Refused(f"git does not allow the branch name {branch}", "Give the member another name.")
        if os.path.islink(os.path.dirname(path)) or os.path.islink(path):
            raise Refused(f"{path} leads elsewhere through a link", "Remove the link.")
        with self._in_turn():
            self._check_nothing_is_in_the_way(name)

    def _check_nothing_is_in_the_way(self, name: str) -> None:
        path, branch, trees = self.path(name), branch_of(name), self._trees()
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
        return os.path.lexists(os.path.join(self.path(name), ".git"))

    def make(self, name: str, *, detached: bool = False) -> None:
        """On the member's branch if there is one already, and otherwise from the current commit."""
        folder = os.path.dirname(self.path(name))
        os.makedirs(folder, exist_ok=True)
        files.write_file(os.path.join(folder, ".gitignore"), b"*\n", replace=False, mode=0o644)
        with self._in_turn():
            if not self.has_tree(name):
                self._add(name, detached=detached)
        os.makedirs(self.folder_for(name), exist_ok=True)  # the project may not be committed yet

    def _add(self, name: str, *, detached: bool) -> None:
        path, branch = self.path(name), branch_of(name)
        if os.path.isdir(path) and files.names_in(path) and (own := self.git_folder(name)):
            files.write_file(os.path.join(path, ".git"), os.fsencode(f"gitdir: {own}\n"), mode=0o644)
            return
        # One whose folder was deleted is still listed. `check` has seen that no other has the branch.
        again = ["--force", "--force"] if os.path.realpath(path) in self._trees() else []
        start = [path, branch] if branch in self._branches() else ["-b", branch, path, "HEAD"]
        self.git.text("worktree", "add", *again, *(["--detach", path, "HEAD"] if detached else start))

    def ignore(self, paths: Iterable[str]) -> list[str]:
        """Keep new files out of `git status`, in this clone only, so that no member commits them.

        Returns git's file, if that changed.
        """
        patterns = []
        for path in paths:
            top = sources.work_tree(os.path.dirname(path))
            if top and is_within(path, self.top) and "\n" not in (inner := os.path.relpath(path, top)):
                patterns.append("/" + "".join(f"\\{char}" if char in "\\*?[ " else char for char in inner))
        if not patterns or (found := self.git.ask("rev-parse", "--git-path", "info/exclude")) is None:
            return []
        exclude = os.path.join(self.top, found)
        before = files.read_file(exclude, follow=True) or b""
        new = [each for each in dict.fromkeys(map(os.fsencode, patterns)) if each not in before.splitlines()]
        os.makedirs(os.path.dirname(exclude), exist_ok=True)
        with open(exclude, "ab") as file:
            file.write(b"\n" if new and before and not before.endswith(b"\n") else b"")
            file.writelines(each + b"\n" for each in new)
        return [exclude] if new else []

    def git_in(self, name: str) -> Git:
        """git in the member's worktree. Its git folder is found from the repository's side: `.git` may be edited."""
        if (own := self.git_folder(name)) is None:
            advice = f"If the repository was moved, run: git worktree repair {shell_word(self.path(name))}"
            raise Refused(f"git does not know {self.path(name)} as a worktree", advice)
        return self.git._replace(folder=self.path(name), git_dir=own)

    def unmerged(self, name: str, into: Sequence[str] = ("HEAD",)) -> Unmerged | None:
        """What would be lost with its worktree and branch. A commit is safe if its change is in one of `into`."""
        branch, path = branch_of(name), self.path(name) if self.has_tree(name) else None
        tips = [f"refs/heads/{branch}"] if branch in self._branches() else []
        if path:  # its member may have moved to another branch
            tips.append(self.git_in(name).text("rev-parse", "HEAD"))
        commits = merged.commits_outside(self.git, tips, into) if tips else 0
        changed = len(self.uncommitted(name)) if path else 0
        return Unmerged(path, branch, commits, changed) if commits or changed else None

    def uncommitted(self, name: str) -> set[str]:
        tree = self.git_in(name)
        return {*furnish.changed_files(tree), *furnish.work_in_submodules(tree)} - {*self.setup_edits(name)}

    def setup_edits(self, name: str) -> list[str]:
        """The tracked files, such as .mcp.json, that set-up has changed and nobody else has."""
        noted = json.loads(files.read_file(self._setup_note(name)) or b"{}")
        return [path for path, content in noted.items() if content == self._content(name, path)]

    @contextmanager
    def setting_up(self, name: str) -> Iterator[None]:
        """What changes in the worktree meanwhile is not its member's work."""
        before = self.uncommitted(name)
        yield
        edited = {*self.git_in(name).run("ls-files", "-z", "--modified").fields} - before
        noted = {path: self._content(name, path) for path in edited}
        files.write_file(self._setup_note(name), json.dumps(noted).encode(), durable=False)

    def catch_up(self, name: str, into: Sequence[str] = ("HEAD",)) -> str | None:
        """Move a branch that has nothing of its own to the first of `into`. Returns a warning if it stays behind."""
        tree, branch, goal = self.git_in(name), branch_of(name), self.git.text("rev-parse", "--verify", into[0])
        if not (behind := int(tree.text("rev-list", "--count", f"HEAD..{goal}", "--"))):
            return None
        if tree.ask("symbolic-ref", "HEAD") != f"refs/heads/{branch}":
            why = f"it is not on {branch}"
        elif work := self.unmerged(name, into):
            why = "it has commits of its own" if work.commits else "it has changes that are not committed"
        else:
            if edits := [f":(literal){each}" for each in self.setup_edits(name)]:
                tree.run("checkout", "-q", "--", *edits)  # set-up will make them again
            if not (moved := tree.run("checkout", "-q", "-B", branch, goal, ok=None)).status:
                return None
            why = f"git refused: {moved.reason}"
        stale = f"the worktree of {name} is {plural(behind, 'commit')} behind, and stays so because {why}"
        return f"{stale}. To catch up, run there: git merge {goal[:12]}"

    def furnish(self, name: str) -> list[str]:
        """Returns warnings. Submodules stay as they are if the member may have moved one."""
        tree = self.git_in(name)
        recorded = furnish.recorded_submodules(tree)
        is_moved = recorded and not self.uncommitted(name).isdisjoint(recorded)
        return [*([] if is_moved else furnish.fill_submodules(tree)), *furnish.copy_included(self.git, tree.folder)]

    def submodule_with(self, name: str, paths: Sequence[str]) -> str | None:
        """A submodule of the member's worktree in which one of the paths lies, or would."""
        inner = [os.path.relpath(each, self.path(name)) for each in paths if is_within(each, self.path(name))]
        recorded = furnish.recorded_submodules(self.git) if inner else {}
        return next((each for each in recorded if any(path.startswith(f"{each}/") for path in inner)), None)

    def remove(self, name: str) -> bool:
        """The worktree and the branch, whatever they hold, so ask `unmerged` first. Returns whether there was one."""
        path, has_branch = self.path(name), branch_of(name) in self._branches()
        if has_tree := (has_branch or self.has_tree(name)) and self.git_folder(name) is not None:
            with self._in_turn():
                self.git.run("worktree", "remove", "--force", path)
        if has_branch:
            with self._in_turn():
                self.git.run("branch", "-D", branch_of(name))
        if files.names_in(folder := os.path.dirname(path)) == [".gitignore"]:
            shutil.rmtree(folder)
        return has_tree or has_branch

    def path(self, name: str) -> str:
        return os.path.join(self.top, FOLDER, name)

    @cached_property
    def shared(self) -> str:
        """The git folder of all its work trees."""
        return os.path.join(self.top, self.git.text("rev-parse", "--git-common-dir"))

    def git_folder(self, name: str) -> str | None:
        real = os.path.join(os.path.realpath(self.top), FOLDER, name)  # a link in its place leads to no worktree
        for each in files.names_in(folder := os.path.join(self.shared, "worktrees")):
            with suppress(AtmError, OSError):
                marker = os.fsdecode(files.read_file(os.path.join(folder, each, "gitdir")) or b"").removesuffix("\n")
                if os.path.realpath(os.path.dirname(os.path.join(folder, each, marker))) == real:
                    return os.path.join(folder, each)
        return None

    def _setup_note(self, name: str) -> str:
        return os.path.join(self.git_in(name).git_dir or "", "atm-setup.json")

    def _content(self, name: str, path: str) -> str | None:
        with suppress(AtmError, OSError):
            return digest(files.read_file(os.path.join(self.path(name), path)) or b"")
        return None

    def _branches(self) -> list[str]:
        return (self.git.ask("for-each-ref", "--format=%(refname:strip=2)", "refs/heads/atm") or "").splitlines()

    def trees(self) -> dict[str, str]:
        """Each work tree, and its branch."""
        with self._in_turn():
            return self._trees()

    def _in_turn(self) -> AbstractContextManager[None]:
        """git adds and removes a worktree in several steps, with no lock, and a half-made one misleads any reader."""
        return folder_lock(self.shared)

    def _trees(self) -> dict[str, str]:
        trees, path = {}, ""
        for line in self.git.text("worktree", "list", "--porcelain").split("\n"):
            if line.startswith("worktree "):
                trees[path := os.path.realpath(line.removeprefix("worktree "))] = ""
            elif line.startswith("branch "):
                trees[path] = line.removeprefix("branch refs/heads/")
        return trees


def branch_of(name: str) -> str:
    return f"atm/{name}"
