from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import one_line, plural

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(team: Annotated[str, "A team under ~/.claude/teams."], *, json: AsJson = False) -> None:
    """Import a team of the Rust atm, or what was added to it since. The originals are not changed."""
    from atm.interop.adoption import import_team

    done = import_team(output.caller_for(), team)
    counts = [plural(len(done.members), "new member"), plural(done.messages, "new message")]
    if done.updated:
        counts.append(f"{done.updated} read or acked since")
    if done.problems:
        counts.append(f"{len(done.problems)} passed over")
    verb = "Adopted" if done.adopted else "Imported"
    output.done(done, f"{verb} {done.team} from {one_line(done.source)}: {', '.join(counts)}", json)
