from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    target: Annotated[str | None, "Clear this member's inbox instead of your own."] = None,
    *,
    older_than: Annotated[str | None, "Only mail sent at least this long ago.", "DURATION"] = None,
    idle_only: Annotated[bool, "Only idle notices."] = False,
    dry_run: Annotated[bool, "Count, and hide nothing."] = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Hide history. Unread and pending mail, open tasks and open questions stay."""
    from atm.upkeep.clear import clear

    done = clear(output.caller_for(as_, team), target, older_than=older_than, idle_only=idle_only, dry_run=dry_run)
    text = (
        f"{'Dry run: would remove' if dry_run else 'Cleared'} {done.removed_total} message(s) from {done.address}\n"
        f"Acknowledged: {done.acknowledged} | Read: {done.read} | Remaining: {done.remaining_total}"
    )
    (output.result if dry_run else output.done)(done, text, json)
