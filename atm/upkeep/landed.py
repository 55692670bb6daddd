"""What landing leaves: old check logs, and the refs of work that has landed or was cancelled long ago."""

from __future__ import annotations

import os

from atm.board import views
from atm.caller import Caller
from atm.git import task_work
from atm.model import states
from atm.store import files, team_rules
from atm.store.layout import Team


def sweep(caller: Caller, team: Team, before: int) -> list[int]:
    """Returns the size of each file removed. A ref that the board does not know of stays, like one set aside."""
    if not (project := team_rules.load(team).project) or not (board := views.board_of(caller, team.name)):
        return []
    with board.lock():
        entries, check = board.every_entry(), team_rules.checking(team)
        landed = [each for each in entries if each.state == states.DONE and each.commit]
        cancelled = [each for each in entries if each.state in (states.CANCELLED, states.RETRACTED) and each.collected]
        refs = {task_work.ref_of(team.name, each) for each in (*landed, *cancelled)}
        git = task_work.recorded_repository(project, caller.environ)
        there = git.ask("for-each-ref", "--format=%(refname)", task_work.refs_of(team.name)) or ""
        if gone := refs.intersection(there.splitlines()):
            git.run("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in gone).encode())
    needed = {each.log for each in entries if each.is_open or each.work} | {check.log if check else ""}
    sizes = []
    for path in (team.folder("checks").file(name) for name in team.folder("checks").names() if name.endswith(".log")):
        if path not in needed and (info := os.lstat(path)).st_mtime_ns // 1_000_000 <= before:
            files.remove(path)
            sizes.append(info.st_size)
    return sizes
