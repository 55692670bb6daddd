from __future__ import annotations

import os

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import visible
from atm.tasks.diff import diff

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Team


def command(
    id: Id,
    *,
    stat: Annotated[bool, "Only list the files, and how much each has changed."] = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Show a task's change as a patch, landed or not."""
    result = diff(output.caller_for(as_, team), id, stat=stat)
    if json or os.isatty(1):
        output.result(result, visible(result.text).removesuffix("\n"), json)
    else:
        output.write_out(result.patch)  # exactly, for `git apply`
