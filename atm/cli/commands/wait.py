from __future__ import annotations

from atm.cli import output, waits
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.tasks.wait import waiting, waiting_for_all

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Team, Timeout


def command(
    id: Id,
    *more: Annotated[str, "More ids, to wait for all of them."],
    any: Annotated[bool, "Of several, wait only for the first."] = False,
    for_: Annotated[
        str | None, "read, ack, answer or done. By default, the furthest that the message calls for.", "STATE"
    ] = None,
    timeout: Timeout = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Wait until a task is done, or mail that you sent is read, acked or answered."""
    caller = output.caller_for(as_, team)
    if more:
        with waiting_for_all(caller, [id, *more], for_, timeout, first_only=any) as results:
            output.result(results, waits.describe(*results), json)
        output.warnings()
        return waits.exit_status(results)
    with waiting(caller, id, for_, timeout) as result:
        output.result(result, waits.describe(result), json)
    output.warnings()
    return waits.exit_status(result)
