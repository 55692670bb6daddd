"""Message text, from an argument or from standard input."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.model.errors import BadUsage, Refused
from atm.model.text import body_too_long, decode


def text_from(caller: Caller, argument: str | None, stdin: bool) -> str | None:
    if not stdin:
        return argument
    if argument is not None:
        raise BadUsage("text was given both as an argument and with --stdin", "Use one or the other.")
    limit = caller.settings.limits.max_body_bytes
    if (data := standard_input(4 * limit + 4)) is None:  # too long in any encoding
        raise body_too_long(limit)
    try:
        return decode(data)
    except ValueError as error:
        raise Refused(f"standard input: {error}", "Convert it to UTF-8, or attach it with --file.") from None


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
