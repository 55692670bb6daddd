"""Message text, from an argument or from standard input."""

from __future__ import annotations

import os
import stat
import sys
from contextlib import suppress

from atm.caller import Caller
from atm.model.errors import Refused
from atm.model.text import body_too_long, decode

_FIONREAD = 0x541B  # Linux's request for the bytes in a pipe. To import termios for it would slow every send
_SLOW_WRITER_SECONDS = 1
_WRAPPERS = ("timeout", "time", "sudo", "uv", "uvx")  # these start one command, and read nothing themselves


def text_from(caller: Caller, argument: str | None, stdin: bool) -> str | None:
    if not stdin:
        with suppress(OSError):
            if _input_is_waiting():
                caller.warn("the data on standard input was not read. To include it, add --stdin.")
        return argument
    limit = caller.settings.limits.max_body_bytes
    if (data := standard_input(4 * limit + 4)) is None:  # too long in any encoding
        raise body_too_long(limit)
    try:
        piped = decode(data)
    except ValueError as error:
        raise Refused(f"standard input: {error}", "Convert it to UTF-8, or attach it with --file.") from None
    if argument is None or not argument.strip():
        return piped
    if not piped.strip():
        caller.warn("standard input was empty")
        return argument
    return f"{argument}\n\n{piped}"


def standard_input(most: int) -> bytes | None:
    """None if there is more than `most`, so that an endless stream ends here."""
    data = bytearray()
    while chunk := _read():
        data += chunk
        if len(data) > most:
            return None
    return bytes(data)


def _read() -> bytes:
    while True:
        try:
            return os.read(0, 65536)
        except BlockingIOError:
            import select

            select.select([0], [], [])


def _input_is_waiting() -> bool:
    """Whether data was piped or redirected to this very command. None of it is taken."""
    mine = os.fstat(0)
    if stat.S_ISREG(mine.st_mode):
        # A loop that reads the file has moved past its start. The parent is no guide: dash redirects its own input.
        return mine.st_size > 0 and os.lseek(0, 0, os.SEEK_CUR) == 0
    if not (stat.S_ISFIFO(mine.st_mode) or stat.S_ISSOCK(mine.st_mode)) or (giver := _giver(mine)) is None:
        return False
    if giver.endswith("sh"):  # a pipeline, whose first command may be slower to start than atm
        import select

        if not select.select([0], [], [], _SLOW_WRITER_SECONDS)[0]:
            return True  # it is still at work
    if sys.platform == "linux":
        import fcntl

        return any(fcntl.ioctl(0, _FIONREAD, bytes(4)))
    return mine.st_size > 0


def _giver(mine: os.stat_result) -> str | None:
    """The program that made this standard input for atm, or "" if there is no telling.

    None if atm only inherited it, as from a `while read` loop, a script or an agent's shell.
    """
    pid = os.getppid()
    try:
        while True:
            with open(f"/proc/{pid}/comm", "rb") as file:
                program = os.fsdecode(file.read().strip())
            if not os.path.samestat(mine, os.stat(f"/proc/{pid}/fd/0")):
                return program
            if program not in _WRAPPERS:
                return None
            import psutil

            try:
                pid = psutil.Process(pid).ppid()
            except psutil.Error:
                return ""
    except OSError:
        return ""
