"""Who is there. A waiter or a waker counts only while it holds a kernel lock, so a killed one never does."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from atm.model.errors import AtmError
from atm.model.jsontext import parse_line, to_line
from atm.model.light_typing import TYPE_CHECKING, NamedTuple
from atm.model.presence import ANY_MAIL, BLOCKED, DIED, ENDED, RUNNING, Presence, Whereabouts
from atm.model.text import one_line
from atm.store import clock, files
from atm.store.layout import Folder, Root, Team
from atm.store.lock import Lock, is_held

if TYPE_CHECKING:
    from atm.agents.sessions.pauses import Pause
    from atm.agents.sessions.session import LiveSession
    from atm.agents.sessions.window_file import Window

_HEARTBEAT_MILLIS = 60_000
_HOLD, _SESSION, _NOTIFY, _LAST = "hold", "session.", "notify.", "last-session.json"
_PAUSE = "pause.json"
_WORKER, _COMMAND, _COMMAND_TASK = "worker.lock", "command.lock", "command.task"


class MemberPresence(NamedTuple):
    state: str = "offline"
    last_seen: int | None = None
    waiting_for: tuple[str, ...] = ()  # ANY_MAIL, or the id of a message whose answer is awaited
    held: bool = False
    sessions: tuple[LiveSession, ...] = ()  # client sessions that run as this member, the latest to act first
    reason: str | None = None  # why it is blocked
    worker: str | None = None
    pause: Pause | None = None


class LastSession(NamedTuple):
    """What it takes to resume a conversation. Agents can write this, so check each value before it is used."""

    client: str
    session: str
    folder: str
    pane: str  # in tmux, or empty
    conversation: str = ""  # the id that resumes it, which for most clients is the session's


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
    states = {each.activity.state for each in sessions}
    worker = _worker_state(place.file(_WORKER)) if _WORKER in names else None
    if worker == RUNNING:
        states.add("busy")
    blocked = next((each for each in sessions if each.activity.state in ("asking", "failed")), None)
    pause = None
    if states and _PAUSE in names:
        from atm.agents.sessions import pauses

        pause = pauses.load(team, name)
    if waiting:
        state, pause = "listening", None
    elif pause or (blocked and "busy" not in states):
        state = BLOCKED
    elif held:
        state = "held"
    else:
        state = next((each for each in ("busy", "idle") if each in states), "offline")
    why = pause.reason if pause else blocked.info.reason if blocked else ""
    reason = one_line(why)[:200] if state == BLOCKED else None
    return MemberPresence(state, max(seen), (*waiting,), held, (*sessions,), reason, worker, pause)


def summary(team: Team, name: str) -> Presence:
    from atm.agents.sessions import window_file

    there, now = look(team, name), clock.now()
    # A hook that ran long ago proves nothing; a waker's lock does.
    running = any(info.process or now - activity.seen < _HEARTBEAT_MILLIS for _, info, activity in there.sessions)
    running = running or there.worker == RUNNING
    live = ANY_MAIL in there.waiting_for or (running and not there.held and there.state != BLOCKED)
    window = window_file.load(folder(team, name))
    if window and window.dialog and not there.sessions:
        there = there._replace(state=BLOCKED, reason=one_line(window.dialog)[:200])
    return Presence(
        there.state,
        there.last_seen,
        there.waiting_for,
        there.held,
        hooked=bool(there.sessions),
        live=live,
        wakeable=there.state == "idle" and any(info.route for _, info, _ in there.sessions),
        reason=there.reason,
        sessions=tuple(each.session.id for each in there.sessions),
        worker=there.worker,
        running=running or bool(window and there.sessions),
        where=_whereabouts(team, name, there, window),
        running_task=_running_task(folder(team, name)) if there.worker else None,
        paused=there.pause.cause if there.pause else None,
        paused_since=there.pause.since if there.pause else None,
        until=there.pause.until or None if there.pause else None,
    )


def _whereabouts(team: Team, name: str, there: MemberPresence, window: Window | None) -> Whereabouts:
    if window:
        return Whereabouts(window.client or None, window.folder or None, window.pane or None, running=True)
    if (last := last_session(team, name)) is None:
        return Whereabouts()
    if there.sessions:
        from atm.agents.sessions.session import safe_id

        if any(each.session.id == safe_id(last.session) for each in there.sessions):
            return Whereabouts(last.client, last.folder, last.pane or None, running=True)
    return Whereabouts(last.client, last.folder)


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


def remember(team: Team, name: str, last: LastSession) -> None:
    files.write_file(folder(team, name).file(_LAST), to_line(last._asdict()), durable=False)


def last_session(team: Team, name: str) -> LastSession | None:
    """The member's latest conversation, whether or not it still runs."""
    with suppress(AtmError, ValueError, TypeError):
        last = LastSession(**parse_line(files.read_file(folder(team, name).file(_LAST)) or b"{}"))
        if all(isinstance(each, str) for each in last):
            return last
    return None


def worker_lock(team: Team, name: str) -> str:
    """Held for as long as `atm work` runs as the member. The file stays, as the sign that it once did."""
    return folder(team, name).file(_WORKER)


@contextmanager
def running_command(team: Team, name: str, task_id: str, wait: float) -> Iterator[int]:
    """Show that a command runs for this task. It must inherit the lock that this gives, as it may outlive a worker."""
    place = folder(team, name)
    with Lock(place.file(_COMMAND), wait=wait) as lock:
        files.write_file(place.file(_COMMAND_TASK), task_id.encode(), durable=False)
        yield lock.fileno()


def _running_task(place: Folder) -> str | None:
    with suppress(OSError, AtmError):
        if is_held(place.file(_COMMAND)):
            return (files.read_file(place.file(_COMMAND_TASK)) or b"").decode(errors="replace") or None
    return None


def _worker_state(lock: str) -> str:
    if is_held(lock):
        return RUNNING
    return DIED if files.read_file(lock) else ENDED  # a holder that leaves in order takes its pid out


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
    from atm.agents.sessions.session import LiveSession, Session

    home = os.path.dirname(os.path.dirname(os.path.dirname(team.path)))
    session = Session(Root(home), session_id)
    return LiveSession(session, session.info(), session.activity())
