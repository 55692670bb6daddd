from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import one_line
from atm.model.times import age
from atm.render import present

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    *,
    mine: Annotated[bool, "Only what you owe."] = False,
    from_: Annotated[str | None, "Only what this member assigned or asked.", "NAME"] = None,
    overdue: Annotated[bool, "Only what is past its deadline."] = False,
    all: Annotated[bool, "Closed ones too."] = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """List open tasks and questions, or close or move one."""
    from atm.tasks.listing import list_tasks

    found = list_tasks(output.caller_for(as_, team), mine=mine, sender=from_, overdue=overdue, closed=all)
    rows = [["ID", "OWED BY", "TO", "STATE", "AGE", "SUMMARY"]]
    for task in found.tasks:
        state = task.state if task.task_id or not task.is_open else "question"
        state += f", {present.due(task.due_at, found.now)}" if task.due_at and task.is_open else ""
        names = (task.first.to.seen_from(found.team), task.assigner.seen_from(found.team))
        waited = age(found.now - task.first.sent_at)
        rows.append([task.task_id or task.first.short_id, *names, state, waited, one_line(task.first.summary)[:100]])
    output.result(found, output.table(rows) if found.tasks else f"No such tasks or questions in {found.team}.", json)
