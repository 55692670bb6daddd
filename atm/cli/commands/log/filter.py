from __future__ import annotations

from atm.cli.logs import Levels, Matches, Newest, Since, show_newest
from atm.model.errors import BadUsage
from atm.model.light_typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    *, level: Levels = (), match: Matches = (), since: Since = None, limit: Newest = "50", json: AsJson = False
) -> None:
    """Show the latest events that pass --level, --match or --since."""
    if not (level or match) and since is None:
        raise BadUsage("give at least one of --level, --match and --since", "For all events: atm log snapshot")
    show_newest(level, match, since, limit, json)
