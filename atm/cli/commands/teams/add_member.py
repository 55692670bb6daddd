from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.teams.rosters import add_member

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    team: Annotated[str, "The team."],
    member: Annotated[str, "The new member's name."],
    *,
    agent_type: Annotated[str | None, "The default is general-purpose.", "TYPE"] = None,
    model: Annotated[str | None, "The default is unknown.", "MODEL"] = None,
    cwd: Annotated[str | None, "Where it works. The default is here.", "PATH"] = None,
    pane_id: Annotated[str | None, "Its tmux pane, such as %3.", "ID"] = None,
    machine: Annotated[str | None, "The other machine that it lives on.", "MACHINE"] = None,
    json: AsJson = False,
) -> None:
    """Add a member, and make its inbox."""
    caller = output.caller_for()
    added = add_member(
        caller, team, member, agent_type=agent_type, model=model, cwd=cwd, pane_id=pane_id, machine=machine
    )
    text = f"Added member {added.member} to {added.team} (created_inbox: {str(added.created_inbox).lower()})"
    output.done(added, text, json)
