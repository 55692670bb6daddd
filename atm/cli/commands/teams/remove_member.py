from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import one_line, shell_word
from atm.tasks.remove_member import remove_member

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(team: Annotated[str, "The team."], member: Annotated[str, "The member."], *, json: AsJson = False) -> None:
    """Take a member off the roster. Its mail is kept."""
    removed = remove_member(output.caller_for(), team, member)
    lines = [f"Removed member {removed.member} from {removed.team}; its mail is kept."]
    for task in removed.orphaned:
        name = shell_word(task.task_id or task.first.short_id)
        step = f"atm tasks reassign {name} NAME" if task.task_id else f"atm retract {name}"
        lines.append(f"Orphaned {task.first.status.role} {name}: {one_line(task.first.summary)} ({step})")
    output.done(removed, "\n".join(lines), json)
