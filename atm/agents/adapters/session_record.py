"""Reading the end of a client's own record of a session, for what no hook reports."""

from __future__ import annotations

import json
import os

from atm.agents.adapters.base import ANSWERED, PERMISSION, TOOL, TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from atm.model.jsontext import Json

_TAIL_BYTES = 256 * 1024


def last_moment(moments: Iterable[tuple[str, int]]) -> tuple[str, int] | None:
    """For `Adapter.activity`, from a record's moments and their times, the last one first.

    A dialog that has closed means work only while its turn is on. One that was dismissed can close after the turn.
    """
    answered = 0
    for moment, when in moments:
        if moment == ANSWERED:
            answered = answered or when
        elif answered and moment in (TOOL, PERMISSION):
            break
        else:
            return moment, when
    return (TOOL, answered) if answered else None


def last_lines(path: str) -> list[bytes]:
    """The whole lines near the end of a file, the last one first."""
    with open(path, "rb") as file:
        start = file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
        return file.read().split(b"\n")[1 if start else 0 : -1][::-1]


def last_records(path: str) -> Iterator[Json]:
    """The JSON objects near the end of a file, the last one first. There are none if it cannot be read."""
    try:
        lines = last_lines(path)
    except (OSError, ValueError):
        return
    for line in lines:
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if isinstance(record, dict):
            yield record
