"""Backing a team up."""

from __future__ import annotations

from atm.caller import Caller
from atm.model.errors import BadRoster
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.store import roster
from atm.teams import directory
from atm.upkeep import backup_files


class BackupResult(Result):
    action: str = "backup"
    team: str
    backup_path: str

    def _json(self) -> Json:
        return {"team": self.team, "backup_path": self.backup_path}


def backup(caller: Caller, team_name: str) -> BackupResult:
    """A team with a missing or broken config is backed up too: its mail is then most at risk."""
    with caller.audited("teams backup") as event:
        team = directory.open_team(caller, team_name)
        try:
            if roster.load(team) is None:
                caller.warn(f"{roster.missing(team)}. Run `atm doctor --fix`.")
        except BadRoster as error:
            caller.warn(f"{error}; it was backed up as it is")
        path = backup_files.make(caller.root, team, caller.warn)
        event.update(team=team.name, path=path)
    return BackupResult(team=team.name, backup_path=path, warnings=caller.warnings)
