"""The output of `send`, `ask` and `reply`."""

from __future__ import annotations

import sys

from atm.caller import Caller
from atm.cli import output
from atm.model.errors import Failed
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import shell_word
from atm.render import sends

if TYPE_CHECKING:
    from atm.mail.send import SendResult

_UNFINISHED = 4


def report(
    caller: Caller,
    sent: SendResult,
    as_json: bool,
    *,
    to: str | None = None,
    goal: str | None = None,
    timeout: str | None = None,
) -> int:
    """Print what was sent, after waiting for `goal` if there is one. Returns the exit status."""
    if sent.failed and not sent.dry_run:
        sent.retry = _retry(sent, to)
    if goal is None or sent.dry_run or sent.failed:
        text = _text(sent) + (f"\nRetry only that: {sent.retry}" if sent.retry else "")
        output.done(sent, text, as_json)
        return _UNFINISHED if sent.failed else 0

    from atm.cli import waits
    from atm.tasks.wait import waiting_after

    resume = f"Resume with: atm wait {sent.message_id[:8]} --for {goal}"
    if not as_json:
        output.done(sent, _text(sent), False)  # now, in case the client kills a long wait
    try:
        with waiting_after(caller, sent, goal, timeout) as ended:
            output.result(ended, resume if ended.waited is None else waits.describe(ended.waited), as_json)
    except Failed as failure:
        output.to_stderr(f"warning: it was sent, but {failure}. {resume}")
        return _UNFINISHED
    output.warnings()
    return _UNFINISHED if ended.waited is None else waits.exit_status(ended.waited)


def _text(sent: SendResult) -> str:
    names = ", ".join(str(copy.to) for copy in sent.results if not copy.error)
    if sent.dry_run:
        lines = [f"Dry run: nothing was sent. It would go to {names}."]
    else:
        lines = [f"{sends.verb(sent)} to {names} [message_id: {sent.message_id}]", *sends.deliveries(sent)]
    return "\n".join([*lines, *sends.failures(sent)])


def _retry(sent: SendResult, typed_to: str | None) -> str:
    """This command line again, for the failed recipients only. The key gives their copies the same id."""
    words, to = sys.argv[1:], ",".join(str(copy.to) for copy in sent.failed)
    if typed_to is None or len(str(words)) > 400 or not all(word.isprintable() for word in words):
        return (
            f"atm {'send' if typed_to is None else sent.action} {to} --key {shell_word(sent.key)} (and the same text)"
        )
    import shlex

    words[words.index(typed_to, 1)] = to
    if not any(word.partition("=")[0] == "--key" for word in words):
        words[1:1] = ["--key", sent.key]
    return shlex.join(["atm", *words])
