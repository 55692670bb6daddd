from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    *,
    since: Annotated[str | None, "Since this RFC 3339 time, or this long ago. The default is 1d.", "TIME"] = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Write up what was finished and decided, and what is open, in Markdown."""
    from atm.render.report import written

    found = written(output.caller_for(as_, team), since)
    output.result(found, found.markdown, json)
