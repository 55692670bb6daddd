"""Timestamps and durations. Inside atm a moment is whole milliseconds since 1970."""

from __future__ import annotations

import time

from atm.model import limits
from atm.model.errors import Refused
from atm.model.light_typing import TYPE_CHECKING, Protocol


class _Timedelta(Protocol):
    """Stands for `datetime.timedelta`, whose module a send does not load."""

    def total_seconds(self) -> float: ...


Duration = str | float | _Timedelta
Since = str | _Timedelta  # a timestamp, or how long ago

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LAST_MOMENT = 253_402_300_799_999  # the end of the year 9999


def timestamp(moment: int) -> str:
    seconds, millis = divmod(moment, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{millis:03d}Z"


def parse_timestamp(text: str) -> int:
    """Any RFC 3339 spelling. Raises ValueError."""
    if TYPE_CHECKING:
        from datetime import datetime
    else:
        from _datetime import datetime  # Python 3.11's `datetime` first defines all of it again in Python

    clean = text.strip().upper()
    if clean[16:19] == ":60":  # a leap second
        clean = f"{clean[:17]}59{clean[19:]}"
    try:
        parsed = datetime.fromisoformat(clean)
    except ValueError:
        raise ValueError(f"{text[:60]!r} is not an RFC 3339 time") from None
    if parsed.tzinfo is None:
        raise ValueError(f"{text[:60]!r} has no time zone")
    moment = int(parsed.replace(microsecond=0).timestamp()) * 1000 + parsed.microsecond // 1000
    return min(max(moment, 0), _LAST_MOMENT)


def parse_duration(value: Duration, what: str = "duration") -> float:
    """Seconds, from `90s`, `30m`, `2h`, `7d`, a sum such as `1h30m`, a bare number or a timedelta."""
    value = value.total_seconds() if hasattr(value, "total_seconds") else value
    if isinstance(value, int) and abs(value) > limits.DURATION_SECONDS:  # `str` refuses thousands of digits
        raise Refused(f"{what} is too long", "The longest is 3650d.")
    text = f"{value:f}" if isinstance(value, float) else str(value).strip().lower()
    seconds, rest = 0.0, text if any(unit in text for unit in _UNITS) else f"{text}s"
    for unit in "dhms":
        if unit in rest:
            number, _, after = rest.partition(unit)
            if not (number.isascii() and number.strip().replace(".", "", 1).isdigit()):
                break
            seconds, rest = seconds + float(number.strip()) * _UNITS[unit], after
    if rest:
        raise Refused(f"{what} {text[:40]!r} is not a duration", "Write 90s, 30m, 1h30m, 7d or plain seconds.")
    if seconds > limits.DURATION_SECONDS:
        raise Refused(f"{what} {text[:40]!r} is too long", "The longest is 3650d.")
    return seconds


def parse_since(text: Since, now: int) -> int:
    """A moment, from a timestamp or from a duration that counts back from `now`."""
    if not isinstance(text, str) or "-" not in text[1:]:
        return now - int(parse_duration(text, "--since") * 1000)
    try:
        return parse_timestamp(text)
    except ValueError as error:
        raise Refused(f"--since: {error}", "Write 2026-03-01T09:30:00Z, or a duration such as 2h.") from None


def local_time(moment: int, now: int) -> str:
    """For people: the time of day, with the date unless that is today's."""
    then = time.localtime(moment / 1000)
    return time.strftime("%H:%M" if then[:3] == time.localtime(now / 1000)[:3] else "%b %d %H:%M", then)


def age(millis: int) -> str:
    seconds = max(millis, 0) // 1000
    for unit in "dhm":
        if seconds >= _UNITS[unit]:
            return f"{seconds // _UNITS[unit]}{unit}"
    return f"{seconds}s"
