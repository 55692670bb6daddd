from __future__ import annotations

from atm.cli import output
from atm.model.errors import BadUsage
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    team: Annotated[str, "The atm team."],
    claude_team: Annotated[str | None, "The Claude Code team. The default is the one you are in."] = None,
    *,
    remove: Annotated[bool, "End the link."] = False,
    json: AsJson = False,
) -> None:
    """Link a team to a running Claude Code team, so that mail and SendMessage cross between them."""
    from atm.interop.link import link, unlink

    if remove and claude_team:
        raise BadUsage("--remove takes no CLAUDE_TEAM", f"Run `atm teams link {team} --remove`.")
    caller = output.caller_for()
    done = unlink(caller, team) if remove else link(caller, team, claude_team)
    text = (
        f"Linked {done.team} to the Claude Code team {done.claude_team}.\n"
        f"  `atm send` reaches: {', '.join(done.native) or 'nobody there yet'}\n"
        f"  SendMessage reaches: {', '.join(done.guests) or 'nobody here yet'}"
    )
    output.done(done, f"{done.team} is not linked any more." if remove else text, json)
