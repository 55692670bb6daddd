from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.teams.configure import remove_alias

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(name: Annotated[str, "The alias."], *, json: AsJson = False) -> None:
    """Remove an alias from the file that sets it."""
    output.done(remove_alias(output.caller_for(), name), f"Removed alias {name}", json)
