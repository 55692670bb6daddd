from __future__ import annotations

from atm.cli import output
from atm.cli.pages import fit_check, page_for
from atm.cli.text_input import text_from
from atm.mail.ack import ack
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.render import present
from atm.store import clock

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Stdin, Team


def command(
    id: Id,
    reply: Annotated[str | None, "What to tell the sender."] = None,
    *,
    stdin: Stdin = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Acknowledge a message or accept a task, and tell its sender once."""
    caller = output.caller_for(as_, team)
    result = ack(caller, id, text_from(caller, reply, stdin), check_fits=fit_check(caller, json))
    message = result.message
    text = f"{'Already acknowledged' if result.duplicate else 'Acknowledged'} {message.message_id} for {message.to}"
    if result.reply and not result.duplicate:
        text += f" and sent reply {result.reply['message_id']} to {message.sender}"
    if owed := present.owed(message, acked=True):
        text += f"\nStill owed: {owed}"
    output.done(result, "\n".join([text, *page_for(caller).unseen(result.messages, clock.now())]), json)
