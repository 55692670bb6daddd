from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import AsJson, Team


def command(name: Annotated[str, "The member: NAME or NAME@TEAM."], *, team: Team = None, json: AsJson = False) -> None:
    """Make the client session that runs this a member."""
    from atm.agents.sessions.membership import join

    joined = join(output.caller_for(None, team), name)
    output.done(joined, f"This {joined.client} session is now {joined.member}.", json)
