"""The options and the output that the `log` commands share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from atm.cli import output
from atm.model.jsontext import Json, to_line
from atm.model.text import one_line, visible
from atm.upkeep.audit_log import snapshot

Levels = Annotated[Sequence[str], "Only trace, debug, info, warn or error. Repeat it for any of several.", "LEVEL"]
Matches = Annotated[Sequence[str], "Only events whose field has this value. Repeat it for all of several.", "KEY=VALUE"]
Since = Annotated[str | None, "Only events since this RFC 3339 time, or this long ago.", "TIME"]
Newest = Annotated[str, "Only the newest N. The default is 50.", "N"]


def show_newest(levels: Sequence[str], matches: Sequence[str], since: str | None, limit: str, as_json: bool) -> None:
    found = snapshot(output.caller_for(), levels=levels, matches=matches, since=since, limit=limit)
    lines = [as_text(event) for event in found.records]
    if found.truncated:
        lines.append("There are older ones: raise --limit.")
    output.result(found, "\n".join(lines) or "No events.", as_json)


def as_text(event: Json) -> str:
    heading = " ".join(
        [event["timestamp"], event["severity"].title(), event["service"], event["target"], event["action"]]
    )
    fields = visible(to_line(event["fields"]).decode().rstrip())
    return f"{one_line(heading)}\n  {one_line(event['message'])}\n  fields: {fields}"
