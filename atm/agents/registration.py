"""A client session taking its place as a member, and leaving it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from atm.agents import clients, joins, presence, processes, wake
from atm.agents.hook_shortcut import BUSY, GONE
from atm.agents.processes import Process
from atm.agents.session import Note, Pulse, Session, sweep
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


class Visit(NamedTuple):
    me: Address
    session: Session
    note: Note
    pulse: Pulse  # from before this hook
    headless: bool


def arrive(caller: Caller, client: str, *, starting: bool) -> Visit | None:
    """List the calling session under its member, with a waker beside it. None if it is nobody's."""
    try:
        found = identity.find(caller, acting=True)
    except NoIdentity:
        return None
    me = directory.with_inbox(caller, found.address)
    team, session = caller.root.team(me.team), Session(caller.root, caller.session or "")
    process = processes.calling_client()
    if process and (process.client != client or clients.is_shared(process)):
        process = None
    if process and found.source == "ATM_IDENTITY" and _inherited(caller, me, process):
        return None
    before, pulse = session.note(), session.pulse()
    headless = bool(process and clients.is_headless(process))
    route = "" if process is None or headless else clients.nudge_route(process, caller.environ)
    if not headless and clients.watches_files(client) and (starting or before.route == wake.BY_FILE):
        route = wake.BY_FILE
    note = Note() if starting or before.member != str(me) else before
    note = note._replace(client=client, member=str(me), route=route, process=process.key if process else "")
    if note != before:
        session.save(note)
    if before.member != str(me) and (former := address_in(before.member)):
        presence.leave(caller.root.team(former.team), former.name, session.id)
    if starting:
        sweep(caller.root)
    for other, its, _ in _others(caller, me, [session.id]) if process and pulse.state == GONE else ():
        if its.process == note.process:
            other.beat(GONE)  # the client has moved on to this session
    if pulse.state == GONE:
        session.beat(BUSY)
    if process:
        _start_waker(session, process)
    presence.arrive(team, me.name, session.id)  # last, or another arrival could take it for a dead one
    return Visit(me, session, note, pulse, headless)


def leave(caller: Caller, visit: Visit, *, for_good: bool) -> None:
    visit.session.beat(GONE)
    if for_good and visit.note.process:
        joins.unbind(caller.root, visit.note.process)


def rivalry(caller: Caller, me: Address, own: Iterable[str] = ()) -> str | None:
    """A warning, if a session other than these `own` ids and process keys runs as `me`."""
    rivals = [f"{note.client} session {session.id[:8]}" for session, note, _ in _others(caller, me, own)]
    return f"{me} is also in use by {', '.join(rivals)}; each message reaches only one of them" if rivals else None


def introduction(caller: Caller, visit: Visit, unread: int) -> str:
    me, notes = visit.me, []
    members = roster.load(caller.root.team(me.team))
    others = [name for name in (members.names if members else []) if name != me.name]
    owed: list[Message] = []
    for view in ("already_seen", "accepted"):
        owed += caller.inbox(me).index.select(Query(view), limit=20)
    if warning := rivalry(caller, me, [visit.session.id]):
        caller.warn(warning)
        notes.append(f"Warning: {warning}. Tell your user.")
    if os.path.basename(sys.argv[0]) == "atm":
        notes.append(f"If `atm` is not on your PATH, it is {os.path.abspath(sys.argv[0])}")
    return frame.introduction(me, others, owed, unread, clock.now(), notes)


def _others(caller: Caller, me: Address, own: Iterable[str]) -> list[presence.Seat]:
    seats, mine = presence.look(caller.root.team(me.team), me.name).sessions, set(own)
    return [seat for seat in seats if mine.isdisjoint([seat[0].id, seat[1].process])]


def _inherited(caller: Caller, me: Address, process: Process) -> bool:
    """Whether another agent started this client, and the name is only that agent's environment showing."""
    if (name := clients.teammate_name(process)) and name.lower() != me.name.lower():
        return True
    holders = {note.process for _, note, _ in _others(caller, me, [process.key])}
    return bool(holders) and any(each.key in holders for each in processes.ancestors(process.parent))


def _start_waker(session: Session, client: Process) -> None:
    """The lock is taken here and handed down, so that the session is never seen without one."""
    if sys.platform == "win32" or session.watched():
        return
    import fcntl
    import subprocess

    fd = files.open_file(session.lock_path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # -P: the project is writable from the agent's sandbox, so nothing may be imported from it.
        command = [sys.executable, "-P", "-m", "atm.cli.waker", session.id, str(client.pid), client.key]
        nowhere = subprocess.DEVNULL
        subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=[fd], start_new_session=True)
    except BlockingIOError:
        return  # another hook is starting one
    finally:
        os.close(fd)
