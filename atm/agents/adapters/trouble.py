"""Why a model gave a client no answer, and when it will again, from the words and numbers that clients share."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from atm.model.presence import ERROR, LIMIT, LOGIN, OVERLOAD
from atm.store import clock

_CAUSES = (
    (LOGIN, "login failed", r"\b40[13]\b|auth(entication|_error)|unauthori[sz]ed|billing_error"),
    (LIMIT, "usage limit", r"\b429\b|(rate|usage)[ _]?limit|RESOURCE_EXHAUSTED"),
    (OVERLOAD, "the model is overloaded", r"\b5(0[0234]|29)\b|overload|server_error|at capacity"),
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?i)(?:resets|try again at) (?:(?P<month>[a-z]{3}) (?P<day>\d\d?)[a-z]*,? (?:\d{4},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?"
)
_DELAY = re.compile(r"reset after (?:(\d{1,4})h)?(?:(\d{1,4})m)?(?:(\d{1,7})(?:\.\d+)?s)?")
_NEXT_DAY = timedelta(hours=6)  # a time that has passed today means tomorrow only if that is as near as a limit lasts


class Trouble(NamedTuple):
    cause: str
    reason: str  # in words for people
    resets: int | None = None
    resumes_itself: bool = False
    asks: bool = False  # it has opened a dialog


def from_error(error: str, otherwise: str = "API error") -> Trouble:
    """`error` is a client's own code, status or message, and never anything that a model or a command wrote."""
    found = (Trouble(cause, reason) for cause, reason, words in _CAUSES if re.search(words, error, re.IGNORECASE))
    return next(found, Trouble(ERROR, otherwise))


def limit(resets: int | None = None) -> Trouble:
    return from_error("429")._replace(resets=resets)


def from_seconds(value: object) -> int | None:
    """A moment that a client gave in seconds since 1970."""
    return int(value * 1000) if isinstance(value, int | float) and 0 < value < 10**11 else None


def reset_in(text: str) -> int | None:
    """From "resets 2:19pm (UTC)", "try again at Dec 30th, 2026 2:09 PM" or "reset after 1h2m3s"."""
    if (delay := _DELAY.search(text)) and any(delay.groups()):
        hours, minutes, seconds = map(int, delay.groups("0"))
        return clock.now() + ((hours * 60 + minutes) * 60 + seconds + 1) * 1000
    if found := _CLOCK.search(text):
        with suppress(ValueError, LookupError, OSError):
            return int(_moment(found).timestamp() * 1000)
    return None


def _moment(found: re.Match[str]) -> datetime:
    now = datetime.fromtimestamp(clock.now() / 1000, ZoneInfo(found["zone"]) if found["zone"] else None)
    hour = int(found["hour"]) % 12 + (12 if found["half"].lower() == "p" else 0)
    moment = now.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        moment = moment.replace(year=now.year + (month < now.month), month=month, day=int(found["day"]))
    elif moment + timedelta(days=1) - now < _NEXT_DAY:
        moment += timedelta(days=1)
    return moment + timedelta(minutes=1)  # the seconds are left out
