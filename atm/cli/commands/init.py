from __future__ import annotations

from atm.cli import output
from atm.model.address import LEAD
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.teams.rosters import init

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    team: Annotated[str, "The team's name."],
    *members: Annotated[str, "Its members, besides team-lead."],
    json: AsJson = False,
) -> None:
    """Make a team and its inboxes. Safe to repeat."""
    made = init(output.caller_for(), team, members)
    other = next((name for name in made.members if name != LEAD), None)
    lines = [f"Team {made.team}: {', '.join(made.members)}", *([f"Wrote {made.wrote}"] if made.wrote else [])]
    lines.append(f"Say who you are:  export ATM_IDENTITY={LEAD}")
    if other:
        lines.append(f'Send a task:      atm send {other}@{made.team} "Fix the build" --task-id T-1')
        lines.append(f"Take it:          atm read --ack --as {other}@{made.team}")
    else:
        lines.append(f"Add a member:     atm teams add-member {made.team} NAME")
    output.done(made, "\n".join(lines), json)
