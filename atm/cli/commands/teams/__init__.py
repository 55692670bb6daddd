from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(*, json: AsJson = False) -> None:
    """List teams, or change one."""
    from atm.teams.rosters import list_teams

    found = list_teams(output.caller_for())
    lines = [f"  {each.name} ({each.member_count}){f' {each.note}' if each.note else ''}" for each in found.teams]
    output.result(found, "\n".join(["Teams:", *lines]) if lines else "No teams found. Make one: atm init TEAM", json)
