from __future__ import annotations

from atm.cli import output
from atm.model.errors import BadUsage
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import plural

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    state: Annotated[str, "on pauses delivery, and off resumes it.", "on|off"],
    *,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Pause or resume a member's client hooks and waking."""
    from atm.agents.sessions.membership import hold

    if (wanted := state.strip().lower()) not in ("on", "off"):
        raise BadUsage(f"expected on or off, not {state[:40]!r}", "Run `atm hold on` or `atm hold off`.")
    result = hold(output.caller_for(as_, team), wanted == "on")
    paused = "is paused until `atm hold off`. `atm read` still works."
    resumed = f"has resumed, with {plural(result.unread, 'unread message')}."
    output.done(result, f"Delivery to {result.member} {paused if result.held else resumed}", json)
