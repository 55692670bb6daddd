from __future__ import annotations

from atm.agents import adapters
from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    client: Annotated[str, adapters.one_of(adapters.NAMES) + "."],
    *,
    user: Annotated[bool, "For all your projects, instead of this one."] = False,
    remove: Annotated[bool, "Take atm's entries out again."] = False,
    dry_run: Annotated[bool, "Say what would change, and change nothing."] = False,
    json: AsJson = False,
) -> None:
    """Add atm's client hooks, MCP server and permissions to a client. Safe to repeat."""
    from atm.agents.setup.installing import setup

    done = setup(output.caller_for(), client, user=user, remove=remove, dry_run=dry_run)
    changed = [each for each in done.files if each.change != "unchanged"]
    lines = [
        f"{f'Would be {each.change}:' if dry_run else each.change.capitalize()} {each.path}"
        + (f" (backup: {each.backup})" if each.backup else "")
        for each in changed
    ] or [f"Nothing to remove for {done.client}." if remove else f"{done.client} is already set up."]
    if done.trust_step and not dry_run:
        lines += [f"Your step: {done.trust_step}", f"Start it as a member: atm run NAME -- {done.client}"]
    output.done(done, "\n".join(lines), json)
