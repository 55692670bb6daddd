from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.tasks.verbs import reassign

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Team


def command(
    id: Id,
    to: Annotated[str, "The new owner."],
    note: Annotated[str | None, "A note for the new owner."] = None,
    *,
    assignee: Annotated[str | None, "Which owner's, when several members have this task.", "NAME"] = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Move a task, with its text and deadline, to another member."""
    result = reassign(output.caller_for(as_, team), id, to, note, assignee=assignee)
    output.done(result, result.sentence, json)
