"""A worker whose command says "not now": its task goes back on the board, and it pauses."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from atm.agents import adapters
from atm.agents.adapters import trouble
from atm.agents.adapters.trouble import Trouble
from atm.agents.hooks import team_alerts
from atm.agents.sessions import pauses
from atm.caller import Caller
from atm.mail import attempts
from atm.mail.waiting import until
from atm.model.address import Address
from atm.model.errors import BadUsage, Refused, WrongState
from atm.model.presence import ERROR, LOGIN, NOT_NOW
from atm.model.task import Task
from atm.process.command import Command
from atm.store import clock, events
from atm.store.layout import Team
from atm.tasks import take, verbs

_OFTEN, _OFTEN_MILLIS = 5, 86_400_000  # so many times in so long, and someone is told
_LOOK_SECONDS = 5  # at the wall clock, which a sleep of the machine moves


def exit_statuses(given: int | str | Iterable[int | str]) -> set[int]:
    words = [word for each in ([given] if isinstance(given, int | str) else given) for word in _words(each)]
    if not all(word.isdecimal() and len(word) <= 3 and 0 < int(word) < 256 for word in words):
        raise BadUsage("--retry-on takes exit statuses from 1 to 255", "Write, say, --retry-on 75.")
    return set(map(int, words))


def _words(value: int | str) -> list[str]:
    return value.split(",") if isinstance(value, str) else [str(value) if value in range(256) else ""]


def why_not_now(process: Command, task: Task, retry_on: Collection[int]) -> tuple[Trouble, str | None] | None:
    """For a command that has exited and been drained. With a client's trouble come its words about it."""
    if (status := process.status or 0) <= 0:
        return None
    for output in (process.stdout.rstrip(), process.stderr.rstrip()):
        for adapter in adapters.every():
            if said := _last_words(adapter.limit_words, output, task):
                return trouble.limit(trouble.reset_in(said)), said
            if said := _last_words(adapter.outage_words, output, task):
                found = trouble.from_error(said)
                # Only another run can show that the person has logged in again.
                return found._replace(cause=ERROR) if found.cause == LOGIN else found, said
    return (Trouble(NOT_NOW, f"exit status {status}"), None) if status in retry_on else None


def _last_words(pattern: str, output: str, task: Task) -> str | None:
    """None if they are only an echo of the task."""
    found = re.search(rf"(?m)^(?:{pattern}).*\Z", output) if pattern else None
    said = found[0].partition("\n")[0].strip() if found else ""
    return None if said in task.text else " ".join(said.split())


class WorkerPause:
    def __init__(self, team: Team, me: Address) -> None:
        self.team, self.me = team, me
        self.last: pauses.Pause | None = None  # until a run gets further, so that the delay grows
        self.is_on = False
        self._timer = pauses.Timer()

    def begin(self, why: Trouble) -> int:
        """Returns when it will end."""
        self.last, self.is_on = pauses.begin(self.team, self.me.name, why, after=self.last), True
        return self.last.until

    def put_back(self, caller: Caller, task: Task, reason: str) -> None:
        """A task that cannot join the board, as one from another machine, stays, and is run again after the pause."""
        with suppress(Refused, WrongState):
            verbs.release(caller, task.first.message_id, f"put back because of {reason}", may_return=True)
        events.append(self.team, events.PUT_BACK, self.me.name, task_id=task.name, reason=reason)
        recent = events.since(self.team, clock.now() - _OFTEN_MILLIS)
        times = [each.at for each in recent if each.kind == events.PUT_BACK and each.keys.get("task_id") == task.name]
        if len(times) == _OFTEN:
            team_alerts.put_back_often(caller, task, times, reason)

    def wait(self, caller: Caller, *, drain: bool) -> bool:
        """For a few seconds of it. False if others have left nothing to wait for."""

        def left() -> float:
            pause = pauses.load(self.team, self.me.name)
            return self._timer.seconds_left(pause) if pause else 0

        def finished() -> bool:
            return drain and not (attempts.owes_a_task(caller, self.me) or take.more_to_come(caller, self.me))

        watched = [self.team.board, caller.inbox(self.me).path, pauses.path(self.team, self.me.name)]
        until(caller, self.me.team, lambda: left() <= 0 or finished(), lambda: watched, min(left(), _LOOK_SECONDS))
        if left() <= 0:
            self.end()
        return not finished()

    def end(self) -> None:
        self.is_on = False
        pauses.end(self.team, self.me.name)
