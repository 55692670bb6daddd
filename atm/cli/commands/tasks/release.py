from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.tasks.verbs import release

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Team


def command(
    id: Id,
    note: Annotated[str | None, "A note for the next owner."] = None,
    *,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Put an open or failed task on the board for another member."""
    result = release(output.caller_for(as_, team), id, note)
    output.done(result, result.sentence, json)
