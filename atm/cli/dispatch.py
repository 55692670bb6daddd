"""Run one command line, and turn whatever goes wrong into a cause, a next step and an exit status."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from atm import __version__
from atm.cli import output, shortcut
from atm.model.errors import AtmError
from atm.store import files

_SIGINT = 2
_SENDING = ("ask", "reply", "ack", "tasks", "retract")


def main(arguments: list[str]) -> int:
    flags = arguments[: arguments.index("--")] if "--" in arguments else arguments
    output.start(stderr_logs="--stderr-logs" in flags)
    arguments = [word for word in flags if word != "--stderr-logs"] + arguments[len(flags) :]
    try:
        with output.showing_progress():
            return _run(arguments)
    except KeyboardInterrupt as signalled:
        _say_what_is_stored(as_json="--json" in flags)
        return 128 + (signalled.args[0] if isinstance(signalled, output.Terminated) else _SIGINT)
    except AtmError as error:
        failure = error
    except OSError as error:
        failure = files.explain(error, "the mail root")
    except Exception as error:
        if os.environ.get("ATM_LOG", "").strip().lower() in ("debug", "trace"):
            raise
        failure = AtmError(
            f"unexpected {type(error).__name__}: {error}",
            "This is a fault in atm. Run it again with ATM_LOG=debug for a traceback, and report that.",
            code="ATM_INTERNAL_ERROR",
        )
    if "--dry-run" not in flags:
        with suppress(AtmError):
            output.current_caller().failed(arguments[0][:40] if arguments else "atm", failure)
    if failure.code == files.READ_ONLY:
        from atm.agents.sessions.agent_shell import sandbox_advice

        failure = sandbox_advice(failure, os.environ)
    output.error(failure, as_json="--json" in flags)
    return failure.exit_code


def _run(arguments: list[str]) -> int:
    if arguments in (["--version"], ["-V"]):
        output.show(f"atm {__version__}")
        return 0
    if (call := shortcut.bind(arguments)) is None:
        from atm.cli import spelling

        arguments = spelling.usual(arguments)
        call = shortcut.bind(arguments)
    if arguments and arguments[0] in _SENDING:
        output.catch_sigterm()
    if call:
        return call.function(*call.positional, **call.named) or 0

    from atm.cli import app

    sys.argv[0] = "atm"
    return app.run(arguments)


def _say_what_is_stored(*, as_json: bool) -> None:
    from atm.mail import interrupted

    with suppress(AtmError, OSError, KeyboardInterrupt):
        if stored := interrupted.report(output.current_caller()):
            output.error(stored, as_json=as_json)
