from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.tasks.verbs import cancel

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Team


def command(
    id: Id,
    text: Annotated[str | None, "Why."] = None,
    *,
    assignee: Annotated[str | None, "Which owner's, when several members have this task.", "NAME"] = None,
    with_dependents: Annotated[bool, "Also cancel all that waits on it."] = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Cancel a task that you assigned, and tell its owner."""
    result = cancel(output.caller_for(as_, team), id, text, assignee=assignee, dependents=with_dependents)
    output.done(result, result.sentence, json)
