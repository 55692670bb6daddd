"""The entries of another tool's inbox file: a JSON array or JSON lines. Damage costs only the entry it is in."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from atm.model.jsontext import parse_line
from atm.model.text import decode

_GAP = re.compile(r"[\s,]*")
_NEXT_OBJECT = re.compile(r'[,\n][ \t]*(?=\{\s*")')
_MOST_FAULTS = 1000  # each one costs a pass over the file
_SCANNER = json.JSONDecoder()


class Entry(NamedTuple):
    line: int
    value: Any = None
    fault: str | None = None


def entries(data: bytes) -> Iterator[Entry]:
    try:
        text = decode(data, "surrogateescape")  # a bad byte costs only the entry that it is in
    except ValueError as error:
        yield Entry(0, fault=str(error))
        return
    if re.match(r"\s*\[", text):
        yield from _array(text)
    else:
        lines = text.split("\n" if "\n" in text else "\r")
        yield from (_parsed(line, number) for number, line in enumerate(lines, 1) if line.strip())


def _parsed(text: str, line: int) -> Entry:
    try:
        return Entry(line, parse_line(text.encode("utf-8", "surrogateescape")))
    except ValueError as error:
        return Entry(line, fault=str(error))


def _array(text: str) -> Iterator[Entry]:
    at, counted, line = text.index("[") + 1, 0, 1
    faults, closed, lost = 0, False, False
    while (gap := _GAP.match(text, at)) and (at := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        if text[at] == "]":
            at, closed = at + 1, True  # lines appended after the array are still taken
            continue
        try:
            value, end = _SCANNER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            faults += 1
            if faults == _MOST_FAULTS:
                yield Entry(line, fault="too much damage: the rest of the file was skipped")
                return
            if not lost:
                yield Entry(line, fault=_cause(error))
            lost, end = True, at
        else:
            # After damage, an object may be only the inside of the broken entry.
            lost = lost and not (isinstance(value, dict) and "from" in value and "text" in value)
            if not lost:
                yield _parsed(text[at:end], line)
        if lost:
            found = _NEXT_OBJECT.search(text, end)
            end = found.end() if found else len(text)
        at = end
    if not closed and not lost:
        yield Entry(line, fault="the array is cut short after this entry")


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg} (line {error.lineno}, column {error.colno})"
    return "nested too deep" if isinstance(error, RecursionError) else str(error)
