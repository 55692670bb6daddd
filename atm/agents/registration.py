"""A client session taking its place as a member, and leaving it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from atm.agents import joins, presence, processes
from atm.agents.adapters.base import Adapter
from atm.agents.hook_shortcut import BUSY, GONE
from atm.agents.processes import Process
from atm.agents.session import Activity, LiveSession, Session, SessionInfo, sweep
from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import NoIdentity
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.render import frame
from atm.store import clock, files, roster
from atm.store.index import Query
from atm.store.layout import address_in
from atm.teams import directory, identity


class MemberSession(NamedTuple):
    me: Address
    session: Session
    info: SessionInfo
    activity: Activity  # from before this hook
    headless: bool


def arrive(caller: Caller, adapter: Adapter, *, starting: bool) -> MemberSession | None:
    """List the calling session under its member, with a waker beside it. None if it is nobody's."""
    try:
        found = identity.find(caller, acting=True)
    except NoIdentity:
        return None
    me = directory.with_inbox(caller, found.address)
    team, session = caller.root.team(me.team), Session(caller.root, caller.session or "")
    process = processes.caller_of_command()
    command = processes.client_in(process.words) if process else None
    if command and command.adapter is not adapter:
        return None  # another client runs this one's hooks, and would drop the reply
    if command is None or adapter.is_shared(command.arguments):
        process = None
    arguments = command.arguments if command else []
    if process and found.source == "ATM_IDENTITY" and _inherited(caller, me, process, adapter.own_name(arguments)):
        return None
    before, activity = session.info(), session.activity()
    headless = bool(process and adapter.is_headless(arguments))
    route = "" if process is None or headless else adapter.nudge_route(caller.environ)
    if not headless and adapter.own_route and (starting or before.route == adapter.own_route):
        route = adapter.own_route
    info = SessionInfo() if starting or before.member != str(me) else before
    info = info._replace(client=adapter.name, member=str(me), route=route, process=process.key if process else "")
    if info != before:
        session.save(info)
    if before.member != str(me) and (former := address_in(before.member)):
        presence.leave(caller.root.team(former.team), former.name, session.id)
    if starting:
        sweep(caller.root)
    for other, its, _ in _others(caller, me, [session.id]) if process and activity.state == GONE else ():
        if its.process == info.process:
            other.set_state(GONE)  # the client has moved on to this session
    if activity.state == GONE:
        session.set_state(BUSY)
    if process:
        _start_waker(session, adapter, process)
    presence.arrive(team, me.name, session.id)  # last, or another arrival could take it for a dead one
    return MemberSession(me, session, info, activity, headless)


def leave(caller: Caller, current: MemberSession, *, for_good: bool) -> None:
    current.session.set_state(GONE)
    if for_good and current.info.process:
        joins.unbind(caller.root, current.info.process)


def rivalry(caller: Caller, me: Address, own: Iterable[str] = ()) -> str | None:
    """A warning, if a session other than these `own` ids and process keys runs as `me`."""
    rivals = [f"{info.client} session {session.id[:8]}" for session, info, _ in _others(caller, me, own)]
    return f"{me} is also in use by {', '.join(rivals)}; each message reaches only one of them" if rivals else None


def introduction(caller: Caller, current: MemberSession, unread: int) -> str:
    me, notes = current.me, []
    members = roster.load(caller.root.team(me.team))
    others = [name for name in (members.names if members else []) if name != me.name]
    owed: list[Message] = []
    for view in ("already_seen", "accepted"):
        owed += caller.inbox(me).index.select(Query(view), limit=20)
    if warning := rivalry(caller, me, [current.session.id]):
        caller.warn(warning)
        notes.append(f"Warning: {warning}. Tell your user.")
    if os.path.basename(sys.argv[0]) == "atm":
        notes.append(f"If `atm` is not on your PATH, it is {os.path.abspath(sys.argv[0])}")
    return frame.introduction(me, others, owed, unread, clock.now(), notes)


def _others(caller: Caller, me: Address, own: Iterable[str]) -> list[LiveSession]:
    sessions, mine = presence.look(caller.root.team(me.team), me.name).sessions, set(own)
    return [each for each in sessions if mine.isdisjoint([each.session.id, each.info.process])]


def _inherited(caller: Caller, me: Address, process: Process, own_name: str | None) -> bool:
    """Whether another agent started this client, and the name is only that agent's environment showing."""
    if own_name and own_name.lower() != me.name.lower():
        return True
    holders = {info.process for _, info, _ in _others(caller, me, [process.key])}
    return bool(holders) and any(each.key in holders for each in processes.ancestors(process.parent))


def _start_waker(session: Session, adapter: Adapter, client: Process) -> None:
    """The lock is taken here and handed down, so that the session is never seen without one."""
    if sys.platform == "win32" or session.watched():
        return
    import fcntl
    import subprocess

    fd = files.open_file(session.lock_path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # -P: the project is writable from the agent's sandbox, so nothing may be imported from it.
        command = [sys.executable, "-P", "-m", "atm.cli.waker", session.id, str(client.pid), client.key, adapter.name]
        nowhere = subprocess.DEVNULL
        subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=[fd], start_new_session=True)
    except BlockingIOError:
        return  # another hook is starting one
    finally:
        os.close(fd)
