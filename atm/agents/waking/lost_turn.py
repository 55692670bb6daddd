"""Noticing what no hook reports: a turn that was interrupted, refused or failed, a dialog, and a stall."""

from __future__ import annotations

import time
from collections.abc import Mapping

from atm.agents.adapters.base import BY_TMUX, INTERRUPT, PERMISSION, TOOL, TURN_END, Adapter
from atm.agents.adapters.trouble import Trouble
from atm.agents.hooks.hook_shortcut import ASKING
from atm.agents.sessions import processes
from atm.agents.sessions.session import Activity
from atm.agents.waking import nudge
from atm.store import clock, files

_EVERY_SECONDS = 2
_SCREEN_MILLIS = 5000  # by then the client has drawn that it is at work
_NO_TURN_SECONDS = 15 * 60  # then the client is believed that its last turn is over, though a hook ran later


class Observer:
    def __init__(self, adapter: Adapter, pid: int, transcript: str, environ: Mapping[str, str]) -> None:
        self._adapter, self._pid, self._transcript, self._environ = adapter, pid, transcript, environ
        self._last: tuple[str | None, Activity] | None = None
        self._next_look = 0.0
        self._signs: object = None
        self._signs_at = time.monotonic()  # this clock stands still while the machine sleeps, and cannot be set
        self._commands: dict[int, int] = {}

    def silent_seconds(self) -> float:
        """Since a hook ran, the client wrote its record, or a command of its own started or used the processor."""
        return time.monotonic() - self._signs_at

    def runs_command(self) -> bool:
        return bool(self._commands)

    def trouble_in_turn(self) -> Trouble | None:
        if self._commands or self.silent_seconds() < _SCREEN_MILLIS / 1000:
            return None
        screen = nudge.screen_of(self._environ.get("TMUX_PANE")) if self._is_typed_at() else ""
        return self._adapter.trouble_in_turn(self._transcript, self._environ, screen, self.silent_seconds())

    def is_due_a_look(self) -> bool:
        return time.monotonic() >= self._next_look

    def missed_moment(self, activity: Activity) -> str | None:
        """For a session that its hooks left busy or asking. It must be seen twice, so a hook on its way comes first."""
        self._next_look = time.monotonic() + _EVERY_SECONDS
        self._commands = processes.commands_of(self._pid, since=activity.seen)
        record = self._adapter.record_of(self._transcript, self._environ) or self._transcript
        if (signs := (activity, files.stamp(record), self._commands)) != self._signs:
            self._signs, self._signs_at = signs, time.monotonic()
        moment = self._look(activity)
        before, self._last = self._last, (moment, activity)
        return moment if before == self._last else None

    def turn_ended_well(self, activity: Activity) -> bool:
        """Since its last hook, by the client's own word. For one that has exited."""
        own_word = self._adapter.activity(self._pid, self._transcript, self._environ)
        return own_word is not None and own_word[0] == TURN_END and own_word[1] >= activity.seen

    def _look(self, activity: Activity) -> str | None:
        silent = clock.now() - activity.seen
        own_word = self._adapter.activity(self._pid, self._transcript, self._environ)
        if own_word and (own_word[1] >= activity.seen or (own_word[0] == PERMISSION and activity.state != ASKING)):
            return own_word[0]
        if activity.state == ASKING and self._commands:
            return TOOL
        if own_word is None and silent > _SCREEN_MILLIS and self._shows_prompt():
            return INTERRUPT
        if own_word and own_word[0] not in (TOOL, PERMISSION) and self.silent_seconds() > _NO_TURN_SECONDS:
            return None if self._commands or activity.state == ASKING else INTERRUPT
        return None

    def _is_typed_at(self) -> bool:
        return self._adapter.nudge_route(self._environ) == BY_TMUX

    def _shows_prompt(self) -> bool:
        return self._is_typed_at() and nudge.shows_idle_prompt(self._adapter, self._pid, self._environ["TMUX_PANE"])
