from __future__ import annotations

from atm.cli import output, sends
from atm.cli.pages import fit_check
from atm.cli.text_input import text_from
from atm.mail.conversation import reply
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Copy, Files, Id, Key, Stdin, Team


def command(
    id: Id,
    text: Annotated[str | None, "The answer."] = None,
    *,
    stdin: Stdin = False,
    file: Files = (),
    copy: Copy = False,
    key: Key = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Reply to a message in its thread. This answers a question."""
    caller = output.caller_for(as_, team)
    body = text_from(caller, text, stdin) or ""
    sent = reply(caller, id, body, key=key, files=file, copy=copy, check_fits=fit_check(caller, json))
    return sends.report(caller, sent, json)
