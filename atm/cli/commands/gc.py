from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import plural, visible

if TYPE_CHECKING:
    from atm.cli.options import AsJson, Team


def command(
    *,
    older_than: Annotated[
        str | None, "Delete mail that was cleared at least this long ago. The default is limits.retention.", "DURATION"
    ] = None,
    dry_run: Annotated[bool, "Count the messages and damaged lines, and change nothing."] = False,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Delete old cleared mail from disk, and move damaged lines aside."""
    from atm.upkeep.gc import gc

    done = gc(output.caller_for(team=team), older_than=older_than, dry_run=dry_run)
    what = f"{plural(done.removed_total, 'message')} from {', '.join(done.teams) or 'no team'}"
    damaged = plural(done.quarantined_total, "damaged line")
    kept = f"(retention: {done.retention})"
    if dry_run:
        output.result(done, visible(f"Dry run: would remove {what} and quarantine {damaged} {kept}"), json)
        return
    lines = [f"Removed {what} and {plural(done.files_removed, 'file')}; freed {done.freed_bytes:,} bytes {kept}"]
    if done.quarantined_total:
        lines.append(f"Moved {damaged} to {', '.join(done.quarantine_files)}")
    output.done(done, visible("\n".join(lines)), json)
