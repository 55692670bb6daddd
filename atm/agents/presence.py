"""Who is there. A waiter or a waker counts only while it holds a kernel lock, so a killed one never does."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from atm.model.errors import AtmError
from atm.model.light_typing import TYPE_CHECKING, NamedTuple
from atm.model.presence import ANY_MAIL, Presence
from atm.store import clock, files
from atm.store.layout import Folder, Root, Team
from atm.store.lock import Lock, is_held

if TYPE_CHECKING:
    from atm.agents.session import LiveSession

_HEARTBEAT_MILLIS = 60_000
_HOLD, _SESSION, _NOTIFY = "hold", "session.", "notify."


class MemberPresence(NamedTuple):
    state: str = "offline"
    last_seen: int | None = None
    waiting_for: tuple[str, ...] = ()  # ANY_MAIL, or the id of a message whose answer is awaited
    held: bool = False
    sessions: tuple[LiveSession, ...] = ()  # client sessions that run as this member, the latest to act first


def folder(team: Team, name: str) -> Folder:
    return team.folder("presence").folder(name)


@contextmanager
def listening(team: Team, name: str, waiting_for: str) -> Iterator[None]:
    """Show this member as listening. Where that cannot be written, it just waits unseen."""
    with ExitStack() as stack:
        with suppress(OSError, AtmError):
            path = folder(team, name).file(f"listen.{waiting_for}.{os.urandom(4).hex()}")
            # Locked before it gets its name, so an unlocked one is always dead and safe to remove.
            lock = stack.enter_context(Lock(files.aside(path)))
            os.rename(lock.path, path)
            stack.callback(files.remove, path)
        yield


def look(team: Team, name: str) -> MemberPresence:
    place = folder(team, name)
    try:
        names, seen = os.listdir(place.path), [os.lstat(place.path).st_mtime_ns // 1_000_000]
    except FileNotFoundError:
        return MemberPresence()
    waiting, sessions = [], []
    for each in names:
        with suppress(OSError, AtmError):
            if each.startswith("listen."):
                if is_held(place.file(each)):
                    waiting.append(each.split(".")[1])
                else:
                    files.remove(place.file(each))
            elif each.startswith(_SESSION):
                session, info, activity = found = _load_session(team, each.removeprefix(_SESSION))
                seen.append(activity.seen)
                if info.member == str(team.address(name)) and session.running(info, activity):
                    sessions.append(found)
    sessions.sort(key=lambda each: -each.activity.seen)
    held = _HOLD in names
    at_work = min((activity.state for _, _, activity in sessions), default="offline")  # busy sorts before idle
    return MemberPresence(
        "listening" if waiting else "held" if held else at_work, max(seen), (*waiting,), held, (*sessions,)
    )


def summary(team: Team, name: str) -> Presence:
    there, now = look(team, name), clock.now()
    # A hook that ran long ago proves nothing; a waker's lock does.
    running = any(info.process or now - activity.seen < _HEARTBEAT_MILLIS for _, info, activity in there.sessions)
    live = ANY_MAIL in there.waiting_for or (running and not there.held)
    return Presence(there.state, there.last_seen, there.waiting_for, there.held, hooked=bool(there.sessions), live=live)


def arrive(team: Team, name: str, session: str) -> None:
    """List a session under its member, in place of any that are over."""
    place = folder(team, name)
    if not os.path.lexists(place.file(_SESSION + session)):
        for other in _listed(place, _SESSION):
            gone, info, activity = _load_session(team, other)
            if not gone.running(info, activity):
                leave(team, name, other)
        files.touch(place.file(_SESSION + session))


def leave(team: Team, name: str, session: str) -> None:
    files.remove(folder(team, name).file(_SESSION + session))


def hold_path(team: Team, name: str) -> str:
    """While this file exists, hooks deliver nothing to the member and nothing wakes it."""
    return folder(team, name).file(_HOLD)


def idle_request_path(team: Team, name: str, message_id: str) -> str:
    """While this file exists, the message's sender is owed a notice when the member's turn ends."""
    return folder(team, name).file(_NOTIFY + message_id)


def idle_requests(team: Team, name: str) -> list[str]:
    return _listed(folder(team, name), _NOTIFY)


def _listed(place: Folder, prefix: str) -> list[str]:
    return [each.removeprefix(prefix) for each in place.names() if each.startswith(prefix)]


def _load_session(team: Team, session_id: str) -> LiveSession:
    from atm.agents.session import LiveSession, Session

    home = os.path.dirname(os.path.dirname(os.path.dirname(team.path)))
    session = Session(Root(home), session_id)
    return LiveSession(session, session.info(), session.activity())
