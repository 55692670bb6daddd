from __future__ import annotations

from atm.cli import output
from atm.cli.pages import page_for
from atm.model.address import NOBODY
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import one_line
from atm.render import board, present, tasks
from atm.store import clock
from atm.tasks.show import show

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Id, Team


def command(
    id: Id,
    *,
    thread: Annotated[bool, "Show the whole thread, in order."] = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Show one message or task, with each recipient's state."""
    caller = output.caller_for(as_, team)
    result, now, page = show(caller, id, thread=thread), clock.now(), page_for(caller)
    lines = tasks.earlier_rounds(result.task, result.team)
    lines += [
        f"{present.header(each, result.team, now, recipient=thread)}\n{page.body(each, share=len(result.messages))}"
        for each in result.messages
    ]
    lines += tasks.history(result.task, result.team)
    if result.task and result.task.assignee is None:
        lines.append(f"On the board {board.owner(result.task, result.team)}: {board.state(result.task, now)}")
    for copy in (each for each in result.recipients if each.to.name != NOBODY):
        why = f" ({one_line(copy.ending['reason'])})" if "reason" in copy.ending else ""
        lines.append(f"{copy.to.seen_from(result.team)}: {copy.task_state or copy.state}{why}")
        lines[-1] += " (unread)" if copy.task_state and copy.unread else ""
    output.result(result, "\n".join(lines), json)
