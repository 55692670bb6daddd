from __future__ import annotations

from atm.cli import output
from atm.model.address import NOBODY
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.tasks.retract import retract

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Team


def command(
    id: Id,
    reason: Annotated[str | None, "Why, for the recipient's notice."] = None,
    *,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Withdraw a message that you sent."""
    result = retract(output.caller_for(as_, team), id, reason)
    verb = "Already retracted" if result.duplicate else "Retracted"
    told = ", ".join(str(each) for each in result.recipients if each.name != NOBODY)
    output.done(result, f"{verb} {result.message_id}; {f'told {told}' if told else 'it is off the board'}", json)
