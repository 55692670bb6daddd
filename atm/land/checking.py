"""atm's own worktree, in which work is merged and checked."""

from __future__ import annotations

import os
import shutil
import time
from typing import NamedTuple

from atm.git import furnish
from atm.git.run import Git
from atm.land import merging
from atm.land.merging import Merged
from atm.land.setting import Landing
from atm.store import clock, files, team_rules

_LOG_CHARS = 20_000_000


class Verdict(NamedTuple):
    failure: str | None = None
    log: str = ""


class Checker:
    def __init__(self, landing: Landing) -> None:
        self.landing, self._name = landing, worktree_name(landing.team.name)
        self._passed: dict[str, Verdict] = {}  # by tree, so that work is not checked again after its review
        self._last_checkout = 0.0

    def merge(self, onto: str, work: str) -> Merged:
        parent, tree = merging.parent_and_tree(self.landing.repository.git, work)
        return Merged(tree) if parent == onto else merging.merge(self._git(), onto, work)

    def check_tip(self, tip: str) -> Verdict:
        """Always anew, since the machine may have changed."""
        return self.check(tip, self.landing.repository.git.text("rev-parse", f"{tip}^{{tree}}"), [])

    def check(self, commit: str, tree: str, tasks: list[str]) -> Verdict:
        if not self.landing.lines.check:
            return Verdict()
        if tasks and tree in self._passed:
            return self._passed[tree]
        team = self.landing.team
        log = team.folder("checks").file(f"{commit[:12]}.log")
        team_rules.note_checking(team, team_rules.Checking(tasks, clock.now(), log))
        self.landing.tell("checking", tasks, commit=commit)
        try:
            self._check_out(commit)
            verdict = Verdict(self._run(log), log)
        finally:
            team_rules.note_checking(team, None)
        if not verdict.failure:
            self._passed[tree] = verdict
        return verdict

    def _check_out(self, commit: str) -> None:
        self._let_a_second_pass()
        git = self._git()
        merging.check_out(git, commit)
        self._last_checkout = time.time()
        git.run("update-ref", "--no-deref", "HEAD", commit)
        git.run("clean", "-ffdq")
        for warning in (*furnish.fill_submodules(git), *furnish.copy_included(self.landing.repository.git, git.folder)):
            self.landing.shell.warn(warning)

    def _let_a_second_pass(self) -> None:
        """Python knows a source file's time to the second, and would run what it compiled for the last check."""
        time.sleep(min(max(int(self._last_checkout) + 1.02 - time.time(), 0), 1.02))

    def _run(self, path: str) -> str | None:
        landing, room = self.landing, _LOG_CHARS
        with open(files.open_file(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb", buffering=0) as log:

            def keep(text: str) -> None:
                nonlocal room
                try:
                    log.write(text[: max(room, 0)].encode(errors="replace"))
                    room -= len(text)
                except (OSError, ValueError):  # a full disk, or a daemon that prints after the end
                    room = -1

            for line in filter(None, (landing.lines.setup, landing.lines.check)):
                keep(f"$ {line}\n")
                if failure := landing.shell.failure(line, landing.repository.folder_for(self._name), keep):
                    last = f"\n[cut here]\n{failure}" if room < 0 else failure.partition("\n")[0]
                    room = len(last) + 1
                    keep(f"{last}\n")
                    return failure
        return None

    def _git(self) -> Git:
        repository = self.landing.repository
        if repository.has_tree(self._name) and repository.git_folder(self._name) is None:
            shutil.rmtree(repository.path(self._name))  # the repository has moved, and nobody's work is here
        repository.make(self._name, detached=True)
        git = repository.git_in(self._name)
        for name in ("index.lock", "HEAD.lock"):  # nobody else works here
            files.remove(f"{git.git_dir}/{name}")
        merging.make_whole(git)
        return git


def worktree_name(team: str) -> str:
    """No member's name starts with a dot."""
    return f".land-{team}"
