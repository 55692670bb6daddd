from __future__ import annotations

from atm.cli import output
from atm.cli.task_results import show_change
from atm.cli.text_input import text_from
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.tasks.verbs import rejecting

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Next, Stdin, Team


def command(
    id: Id,
    text: Annotated[str | None, "What its author must mend."] = None,
    *,
    next: Next = False,
    stdin: Stdin = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Send work that was handed in, or is done, back to its author."""
    caller = output.caller_for(as_, team)
    return show_change(caller, rejecting(caller, id, text_from(caller, text, stdin), take_next=next), json)
