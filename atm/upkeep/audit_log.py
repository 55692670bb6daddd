"""Looking through the audit log. Looking adds nothing to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice

from atm.audit import audit_file
from atm.audit.reader import AuditReader
from atm.caller import Caller
from atm.model.errors import Refused
from atm.model.jsontext import Json, parse_line
from atm.model.result import ListResult
from atm.model.text import check_count, plural
from atm.model.times import Since, parse_since, parse_timestamp
from atm.store import clock

_SEVERITIES = audit_file.LEVELS[:-1]
_TEXT_KEYS = ("timestamp", "severity", "service", "target", "action", "message")


class EventList(ListResult[Json]):
    action: str = "log"
    records: list[Json]  # newest first
    truncated: bool  # older ones match too

    def _json(self) -> Json:
        return {"records": self.records, "truncated": self.truncated}

    def _items(self) -> list[Json]:
        return self.records


def snapshot(
    caller: Caller,
    *,
    levels: Sequence[str] = (),
    matches: Sequence[str] = (),
    since: Since | None = None,
    limit: int | str = 50,
) -> EventList:
    """The newest events at any of `levels` that satisfy every KEY=VALUE in `matches`."""
    with caller.audited("log", quiet=True):
        wanted, most = _Filter(levels, matches, since), check_count(limit, "--limit")
        with AuditReader(caller.root) as reader:
            found = list(islice(wanted.among(reader.earlier()), most + 1))
        if wanted.damaged:
            caller.warn(f"skipped {plural(wanted.damaged, 'torn or damaged line')} of the audit log")
    return EventList(records=found[:most], truncated=len(found) > most, warnings=caller.warnings)


def tail(
    caller: Caller,
    *,
    levels: Sequence[str] = (),
    matches: Sequence[str] = (),
    since: Since | None = None,
    limit: int | str | None = None,
    poll_interval_ms: int | str = 250,
    stop: Callable[[], bool] | None = None,
) -> Iterator[Json]:
    """Events from the moment of this call, oldest first, until there were `limit` or `stop()` is true."""
    with caller.audited("log", quiet=True):
        wanted = _Filter(levels, matches, since)
        most = None if limit is None else check_count(limit, "--limit")
        pause = max(check_count(poll_interval_ms, "--poll-interval-ms"), 1) / 1000
        opened = ExitStack()
        reader = opened.enter_context(AuditReader(caller.root))

    def follow() -> Iterator[Json]:
        with opened, caller.audited("log", quiet=True):
            while not (stop and stop()):
                yield from wanted.among(reader.later())
                clock.pause(pause)

    return islice(follow(), most)


class _Filter:
    def __init__(self, levels: Sequence[str], matches: Sequence[str], since: Since | None) -> None:
        self._levels = {_level(each) for each in levels}
        self._matches = [_match(each) for each in matches]
        self._since = None if since is None else parse_since(since, clock.now())
        self.damaged = 0

    def among(self, lines: Iterator[bytes]) -> Iterator[Json]:
        for line in filter(bytes.strip, lines):
            try:
                event = _event(line)
                wanted = self._wants(event)
            except ValueError:
                self.damaged += 1
            else:
                if wanted:
                    yield event

    def _wants(self, event: Json) -> bool:
        if self._levels and event["severity"] not in self._levels:
            return False
        for key, text, typed in self._matches:
            value = event["fields"].get(key, event.get(key))
            # Text that looks like a number is still found, but true is not 1.
            if value != text and not (value == typed and isinstance(value, bool) == isinstance(typed, bool)):
                return False
        return self._since is None or parse_timestamp(event["timestamp"]) >= self._since


def _event(line: bytes) -> Json:
    event = parse_line(line)
    if not isinstance(event, dict) or not isinstance(event.get("fields"), dict):
        raise ValueError("not an event")
    if not all(isinstance(event.get(key), str) for key in _TEXT_KEYS):
        raise ValueError("not an event")
    return event


def _level(text: str) -> str:
    if (level := text.strip().lower()) not in _SEVERITIES:
        raise Refused(f"--level {text[:40]!r} is not a level", f"Use one of {', '.join(_SEVERITIES)}.")
    return level


def _match(text: str) -> tuple[str, str, object]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise Refused(f"--match {text[:40]!r} is not KEY=VALUE", "Write, for example, --match command=send.")
    try:
        return key.strip(), value, parse_line(value.encode())
    except ValueError:
        return key.strip(), value, value
