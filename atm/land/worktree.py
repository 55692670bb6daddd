"""A member's worktree, which holds one task at a time. Nothing in it is overwritten before it is kept elsewhere."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from atm.git import furnish, task_work
from atm.git.member_trees import Repository, branch_of
from atm.git.run import SECONDS, Git
from atm.land import merging, snapshot
from atm.land.branch import Branch
from atm.land.merging import Merged
from atm.land.snapshot import Snapshot
from atm.model.entry import Entry
from atm.model.errors import Refused
from atm.model.ids import digest
from atm.store import files
from atm.store.lock import Lock

_HALF_DONE = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}


class Known(NamedTuple):
    """What atm last saw there. It is kept in git's folder, out of the member's reach."""

    base: str = ""
    tree: str = ""  # it is safe to overwrite this
    head: str = ""  # and to forget these commits
    task: str = ""  # the ref of the task that is laid out. Two teams may have a member of one name
    is_open: bool = False  # it is there to be worked on, and has not been collected
    is_review: bool = False
    not_work: dict[str, list[int]] = {}  # what differed before the member began, and each file's stamp


class Collected(NamedTuple):
    work: str  # empty if nothing was changed
    faults: list[str]  # why it cannot land as it is
    marked: Sequence[str] = ()  # the files that have conflict markers
    moved_the_branch: bool = False  # the member has committed on it


class LaidOut(NamedTuple):
    merged: Merged
    set_aside: list[str]  # a sentence for each thing that belonged to no task
    warnings: list[str]


class Worktree:
    def __init__(self, repository: Repository, branch: Branch, team: str, member: str) -> None:
        self.repository, self.branch, self.team, self.member = repository, branch, team, member
        self.path, self._own_branch = repository.path(member), f"refs/heads/{branch_of(member)}"

    def lock(self) -> Lock:
        """`atm up` and `atm down` work here too."""
        return Lock(os.path.join(self.repository.shared, f"atm-{self.member}.lock"), wait=SECONDS)

    def has_had_a_task(self) -> bool:
        return bool(self._known(self.repository.git_in(self.member)).base)

    def is_untouched(self) -> bool:
        """Since atm last laid it out or collected it."""
        known = self._known(git := snapshot.with_own_index(self.repository.git_in(self.member)))
        return bool(known.base) and self._snapshot(git, known, known.base).tree == known.tree

    def has(self, entry: Entry) -> bool:
        is_there = os.path.isdir(self.path) and self.repository.git_folder(self.member)
        return bool(is_there) and self._known(self.repository.git_in(self.member)).task == self._ref(entry)

    def collect(self, entry: Entry) -> Collected | None:
        """Put what is there under the task's ref. None for a review, whose edits are no part of the task."""
        if not self.has(entry):
            return Collected(entry.work, [f"The worktree of {self.member} was deleted, with the edits until then."])
        members_git = self.repository.git_in(self.member)
        git = snapshot.with_own_index(members_git)
        if (known := self._known(git)).is_review:
            return None
        head = self._head(git)
        base, taken = self._from_its_base(git, known, head)
        faults = [*taken.reasons, *(half_done := self._half_done(git, taken, head))]
        if taken.left_out:
            faults.append(f"Before that worktree's next task, atm moves them to {self._aside_folder(taken, base)}.")
        marked = self._with_markers(git, taken, base)
        if marked and not (entry.conflicts or half_done or members_git.text("ls-files", "--unmerged")):
            marked = []  # with no conflict they are meant, as in a test of a merge tool
        faults += [f"Conflict markers are still in {merging.named(marked)}."] if marked else []
        work = ""
        if taken.changed and taken.tree != git.text("rev-parse", f"{base}^{{tree}}"):
            work = merging.unsigned_commit(git, taken.tree, f"task {entry.task_id}", base)
            git.run("update-ref", "--create-reflog", self._ref(entry), work)
        self._remember(git, known._replace(base=base, tree=taken.tree, head=head, is_open=False))
        is_on_it = head != known.base and git.ask("symbolic-ref", "HEAD") == self.branch.ref
        moved_it = is_on_it and git.text("reflog", "-1", "--format=%gs").startswith("commit")
        return Collected(work, faults, marked, moved_it)

    def lay_out(self, entry: Entry | None, set_up: Callable[[], None] = lambda: None) -> LaidOut:
        """At the branch's tip, with the task's work as uncommitted changes. A reviewer gets it as it was handed in."""
        before = self._known(members_git := self.repository.git_in(self.member))
        if before.is_open and not before.task.startswith(f"{task_work.refs_of(self.team)}/"):
            cause = f"{self.path} holds a task of the team {before.task.split('/')[2]}"
            raise Refused(cause, "Let that task end, or give one of the two members another name.")
        merging.make_whole(members_git)
        git = snapshot.with_own_index(members_git)
        work, base = task_work.checked(entry.work) if entry and entry.work else "", self.branch.tip()
        parent, tree = merging.parent_and_tree(git, work) if work else (base, git.text("rev-parse", f"{base}^{{tree}}"))
        base = parent if entry and entry.reviewing else base
        set_aside, edits = self._set_aside(git, before), self.repository.setup_edits(self.member)
        patches = {path: git.run("diff-files", "-p", "-U1", "--", f":(literal){path}").output for path in edits}
        self._move_head(git, base)
        if parent == base:
            merging.check_out(git, tree)
        merged = Merged(tree) if parent == base else merging.merge(git, base, work)
        warnings = furnish.fill_submodules(git)
        if work:
            git.run("reset", "-q", "--intent-to-add")  # so that `git diff` shows its new files too
        os.replace(git.index_file or "", f"{git.git_dir}/index")
        self._remember(git, known := Known(base, merged.tree, base))
        its = set(git.run("diff-tree", "-r", "-z", "--name-only", base, merged.tree).fields) if work else set()
        warnings += self._set_up_again({path: patch for path, patch in patches.items() if patch and path not in its})
        warnings += furnish.copy_included(self.repository.git, self.path)
        set_up()
        # What set-up has made, and what only an earlier task's .gitignore listed.
        others = snapshot.differences(snapshot.with_own_index(git)).keys() - its
        known = known._replace(not_work={path: files.stamp(f"{self.path}/{path}") for path in others})
        if entry:
            known = known._replace(task=self._ref(entry), is_open=not entry.reviewing, is_review=entry.reviewing)
        self._remember(git, known)
        return LaidOut(merged, set_aside, warnings)

    def _move_head(self, git: Git, commit: str) -> None:
        for command in {each for name, each in _HALF_DONE.items() if os.path.lexists(f"{git.git_dir}/{name}")}:
            git.run(command, "--quit", ok=None)
        git.run("update-ref", "-m", "atm: laid out", self._own_branch, commit)
        if files.read_file(f"{git.git_dir}/HEAD") != os.fsencode(f"ref: {self._own_branch}\n"):
            git.run("symbolic-ref", "HEAD", self._own_branch)

    def _set_up_again(self, patches: dict[str, bytes]) -> list[str]:
        """The entries of atm's in a client's tracked settings, on top of whatever has landed there."""
        if not patches:
            return []
        git, words = self.repository.git_in(self.member), ("apply", "--whitespace=nowarn", "--unidiff-zero")
        with self.repository.setting_up(self.member):
            lost = [path for path, patch in patches.items() if git.run(*words, stdin=patch, ok=None).status]
        return [f"{path} has changed, so {self.member} has its set-up there only after `atm up`" for path in lost]

    def _from_its_base(self, git: Git, known: Known, head: str) -> tuple[str, Snapshot]:
        """The member may have merged the branch itself, or gone back to an older commit, with or without its files."""
        fork = head != known.base and git.ask("merge-base", head, known.base, self.branch.ref)
        is_newer = fork and git.ask("merge-base", "--is-ancestor", known.base, fork) is not None
        bases = dict.fromkeys([fork or known.base, *([] if is_newer else [known.base])])
        return min(((base, self._snapshot(git, known, base)) for base in bases), key=lambda each: len(each[1].changed))

    def _ref(self, entry: Entry) -> str:
        return task_work.ref_of(self.team, entry)

    def _set_aside(self, git: Git, known: Known) -> list[str]:
        """Whatever is there that no task has collected."""
        head = self._head(git)
        taken, said = self._snapshot(git, known, base := known.base or head), []
        tips = [*filter(None, dict.fromkeys([head, git.ask("rev-parse", "--verify", self._own_branch)]))]
        safe = [self.branch.ref, known.head or self.repository.git.text("rev-parse", "HEAD")]
        has_commits = tips != [known.head] and git.text("rev-list", "-1", *tips, "--not", *safe, "--")
        if has_commits or taken.tree != (known.tree or git.text("rev-parse", f"{head}^{{tree}}")):
            ref = self._keep(git, taken, tips)
            said.append(f"Changes in the worktree of {self.member} belonged to no task. They are kept as {ref}.")
        for path in dict.fromkeys(taken.left_out):
            target = os.path.join(self._aside_folder(taken, base), path)
            while os.path.lexists(target):
                target += "~"
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.rename(os.path.join(self.path, path), target)
        if taken.left_out:
            said.append(f"What could not land was moved to {self._aside_folder(taken, base)}.")
        return said

    def _half_done(self, git: Git, taken: Snapshot, head: str) -> list[str]:
        """Its files may then lack some of the member's commits."""
        started = [each for name, each in _HALF_DONE.items() if os.path.lexists(f"{git.git_dir}/{name}")]
        own = git.ask("rev-parse", "--verify", self._own_branch) or head
        if not started and (own == head or not git.text("rev-list", "-1", own, "--not", head, self.branch.ref, "--")):
            return []
        what = f"A git {started[0]} was left half done" if started else "Its worktree had left its branch"
        ref = self._keep(git, taken, [head, own])
        return [
            f"{what}, so files may be missing. The commits are kept: git log {ref}. Check the files, and run no git."
        ]

    def _keep(self, git: Git, taken: Snapshot, tips: list[str]) -> str:
        ref = f"{task_work.refs_of(self.team)}/aside/{self.member}-{digest(taken.tree, *dict.fromkeys(tips))[:8]}"
        git.run("update-ref", ref, merging.unsigned_commit(git, taken.tree, f"Set aside from {self.member}", *tips))
        return ref

    def _snapshot(self, git: Git, known: Known, base: str) -> Snapshot:
        settings = self.repository.setup_edits(self.member)

        def is_not_work(path: str) -> bool:
            return path in settings or known.not_work.get(path) == files.stamp(f"{self.path}/{path}")

        return snapshot.take(git, base, is_not_work)

    def _with_markers(self, git: Git, taken: Snapshot, base: str) -> list[str]:
        """A file may have such lines of its own, as a page about git does."""
        counts = {path: count for path in taken.changed if (count := merging.markers_in(f"{self.path}/{path}"))}
        before = {path: git.run("cat-file", "blob", f"{base}:{path}", ok=None).output for path in counts}
        return [path for path, count in counts.items() if count > merging.count_markers(before[path])]

    def _head(self, git: Git) -> str:
        return git.ask("rev-parse", "--verify", "HEAD") or self.branch.tip()

    def _aside_folder(self, taken: Snapshot, base: str) -> str:
        return os.path.join(self.repository.path(".aside"), f"{self.member}-{digest(base, taken.tree)[:8]}")

    def _known(self, git: Git) -> Known:
        with suppress(ValueError, TypeError):
            return Known(*json.loads(files.read_file(f"{git.git_dir}/atm-task.json", 2**30) or b"[]"))
        return Known()

    def _remember(self, git: Git, known: Known) -> None:
        files.write_file(f"{git.git_dir}/atm-task.json", json.dumps(known).encode())
