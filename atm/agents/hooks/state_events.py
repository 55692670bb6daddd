"""The events that deliver nothing and need no identity. They only change what is known of a running session."""

from __future__ import annotations

from atm.agents.adapters.base import (
    ANSWERED,
    COMPACTION,
    JOB_END,
    JOB_START,
    PERMISSION,
    TOOL,
    TURN_END,
    Adapter,
    Event,
)
from atm.agents.hooks.hook_shortcut import ASKING, BUSY, GONE
from atm.agents.sessions.session import Session


def noted(adapter: Adapter, session: Session, event: Event, state: str) -> bool:
    """False for an event that needs the whole hook."""
    moment = event.moment
    if moment == TURN_END and JOB_START in adapter.events.values() and session.subagents():
        return True  # it may be a subagent's; the waker sees the session's own
    if not (event.in_subagent or moment in (ANSWERED, COMPACTION, JOB_START, JOB_END)):
        return False
    if state == GONE:
        return True
    if moment == JOB_START:
        session.add_subagent()
        session.save(session.info()._replace(in_subagent=True))
    elif moment == JOB_END:
        session.end_subagent()
        session.save(session.info()._replace(in_subagent=bool(session.subagents())))
    elif moment == COMPACTION and not event.in_subagent:
        session.save(session.info()._replace(introduced=False))
    elif moment == PERMISSION and state == BUSY:  # a subagent's dialogs hold up the same terminal
        session.save(session.info()._replace(reason=event.reason))
        session.set_state(ASKING)
    elif moment in (TOOL, ANSWERED) and state == ASKING:
        session.set_state(BUSY)
    return True
