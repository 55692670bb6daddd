from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING
from atm.teams.configure import aliases

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(*, json: AsJson = False) -> None:
    """List aliases, or change one."""
    found = aliases(output.caller_for())
    lines = [f"{name} = {target}" for name, target in found.aliases.items()]
    output.result(found, "\n".join(lines) or "No aliases. Add one: atm alias set NAME TARGET", json)
