"""A task's change as a patch, and the log of its latest check."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.git import task_work
from atm.model.errors import NotFound
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.model.task import entry_of
from atm.store import team_rules
from atm.tasks import find
from atm.teams import identity


class DiffResult(Result):
    action: str = "diff"
    task_id: str
    commit: str
    landed: bool
    patch: bytes
    log: str | None  # the path of the output of its latest check

    @property
    def text(self) -> str:
        return self.patch.decode(errors="replace")

    def _json(self) -> Json:
        return super()._json() | {"patch": self.text}


def diff(caller: Caller, wanted: str, *, stat: bool = False) -> DiffResult:
    with caller.audited("tasks diff", quiet=True):
        team = caller.root.team(identity.team_in_view(caller))
        task, rules = find.named(caller, wanted, team.name)[0], team_rules.load(team)
        if not (entry := entry_of(task)) or not (commit := task.commit or entry.work or entry.left or entry.landed):
            where = f"It is still in the worktree of {entry.bench}." if entry and entry.bench else None
            raise NotFound(f"task {task.name} has no change to show", where or "Only work from a worktree is kept.")
        git = task_work.recorded_repository(rules.project or caller.cwd, caller.environ)
        log = team.folder("checks").file(os.path.basename(entry.log)) if entry.log else None
        found: Json = {"commit": commit, "landed": commit == entry.landed, "log": log}
        patch = task_work.patch(git, commit, stat=stat)
        return DiffResult(task_id=task.name, patch=patch, warnings=caller.warnings, **found)
