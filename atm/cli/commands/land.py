from __future__ import annotations

from contextlib import closing

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import indented, visible

if TYPE_CHECKING:
    from atm.cli.options import AsJson, Check, Into, Setup, Team
    from atm.land.setting import LandEvent

_SAID = {
    "started": "Work lands on {note}, which is at {commit}.",
    "laid_out": "{tasks}: laid out for {member}",
    "collected": "{tasks}: collected from {member}",
    "checking": "{tasks}: checking {commit}",
    "landed": "{tasks}: landed as {commit}",
    "unchanged": "{tasks}: changed nothing",
    "in_review": "{tasks}: waits for its review",
    "sent_back": "{tasks}: sent back. {note}",
    "moved": "{tasks}: goes to another member, as {note}",
    "warning": "warning: {note}",
}


def command(
    *,
    into: Into = None,
    check: Check = None,
    setup: Setup = None,
    check_timeout: Annotated[str | None, "End a check after this long. The default is 30m.", "DURATION"] = None,
    drain: Annotated[bool, "Exit once no task is open, or none can go on."] = False,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Put the team's work on one branch, each task once its check has passed. `atm up --into` runs this."""
    from atm.land.loop import land

    output.catch_sigterm()
    caller = output.caller_for(None, team)
    with closing(land(caller, into=into, check=check, setup=setup, check_timeout=check_timeout, drain=drain)) as events:
        for event in events:
            output.warnings()
            if json:
                output.show_line(event.to_json())
            else:
                output.show(indented(visible(_text(event))).strip())


def _text(event: LandEvent) -> str:
    tasks, commit = ", ".join(event.tasks) or "the branch alone", (event.commit or "")[:10]
    return _SAID.get(event.event, "{note}").format(tasks=tasks, member=event.member, commit=commit, note=event.note)
