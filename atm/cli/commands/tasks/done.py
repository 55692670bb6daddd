from __future__ import annotations

from atm.cli import output
from atm.cli.task_results import finish
from atm.cli.text_input import text_from
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.states import DONE

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Copy, Files, Id, Next, Stdin, Team


def command(
    id: Id,
    text: Annotated[str | None, "A note on the result."] = None,
    *,
    next: Next = False,
    stdin: Stdin = False,
    file: Files = (),
    copy: Copy = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Close your task as done, or approve the work that you were given to review."""
    caller = output.caller_for(as_, team)
    return finish(caller, id, DONE, text_from(caller, text, stdin), files=file, copy=copy, take_next=next, as_json=json)
