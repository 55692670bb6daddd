from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.times import age

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    *,
    mine: Annotated[bool, "Only what you owe."] = False,
    from_: Annotated[str | None, "Only what this member assigned or asked.", "NAME"] = None,
    overdue: Annotated[bool, "Only what is past its deadline."] = False,
    all: Annotated[bool, "Closed ones too."] = False,
    since: Annotated[str | None, "Also what closed since this RFC 3339 time, or this long ago.", "TIME"] = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """List open tasks and questions, or add, take, change, close or move one."""
    from atm.render import board
    from atm.tasks.listing import list_tasks

    found = list_tasks(output.caller_for(as_, team), mine=mine, sender=from_, overdue=overdue, closed=all, since=since)
    rows = [["ID", "OWED BY", "TO", "STATE", "AGE", "SUMMARY"]]
    for task in found.tasks:
        names = (board.owner(task, found.team), task.assigner.seen_from(found.team))
        waited = age(found.now - task.first.sent_at)
        rows.append([task.name, *names, board.state(task, found.now), waited, board.summary(task)])
    none = f"No {'such' if mine or from_ or overdue or all or since else 'open'} tasks or questions in {found.team}."
    output.result(found, "\n".join([output.table(rows) if found.tasks else none, *board.failures(found.failed)]), json)
