from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import one_line
from atm.teams.rosters import members

if TYPE_CHECKING:
    from atm.cli.options import AsJson, Team


_COLUMNS = {"type": "agent_type", "model": "model", "cwd": "cwd", "pane": "pane"}


def command(*, team: Team = None, json: AsJson = False) -> None:
    """List a team's members."""
    found = members(output.caller_for(None, team))
    lines = []
    for member in found.members:
        shown = member.to_json()
        shown["pane"] = member.pane or shown["tmux_pane_id"]
        details = [f"{label}={shown[key] or '-'}" for label, key in _COLUMNS.items()]
        more = {"machine": member.machine, "client": member.client, "role": member.role}
        details += [f"{label}={value}" for label, value in more.items() if value]
        lines.append(f"  {member.name} | {one_line(' '.join(details))}")
    output.result(found, "\n".join([f"Team: {found.team}", *(lines or ["  No members"])]), json)
