from __future__ import annotations

import os

from atm.cli import extras, output
from atm.cli.commands import status
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import As, Team


def command(
    *, as_: As = None, team: Team = None, json: Annotated[bool, "Print `status` once, as JSON."] = False
) -> int | None:
    """A live screen of members, open tasks and traffic. Looking marks nothing."""
    if not json:
        extras.require("textual")
    if json or not all(map(os.isatty, (0, 1, 2))):
        status.command(as_=as_, team=team, json=json)
        return None

    from atm.tui.app import Top
    from atm.tui.session import open_session

    app = Top(open_session(output.caller_for(as_, team)))
    app.run()
    return app.return_code
