from __future__ import annotations

from atm.cli import output
from atm.cli.logs import Levels, Matches, Since, as_text
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.upkeep.audit_log import tail

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    *,
    level: Levels = (),
    match: Matches = (),
    since: Since = None,
    limit: Annotated[str | None, "End after N events.", "N"] = None,
    poll_interval_ms: Annotated[str, "Milliseconds between checks. The default is 250.", "N"] = "250",
    json: AsJson = False,
) -> None:
    """Follow new events."""
    caller = output.caller_for()
    events = tail(caller, levels=level, matches=match, since=since, limit=limit, poll_interval_ms=poll_interval_ms)
    output.warnings()
    output.to_stderr("Following the audit log. Ctrl-C ends it.")
    for event in events:
        if json:
            output.show_line(event)
        else:
            output.show(as_text(event))
