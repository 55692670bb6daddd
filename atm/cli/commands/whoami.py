from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING
from atm.teams.configure import whoami

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    *,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Show your identity and team, and where each came from."""
    me = whoami(output.caller_for(as_, team))
    text = f"{me.agent}@{me.team}{'' if me.on_roster else ' (not on the roster)'}"
    output.result(me, f"{text}\n  name from {me.agent_source}\n  team from {me.team_source}", json)
