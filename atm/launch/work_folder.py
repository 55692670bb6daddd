"""Where a worker's command runs: here, or with --land in a worktree that `atm land` looks after."""

from __future__ import annotations

import os

from atm.board import views
from atm.caller import Caller
from atm.git.member_trees import Repository, project_folder
from atm.land import moves, setting
from atm.mail.waiting import until
from atm.model.address import Address
from atm.model.errors import Refused
from atm.process.command import Echo
from atm.store import files, team_rules
from atm.tasks import take


def prepare(caller: Caller, me: Address, *, land: bool) -> str:
    team = caller.root.team(me.team)
    rules = team_rules.load(team)
    if not land:
        if rules.lands(me, team):
            board = views.board_of(caller, me.team)
            if its := next((each for each in (board.on_benches() if board else ()) if each.bench == str(me)), None):
                raise Refused(f"task {its.task_id} is in the worktree of {me.name}", "Add --land, or release the task.")
            team_rules.change(team, drop=[me.name])
        return caller.cwd
    caller.cwd = project_folder(caller.cwd)
    repository = Repository(caller.cwd, caller.environ)
    setting.check_the_project(caller, team)
    repository.check(me.name)
    team_rules.change(team, project=os.path.realpath(repository.top))
    moves.enrol(caller, team, [me.name])
    return repository.folder_for(me.name)


def await_landing(caller: Caller, me: Address, echo: Echo | None, *, drain: bool, since: int) -> bool:
    """False if the worker is to end instead, as when landing has given up `since` it started."""
    team = caller.root.team(me.team)

    def is_over() -> bool:
        return drain and (files.changed_at(team_rules.gave_up(team)) >= since or not take.more_to_come(caller, me))

    def ready() -> bool:
        return team_rules.is_landing(team) or is_over()

    if echo and not ready():
        echo(f"{me.name} waits for `atm land`, which is not running.\n")
    # It may be killed and leave its lock's file as it was, so each wait is short.
    while not (
        until(caller, me.team, ready, lambda: [team_rules.landing_lock(team), team.board], 5) or caller.cancelled()
    ):
        pass
    return not is_over()
