"""The branch that work lands on. It only moves forward, and a checkout that has it is moved by git itself."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator

from atm.git import task_work
from atm.git.member_trees import FOLDER, Repository
from atm.git.run import GitFailed
from atm.model.errors import Refused
from atm.model.text import plural, shell_word
from atm.settings import commands
from atm.store import files

_OLDEST_GIT = (2, 34)
_DRIVERS = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$"


class InTheWay(GitFailed):
    recovery = "Commit or stash what is in the way there. atm tries again by itself."


class Branch:
    def __init__(self, repository: Repository, name: str) -> None:
        self.repository, self.git, self.name, self.ref = repository, repository.git, name, f"refs/heads/{name}"

    def check(self, team: str, *, may_run_their_code: bool) -> None:
        """Raises unless work can land here. It changes nothing."""
        git, name = self.git, self.name
        self.repository.check_usable("or run this in the project's folder")
        if tuple(map(int, re.findall(r"\d+", git.text("version"))[:2])) < _OLDEST_GIT:
            raise Refused(f"landing needs git 2.34 or later, and this is {git.text('version')}", "Upgrade git.")
        if not name.isprintable() or name.startswith("-") or name in ("HEAD", "@") or not self._is_ref(self.ref):
            raise Refused(f"git does not allow the branch name {name!r}", "Choose another, such as feature/parser.")
        if name.lower().partition("/")[0] == "atm":
            raise Refused(
                f"the branches under atm/ are the members' own, so work cannot land on {name}", "Choose another."
            )
        if not self._is_ref(f"{task_work.refs_of(team)}/work"):
            raise Refused(f"git does not allow {team} in the name of a ref", "Land with a team of another name.")
        for other in git.text("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").splitlines():
            if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
                raise Refused(f"the branch {other} keeps git from making {name}", "Choose another name.")
        if not self._exists(self.ref) and self._exists(f"refs/remotes/{name}"):
            raise Refused(f"{name} is a remote's branch, and atm never pushes", "Name a branch of your own.")
        if any(git.ask("var", each) is None for each in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")):
            way = "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`."
            raise Refused("git does not know who you are, so it cannot commit the work", way)
        for key, path in () if may_run_their_code else self._drivers_in_the_project():
            way = "Move it out of the project, or give --check, which lets the agents' code run."
            raise Refused(f"git's {key} runs {path}, which a member could edit in its worktree", way)

    def make(self) -> None:
        """At HEAD, or like `git switch` at the one remote branch of that name."""
        if not self._exists(self.ref):
            remote = self.git.text("for-each-ref", "--format=%(refname)", f"refs/remotes/*/{self.name}").splitlines()
            start = remote[0] if len(remote) == 1 else "HEAD"
            self.git.run("update-ref", "-m", "atm: made for landing", self.ref, start, "")

    def left_behind(self) -> str | None:
        """A warning for a branch whose work was taken, while the project went on."""
        own, behind = map(int, self.git.text("rev-list", "--count", "--left-right", f"{self.ref}...HEAD", "--").split())
        cause = (
            f"{self.name} is merged, and {plural(behind, 'commit')} behind your checkout, so tasks start without that"
        )
        return f"{cause}. To start from yours, give --into a new name." if behind and not own else None

    def tip(self) -> str:
        if tip := self.git.ask("rev-parse", "--verify", self.ref):
            return tip
        raise GitFailed(f"the branch {self.name} is gone", f"Make it again: git branch {shell_word(self.name)} COMMIT")

    def has(self, commit: str) -> bool:
        return not self.git.run("merge-base", "--is-ancestor", task_work.checked(commit), self.ref, ok=None).status

    def move(self, old: str, new: str) -> None:
        """Raises unless it was at `old`."""
        if self._is_being_rebased():
            raise InTheWay(f"{self.name} is being rebased", "Finish or abort that. atm tries again by itself.")
        for folder in [path for path, branch in self.repository.trees().items() if branch == self.name]:
            if os.path.basename(os.path.dirname(folder)) == FOLDER:  # a member switched to it, and keeps its files
                self.repository.git_in(os.path.basename(folder)).run("update-ref", "--no-deref", "HEAD", old, old)
            elif os.path.isdir(folder):
                return self._fast_forward(folder, old, new)
        self.git.run("update-ref", "-m", "atm: landed", self.ref, new, old)
        return None

    def _fast_forward(self, folder: str, old: str, new: str) -> None:
        git = self.git._replace(folder=folder)
        if git.text("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split() != [old, self.ref]:
            raise InTheWay(f"{folder} has just moved")
        words = ("merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", new)
        done = git.run("-c", f"branch.{self.name}.mergeOptions=", *words, env={"GIT_REFLOG_ACTION": "atm"}, ok=None)
        if done.status:
            raise InTheWay(f"{folder} has {self.name} checked out, and git will not move it: {done.reason}")

    def _is_being_rebased(self) -> bool:
        shared = glob.escape(self.repository.shared)
        found = (*glob.glob(f"{shared}/rebase-*/head-name"), *glob.glob(f"{shared}/worktrees/*/rebase-*/head-name"))
        return any(os.fsdecode(files.read_file(each) or b"").strip() == self.ref for each in found)

    def _exists(self, ref: str) -> bool:
        return self.git.ask("rev-parse", "--verify", ref) is not None

    def _is_ref(self, name: str) -> bool:
        return self.git.ask("check-ref-format", name) is not None

    def _drivers_in_the_project(self) -> Iterator[tuple[str, str]]:
        """git runs the user's filters and merge drivers in each worktree, so a relative path names a member's file."""
        top = self.repository.top
        for setting in self.git.run("config", "-z", "--get-regexp", _DRIVERS, ok=(0, 1)).fields:
            key, _, line = setting.partition("\n")
            for path, name in commands.named_files(line, top, top):
                if os.path.isfile(path) and path not in line:
                    yield key, name
