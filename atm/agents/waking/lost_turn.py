"""Noticing what no hook reports: a turn that was interrupted, refused or failed, and a dialog that was answered."""

from __future__ import annotations

import time
from collections.abc import Mapping

from atm.agents.adapters.base import BY_TMUX, INTERRUPT, PERMISSION, TOOL, TURN_END, Adapter
from atm.agents.hooks.hook_shortcut import ASKING
from atm.agents.sessions import processes
from atm.agents.sessions.session import Activity
from atm.agents.waking import nudge
from atm.store import clock

_EVERY_SECONDS = 2
_SCREEN_MILLIS = 5000  # by then the client has drawn that it is at work
_SILENT_MILLIS = 15 * 60_000  # with no hook and no command running, no model takes this long


class Observer:
    def __init__(self, adapter: Adapter, pid: int, transcript: str, environ: Mapping[str, str]) -> None:
        self._adapter, self._pid, self._transcript, self._environ = adapter, pid, transcript, environ
        self._last: tuple[str | None, Activity] | None = None
        self._next_look = 0.0

    def missed_moment(self, activity: Activity) -> str | None:
        """For a session that its hooks left busy or asking. It must be seen twice, so a hook on its way comes first."""
        if time.monotonic() < self._next_look:
            return None
        self._next_look = time.monotonic() + _EVERY_SECONDS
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
        if activity.state == ASKING and processes.runs_command(self._pid, since=activity.seen):
            return TOOL
        if own_word is None and silent > _SCREEN_MILLIS and self._shows_prompt():
            return INTERRUPT
        if activity.state != ASKING and silent > _SILENT_MILLIS:
            return None if processes.runs_command(self._pid, since=activity.seen) else INTERRUPT
        return None

    def _shows_prompt(self) -> bool:
        if self._adapter.nudge_route(self._environ) != BY_TMUX:
            return False
        return nudge.shows_idle_prompt(self._adapter, self._pid, self._environ["TMUX_PANE"])
