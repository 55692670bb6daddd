"""The output of `tasks done`, `fail` and `reject`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

from atm.caller import Caller
from atm.cli import output
from atm.cli.pages import fit_check, page_for
from atm.model.errors import AtmError
from atm.render import present, tasks
from atm.store import clock
from atm.tasks.changing import TaskResult
from atm.tasks.life_cycle import finishing


def finish(
    caller: Caller,
    wanted: str,
    state: str,
    text: str | None,
    *,
    take_next: bool,
    as_json: bool,
    files: Sequence[str] = (),
    copy: bool = False,
) -> int:
    fits = fit_check(caller, as_json)
    closing = finishing(caller, wanted, state, text, take_next=take_next, files=files, copy=copy, check_fits=fits)
    return show_change(caller, closing, as_json)


def show_change(caller: Caller, change: AbstractContextManager[TaskResult], as_json: bool) -> int:
    closed = False
    try:
        with change as result:
            closed = result.error is None
            shown = "\n".join(present.unseen(result.messages, clock.now()))
            if closed and not as_json:
                shown = tasks.changed(result, page_for(caller))
            output.result(result, shown, as_json)
    except AtmError as failure:
        if not closed:
            raise
        output.to_stderr(f"warning: done, but {failure}")  # to fail now would make an agent do it again
    if result.error is None:
        return 0
    output.error(result.error, as_json=False)
    return result.error.exit_code
