from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.teams.configure import set_alias

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    name: Annotated[str, "The short name."],
    target: Annotated[str, "The address it stands for."],
    *,
    json: AsJson = False,
) -> None:
    """Add or change an alias in the project's .atm.toml."""
    output.done(set_alias(output.caller_for(), name, target), f"{name} = {target}", json)
