from __future__ import annotations

from atm.cli import output, sends
from atm.cli.text_input import text_from
from atm.mail.draft import Draft
from atm.model.errors import BadUsage
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import listed
from atm.tasks.sending import send

if TYPE_CHECKING:
    from atm.cli.options import After, As, AsJson, Copy, Files, Key, Paths, Stdin, Team, Timeout


def command(
    to: Annotated[str, "NAME, NAME@TEAM, NAME@TEAM:MACHINE, an alias, a group, a comma list or '*'."],
    text: Annotated[str | None, "The message."] = None,
    *,
    stdin: Stdin = False,
    file: Files = (),
    copy: Copy = False,
    summary: Annotated[str | None, "A one-line summary. The default is the start of the text.", "TEXT"] = None,
    requires_ack: Annotated[bool, "Keep it pending until it is acknowledged."] = False,
    task_id: Annotated[str | None, "Make it a task, open until done. Implies --requires-ack.", "ID"] = None,
    after: After = (),
    paths: Paths = (),
    due: Annotated[str | None, "Alert you and the lead if it is still open by then.", "DURATION"] = None,
    ttl: Annotated[str | None, "Do not deliver it after this long.", "DURATION"] = None,
    re: Annotated[str | None, "Join this message's thread.", "ID"] = None,
    key: Key = None,
    wait: Annotated[str | None, "Wait until every recipient has reached read, ack, answer or done.", "STATE"] = None,
    timeout: Timeout = None,
    no_wake: Annotated[bool, "Do not wake an idle agent."] = False,
    require_live: Annotated[bool, "Refuse if nobody is there to receive it."] = False,
    notify_when_idle: Annotated[bool, "Get a notice when the recipient's next turn ends."] = False,
    dry_run: Annotated[bool, "Check everything and send nothing."] = False,
    from_: Annotated[str | None, "The same as --as.", "NAME"] = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Send a message or a task."""
    if None not in (as_, from_) and as_ != from_:
        raise BadUsage("--as and --from name different senders", "Use one of them.")
    caller = output.caller_for(from_ if as_ is None else as_, team)
    if wait is not None or timeout is not None:
        from atm.mail.wait_result import check_request

        wait = check_request(wait, timeout, task=task_id is not None)
    if not dry_run and (wait or caller.settings.hooks):
        output.catch_sigterm()
    text = text_from(caller, text, stdin)
    draft = Draft(
        text,
        files=file,
        copy=copy,
        summary=summary,
        requires_ack=requires_ack,
        task_id=task_id,
        key=key,
        re=re,
        ttl=ttl,
        due=due,
        wake=not no_wake,
        notify_when_idle=notify_when_idle,
    )
    sent = send(caller, to, draft, after=listed(after), paths=listed(paths), dry_run=dry_run, require_live=require_live)
    return sends.report(caller, sent, json, to=to, goal=wait, timeout=timeout)
