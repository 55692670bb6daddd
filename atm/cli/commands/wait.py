from __future__ import annotations

from atm.cli import output, waits
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.tasks.wait import waiting

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Team, Timeout


def command(
    id: Id,
    *,
    for_: Annotated[str | None, "read, ack, answer or done. The default is the last it asks for.", "STATE"] = None,
    timeout: Timeout = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Wait until mail that you sent is read, acked, answered or done."""
    with waiting(output.caller_for(as_, team), id, for_, timeout) as result:
        output.result(result, waits.describe(result), json)
    output.warnings()
    return waits.exit_status(result)
