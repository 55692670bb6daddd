"""A client session taking its place as a member, and leaving it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from atm.agents.adapters.base import Adapter, Event
from atm.agents.hooks import hook_shortcut
from atm.agents.hooks.hook_shortcut import BUSY, GONE
from atm.agents.sessions import joins, presence, processes
from atm.agents.sessions.processes import Process
from atm.agents.sessions.session import Activity, LiveSession, Session, SessionInfo, sweep
from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import NoIdentity
from atm.model.light_typing import NamedTuple
from atm.store import files
from atm.store.layout import address_in
from atm.teams import directory, identity


class MemberSession(NamedTuple):
    me: Address
    session: Session
    info: SessionInfo
    activity: Activity  # from before this hook


def arrive(caller: Caller, adapter: Adapter, event: Event) -> MemberSession | None:
    """List the calling session under its member, with a waker beside it. None if it is nobody's."""
    session, starting = Session(caller.root, caller.session or ""), event.opens_session
    before, activity = session.info(), session.activity()
    # Looking at processes is slow, and needless when the watched client itself runs this hook.
    watched = not starting and before.process.startswith(f"process.{os.getppid()}.") and session.watched()
    process = None if watched else processes.caller_of_command()
    known = processes.client_in(process.words) if process else None
    if (known and known.adapter is not adapter) or (watched and before.client != adapter.name):
        return None  # another client runs this one's hooks, and would drop the reply
    arguments = processes.command_of(process, adapter).arguments if process else []
    shared = adapter.is_shared(arguments)
    if process and (shared or not (known or _is_client(caller, adapter, event, process))):
        process = None
    if starting and not event.compacted:
        session.save(SessionInfo())  # a resumed conversation is whoever it is now started as
        if caller.environ.get("ATM_IDENTITY", "").strip() and not shared:
            joins.unbind(caller.root, session.id)
    if (found := _identity(caller, session)) is None:
        return None
    me = directory.with_inbox(caller, found.address)
    if process and found.source == "ATM_IDENTITY" and _inherited(caller, me, process, adapter.own_name(arguments)):
        return None
    info = SessionInfo() if starting or before.member != str(me) else before
    info = info._replace(client=adapter.name, member=str(me))
    # A hook can outlive its client. With the process forgotten, the dead session would count as running.
    orphaned = bool(before.process) and process is None and not (starting or shared)
    if watched or orphaned:
        info = info._replace(process=before.process, waker=before.waker, headless=before.headless, route=before.route)
    else:
        headless = event.headless or bool(process and adapter.is_headless(arguments))
        route = "" if process is None or headless else adapter.nudge_route(caller.environ)
        if not headless and adapter.own_route and (starting or before.route == adapter.own_route):
            route = adapter.own_route
        info = info._replace(process=process.key if process else "", waker=before.waker, headless=headless, route=route)
    if info != before or starting:
        session.save(info)
    team = caller.root.team(me.team)
    if starting or before.member != str(me):
        pane = caller.environ.get("TMUX_PANE", "") if not shared else ""
        last = presence.LastSession(adapter.name, event.session, caller.cwd, pane, adapter.conversation_of(event))
        presence.remember(team, me.name, last)
    if before.member != str(me) and (former := address_in(before.member)):
        presence.leave(caller.root.team(former.team), former.name, session.id)
    if starting:
        sweep(caller.root)
    if activity.state == GONE:
        for other in _others(caller, me, [session.id]) if process else ():
            if other.info.process == info.process:
                other.session.set_state(GONE)  # the client has moved on to this session
        session.set_state(BUSY)
    if process and (waker := _start_waker(session, adapter, process, event.transcript)):
        info = info._replace(waker=waker)
        session.save(info)
    presence.arrive(team, me.name, session.id)  # last, or another arrival could take it for a dead one
    return MemberSession(me, session, info, activity)


def leave(caller: Caller, current: MemberSession, *, for_good: bool) -> None:
    current.session.set_state(GONE)
    if for_good and current.info.process:
        joins.unbind(caller.root, current.info.process)


def rivalry(caller: Caller, me: Address, own: Iterable[str] = ()) -> str | None:
    """A warning, if a session other than these `own` ids and process keys runs as `me`."""
    rivals = [f"{info.client} session {session.id[:8]}" for session, info, _ in _others(caller, me, own)]
    return f"{me} is also in use by {', '.join(rivals)}; each message reaches only one of them" if rivals else None


def _is_client(caller: Caller, adapter: Adapter, event: Event, process: Process) -> bool:
    """For a program whose name says nothing. A script that calls the hook is no client, and must not be watched."""
    has_its_variables = any(caller.environ.get(name) == event.session for name in adapter.shell_variables)
    return has_its_variables or processes.is_under_run(process)


def _identity(caller: Caller, session: Session) -> identity.Identity | None:
    joined = hook_shortcut.stamps([caller.root.file(hook_shortcut.JOINED)])
    try:
        return identity.find(caller, acting=True)
    except NoIdentity:
        if any(joined.values()):  # so that its next hooks need not look for a join again
            session.save(SessionInfo(stamps=joined, surroundings=hook_shortcut.surroundings(caller.environ)))
        return None


def _others(caller: Caller, me: Address, own: Iterable[str]) -> list[LiveSession]:
    sessions, mine = presence.look(caller.root.team(me.team), me.name).sessions, set(own)
    return [each for each in sessions if mine.isdisjoint([each.session.id, each.info.process])]


def _inherited(caller: Caller, me: Address, process: Process, own_name: str | None) -> bool:
    """Whether another agent started this client, and the name is only that agent's environment showing."""
    if own_name and own_name.lower() != me.name.lower():
        return True
    holders = {info.process for _, info, _ in _others(caller, me, [process.key])}
    return bool(holders) and any(each.key in holders for each in processes.ancestors(process.parent))


def _start_waker(session: Session, adapter: Adapter, client: Process, transcript: str) -> int | None:
    """Returns its pid. The lock is taken here and handed down, so that the session is never seen without one."""
    if sys.platform == "win32" or session.watched():
        return None
    import fcntl
    import subprocess

    fd = files.open_file(session.lock_path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # -P: the project is writable from the agent's sandbox, so nothing may be imported from it.
        command = [
            sys.executable,
            "-P",
            "-m",
            "atm.cli.waker",
            session.id,
            str(client.pid),
            client.key,
            adapter.name,
            transcript,
        ]
        nowhere = subprocess.DEVNULL
        return subprocess.Popen(
            command, stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=[fd], start_new_session=True
        ).pid
    except BlockingIOError:
        return None  # another hook is starting one
    finally:
        os.close(fd)
