"""A member that cannot work for now: why, since when, and when it will be tried again."""

from __future__ import annotations

import time
from contextlib import suppress

from atm.model.errors import AtmError
from atm.model.jsontext import parse_line, to_line
from atm.model.light_typing import TYPE_CHECKING, NamedTuple
from atm.model.presence import LOGIN
from atm.store import clock, events, files
from atm.store.layout import Team

if TYPE_CHECKING:
    from atm.agents.adapters.trouble import Trouble

_FIRST_SECONDS, _LONGEST_SECONDS = 30, 1800  # the delay doubles from one to the other
_FURTHEST_MILLIS = 8 * 86_400_000  # a weekly limit is the longest that clients have
_OWN_START_SECONDS = 300  # for a client that resumes by itself to do so


class Pause(NamedTuple):
    cause: str = ""
    reason: str = ""
    since: int = 0
    until: int = 0  # 0 if only the person can end it
    first: int = 0  # when the first began, of a worker's pauses that follow each other
    tries: int = 0
    resets: bool = False  # `until` is the client's own word, so an earlier try is of no use
    resumes_itself: bool = False
    asks: bool = False  # its client has opened a dialog


def path(team: Team, name: str) -> str:
    return team.folder("presence").folder(name).file("pause.json")


def load(team: Team, name: str) -> Pause | None:
    """A damaged file counts as none: the next failure writes it again."""
    with suppress(AtmError, ValueError, TypeError):
        pause = Pause(**parse_line(files.read_file(path(team, name)) or b"{}"))
        if pause.cause and [*map(type, pause)] == [*map(type, Pause())] and 0 <= pause.until < 10**14:
            return pause
    return None


def begin(team: Team, name: str, trouble: Trouble, *, after: Pause | None = None) -> Pause:
    """The same trouble again only moves the end. `after` is a pause that has just ended to no avail."""
    now, pause = clock.now(), load(team, name)
    is_new = pause is None or pause.cause != trouble.cause
    if pause is None or is_new:
        end(team, name)
        first, tries = (after.first, after.tries + 1) if after and after.cause == trouble.cause else (now, 0)
        pause = Pause(trouble.cause, trouble.reason, now, 0, first, tries)
    if trouble.resets and now < trouble.resets < now + _FURTHEST_MILLIS:
        earliest = _with_delay(pause).until if after and after.resets else 0  # the last such word has proved false
        pause = pause._replace(until=max(trouble.resets, earliest), resets=True, resumes_itself=trouble.resumes_itself)
    elif pause.until <= now and pause.cause != LOGIN:
        pause = _with_delay(pause)
    _save(team, name, pause := pause._replace(reason=trouble.reason, asks=trouble.asks))
    if is_new:
        events.append(team, events.PAUSE, name, cause=pause.cause, reason=pause.reason, until=pause.until or None)
    return pause


def count_try(team: Team, name: str, pause: Pause) -> None:
    """The next is set before this one is made, since a try may leave no trace."""
    _save(team, name, _with_delay(pause._replace(tries=pause.tries + 1)))


def end(team: Team, name: str) -> None:
    if pause := load(team, name):
        events.append(team, events.PAUSE_END, name, cause=pause.cause, reason=pause.reason, began=pause.since)
    files.remove(path(team, name))


class Timer:
    """Whichever clock says so first: a sleeping machine stops the steady one, and the wall clock can be set back."""

    def __init__(self) -> None:
        self._until, self._deadline = 0, 0.0

    def seconds_left(self, pause: Pause) -> float:
        if not pause.until:
            return float("inf")
        left = (pause.until - clock.now()) / 1000 + (_OWN_START_SECONDS if pause.resumes_itself else 0)
        if pause.until != self._until:
            self._until, self._deadline = pause.until, time.monotonic() + left
        return min(left, self._deadline - time.monotonic())


def _with_delay(pause: Pause) -> Pause:
    seconds = min(_FIRST_SECONDS << min(max(pause.tries, 0), 10), _LONGEST_SECONDS)
    return pause._replace(until=clock.now() + seconds * 1000, resets=False, resumes_itself=False)


def _save(team: Team, name: str, pause: Pause) -> None:
    files.write_file(path(team, name), to_line(pause._asdict()), durable=False)
