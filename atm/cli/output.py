"""Printing. Writes are unbuffered and checked, because mail is marked only once it is really out."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext, suppress

from atm.caller import Caller
from atm.model.errors import AtmError, Failed
from atm.model.jsontext import Json, to_document, to_line
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import one_line, visible
from atm.wiring import new_caller

if TYPE_CHECKING:
    from atm.model.result import Result


class _Run:
    """What this process has done so far."""

    caller: Caller | None = None
    stderr_logs = False
    printed = False
    warned = 0


def start(*, stderr_logs: bool) -> None:
    _Run.stderr_logs = stderr_logs
    for fd in (0, 1, 2):
        try:
            os.fstat(fd)
        except OSError:
            # Closed. Fill the slot with something that refuses writes, or an inbox would be opened into it.
            os.open(os.devnull, os.O_RDONLY)


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is how agent clients end a command that takes too long."""


def catch_sigterm() -> None:
    """For a command that may go on after it has stored mail, so that it can say so."""
    import signal

    def terminate(number: int, _: object) -> None:
        raise Terminated(number)

    signal.signal(signal.SIGTERM, terminate)


def showing_progress() -> AbstractContextManager[None]:
    if not os.isatty(2):
        return nullcontext()
    from atm.store import progress

    return progress.shown_by(lambda line: _try_write(2, f"\r\x1b[K{line}".encode()))


def caller_for(identity: str | None = None, team: str | None = None, *, unattended: bool = False) -> Caller:
    echo = _echo if _Run.stderr_logs else None
    _Run.caller = new_caller(identity=identity, team=team, unattended=unattended, typed=not unattended, echo=echo)
    return _Run.caller


def current_caller() -> Caller:
    return _Run.caller or caller_for()


def show(text: str) -> None:
    """Print a line or more. Raises if it did not all get out."""
    write_out(f"{text}\n".encode("utf-8", "backslashreplace"))


def show_line(value: Json) -> None:
    """One item of a JSON stream."""
    write_out(to_line(value))


def result(value: Result, text: str, as_json: bool) -> None:
    """The output of a command that has yet to change anything, or never does."""
    warnings()
    if as_json:
        if _Run.caller:
            _Run.caller.shown_in_part.clear()  # only the text was cut
        write_out(to_document(value.to_json()))
    else:
        show(text)


def done(value: Result, text: str, as_json: bool) -> None:
    """The output of a command whose work is stored. Failing now would make an agent do it again."""
    try:
        result(value, text, as_json)
    except Failed as failure:
        to_stderr(f"warning: done, but {failure}")


def warnings() -> None:
    """Print the warnings that are new since the last call."""
    found = _Run.caller.warnings if _Run.caller else []
    for warning in found[_Run.warned :]:
        to_stderr(f"warning: {one_line(warning)}")
    _Run.warned = len(found)


def error(failure: AtmError, *, as_json: bool) -> None:
    warnings()
    to_stderr(f"error: {one_line(str(failure))}\n  Recovery: {visible(failure.recovery)}")
    if as_json and not _Run.printed:
        _try_write(1, to_document({"error": failure.to_json()}))


def to_stderr(text: str) -> None:
    pass_on(f"{text}\n")


def pass_on(text: str) -> None:
    """To standard error, with no line end added."""
    _try_write(2, text.encode("utf-8", "backslashreplace"))


def from_here(path: str) -> str:
    """Short, where the path is in or below the working folder."""
    with suppress(OSError):
        here = os.getcwd()
        return os.curdir if path == here else path.removeprefix(here + os.sep)
    return path


def table(rows: list[list[str]]) -> str:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _echo(event: Json) -> None:
    level, message = event["severity"].upper(), one_line(event["message"])
    if event["action"] == "post_send":
        message += f" {one_line(to_line(event['fields']).decode())}"
    to_stderr(f"{event['timestamp']} {level} {event['target']} {event['action']} {message}")


def write_out(data: bytes) -> None:
    _Run.printed = True
    try:
        _write(1, data)
    except OSError as cause:
        raise Failed(
            f"cannot write to standard output: {cause.strerror}",
            "No mail was marked. Run it again with somewhere to print to.",
            code="ATM_OUTPUT_FAILED",
        ) from None


def _try_write(fd: int, data: bytes) -> None:
    with suppress(OSError):
        _write(fd, data)


def _write(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(fd, view) :]
        except BlockingIOError:  # Node leaves its children's pipes non-blocking
            import select

            select.select([], [fd], [])
