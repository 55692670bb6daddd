from __future__ import annotations

from atm.cli.logs import Levels, Matches, Newest, Since, show_newest
from atm.model.light_typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    *, level: Levels = (), match: Matches = (), since: Since = None, limit: Newest = "50", json: AsJson = False
) -> None:
    """Show the latest events, newest first."""
    show_newest(level, match, since, limit, json)
