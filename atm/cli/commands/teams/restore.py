from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import visible

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    team: Annotated[str, "The team, which need not exist any more."],
    *,
    from_: Annotated[
        str | None, "A backup's folder, which may be one of the Rust atm. The default is the latest.", "DIR"
    ] = None,
    dry_run: Annotated[bool, "Say what would come back, and change nothing."] = False,
    json: AsJson = False,
) -> None:
    """Bring back what a backup has and the team lacks. Newer mail stays."""
    from atm.upkeep.restore import restore

    done = restore(output.caller_for(), team, source=from_, dry_run=dry_run)
    if dry_run:
        lines = [
            f"Dry run: would restore from {visible(done.backup_path)}",
            f"  Members: {', '.join(done.members) or 'none'}",
            f"  Inboxes: {', '.join(done.inboxes) or 'none'}",
            f"  Tasks: {done.tasks}",
            f"  Messages: {done.messages}",
        ]
        output.result(done, "\n".join(lines), json)
    else:
        counts = f"members={len(done.members)} inboxes={len(done.inboxes)} tasks={done.tasks} messages={done.messages}"
        output.done(done, f"Restored from: {visible(done.backup_path)}\n  {counts}", json)
