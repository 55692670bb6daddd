from __future__ import annotations

from atm.cli import output
from atm.cli.pages import page_for
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.render import board
from atm.store import clock
from atm.tasks.take import taking

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team

_NOTHING_MORE, _NONE_YET = 3, 4


def command(
    *,
    timeout: Annotated[str | None, "If none is ready, wait this long for one.", "DURATION"] = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Take the first ready task that you may take, print it and accept it."""
    caller = output.caller_for(as_, team)
    with taking(caller, timeout) as result:
        lines = board.taken(result.task, page_for(caller), clock.now()) if result.task and not json else []
        output.result(result, "\n".join(lines) or board.none_taken(result), json)
    output.warnings()
    if result.task:
        return 0
    return _NONE_YET if result.more else _NOTHING_MORE
