from __future__ import annotations

from atm.cli import output
from atm.mail.watch import watch
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import one_line
from atm.render import present
from atm.store import clock

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    *,
    everyone: Annotated[bool, "Follow every member's mail, not only yours."] = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Follow new mail and changes of presence. Marks nothing."""
    events = watch(output.caller_for(as_, team), everyone=everyone)
    output.to_stderr("Watching. Ctrl-C ends it.")
    for event in events:
        output.warnings()
        if json:
            output.show_line(event.to_json())
        elif event.message:
            header = present.header(event.message, event.address.team, clock.now(), recipient=True)
            output.show(f"{header}: {one_line(event.message.summary)}")
        else:
            output.show(f"* {event.address.name} is {event.presence}" + (f": {event.reason}" if event.reason else ""))
