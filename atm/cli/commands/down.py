from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import plural, visible

if TYPE_CHECKING:
    from atm.cli.options import AsJson, Team
    from atm.launch.down import StoppedMember

_SAID = {
    "stopped": "has stopped",
    "killed": "did not exit when asked, and was ended",
    "offline": "was not running",
    "left": "is left running, since `atm up` did not start it",
    "failed": "could not be stopped",
}


def command(
    *members: Annotated[str, "The members, or all of them.", "NAME"],
    clean: Annotated[bool, "Also remove each worktree and atm/NAME branch that holds no unmerged work."] = False,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Stop what `atm up` started. Tasks and unmerged work stay."""
    from atm.launch.down import down

    result = down(output.caller_for(None, team), members, clean=clean)
    output.done(result, visible("\n".join(map(_text, result.members))), json)
    return result.exit_code


def _text(member: StoppedMember) -> str:
    lines = [f"{member.name} {_SAID[member.state]}"]
    if member.pids:
        lines.append(f"  Still running: pid {', '.join(map(str, member.pids))}")
    if member.tasks:
        more = f" and {len(member.tasks) - 10} more" if len(member.tasks) > 10 else ""
        lines.append(f"  Still owes: {', '.join(member.tasks[:10])}{more}")
    if member.removed:
        lines.append("  Its worktree and branch are removed")
    if work := member.unmerged:
        if work.commits:
            lines.append(f"  Not merged: {plural(work.commits, 'commit')} on {work.branch}")
        if work.changed_files and work.path:
            lines.append(f"  Not committed: {plural(work.changed_files, 'file')} in {output.from_here(work.path)}")
    return "\n".join(lines)
