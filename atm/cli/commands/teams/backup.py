from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import visible

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(team: Annotated[str, "The team."], *, json: AsJson = False) -> None:
    """Copy a team's roster, mail, board and attachments as they are at one instant."""
    from atm.upkeep.backup import backup

    done = backup(output.caller_for(), team)
    output.done(done, f"Backup created: {visible(done.backup_path)}", json)
