"""Taking a member off the roster, and saying what becomes of its tasks."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.mail import alerts, post
from atm.model.address import LEAD, check_name, parse_address
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.model.task import Task
from atm.model.text import plural, shell_word
from atm.store import clock, files, roster
from atm.tasks.listing import tasks_in, with_the_board
from atm.teams import directory, roles


class MemberRemoved(Result):
    action: str = "remove-member"
    team: str
    member: str
    orphaned: list[Task]

    def _json(self) -> Json:
        orphaned = [task.to_json(self.team, clock.now()) for task in self.orphaned]
        return {
            "team": self.team,
            "member": self.member,
            "orphaned_tasks": orphaned,
        }


def remove_member(caller: Caller, team_name: str, name: str) -> MemberRemoved:
    """Takes a member off the roster. Its mail stays."""
    with caller.audited("teams remove-member") as event:
        team = directory.open_team(caller, team_name)
        with roster.editing(team) as edited:
            if member := edited.find(check_name(name)):
                edited.remove(member.name)
            else:  # a sender who is not on the roster has an inbox, and so a row in `status`
                typed = team.address(check_name(name))
                listed = not os.path.lexists(roster.removed_path(team, typed.name))
                member = roster.Member(directory.resolve_exactly(caller, typed, outsiders=listed).name, "", {})
            files.touch(roster.removed_path(team, member.name))
        if member.name == LEAD:
            caller.warn(f"without {LEAD}, nobody is sure to see alerts")
        if roles.settings_of(caller, team.name, member.name).client:
            caller.warn(f"`atm up` would add it again. Take [atm.members.{member.name}] out of the settings too.")
        caller.extensions.sync_roster(team)
        event.update(team=team.name, agent=member.name)
        address, orphaned = team.address(member.name), []
        if member.machine and member.machine.lower() != caller.machine:
            address = parse_address(address._replace(machine=member.machine).key)
        with caller.best_effort("its tasks could not be listed"):
            caller.extensions.run_due(team.name)
            kept_for = [task for task in with_the_board(caller, team.name, []) if not task.assignee]
            owed = tasks_in(caller, address)
            orphaned = [*owed, *(task for task in kept_for if list(task.eligible) == [member.name])]
            _tell_assigners(caller, [task for task in owed if task.task_id])
    return MemberRemoved(team=team.name, member=member.name, orphaned=orphaned, warnings=caller.warnings)


def _tell_assigners(caller: Caller, owed: list[Task]) -> None:
    for assigner in dict.fromkeys(task.assigner for task in owed):
        first, *others = [task for task in owed if task.assigner == assigner]
        name, more = shell_word(first.name), f" and {plural(len(others), 'other')}" if others else ""
        text = f"{first.first.to.name} was removed from the team with task {name}{more}. Run: atm tasks release {name}"
        alert_id = derived_id("removed", first.first.message_id, first.first.to.key)
        for each in alerts.store(caller, "worker_gone", alert_id, text, [assigner], task_id=first.task_id):
            post.announce(caller, *each)
