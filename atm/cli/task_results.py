"""The output of `tasks done` and `tasks fail`."""

from __future__ import annotations

from atm.caller import Caller
from atm.cli import output
from atm.render import present, tasks
from atm.store import clock
from atm.tasks.life_cycle import finishing


def finish(caller: Caller, wanted: str, state: str, text: str | None, as_json: bool) -> int:
    with finishing(caller, wanted, state, text) as result:
        if result.error is None:
            output.done(result, tasks.changed(result), as_json)
            return 0
        output.result(result, "\n".join(present.unseen(result.messages, clock.now())), as_json)
    output.error(result.error, as_json=False)
    return result.error.exit_code
