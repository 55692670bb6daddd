"""Which member `atm join` bound to a client session."""

from __future__ import annotations

import os
from collections.abc import Mapping

from atm.agents import adapters
from atm.agents.hooks import hook_shortcut
from atm.agents.sessions import processes
from atm.agents.sessions.session import Session, all_sessions, safe_id
from atm.model.address import Address
from atm.model.errors import BadFile
from atm.store import files
from atm.store.layout import Root, address_in


def session_ids(environ: Mapping[str, str], session: str | None) -> list[str]:
    """The client sessions that a command may be running in."""
    if session:
        return [safe_id(session)]
    return [safe_id(found) for each in adapters.around(environ) if (found := environ.get(each.session_variable))]


def bound_member(root: Root, environ: Mapping[str, str], session: str | None) -> Address | None:
    """The member that `atm join` bound to the client above us, or else to the calling session."""
    names, keys = root.folder(hook_shortcut.JOINED).names(), session_ids(environ, session)
    if any(name.startswith("process.") for name in names):
        keys = [*(each.key for each in processes.above()), *keys]
    key = next((each for each in keys if each in names), None)
    data = key and files.read_file(path := root.folder(hook_shortcut.JOINED).file(key))
    if not key or data is None:
        return None
    if address := address_in(os.fsdecode(data).strip()):
        return address
    raise BadFile(f"{path} does not hold NAME@TEAM", "Remove that file, and run `atm join NAME` again.")


def started_as(root: Root, environ: Mapping[str, str], session: str | None) -> Address | None:
    """The member that the calling session has been since it started, wherever it has moved since."""
    sessions = [Session(root, each) for each in session_ids(environ, session)]
    if not sessions and any(environ.get(name) for each in adapters.around(environ) for name in each.shell_variables):
        keys = [each.key for each in processes.above()]
        sessions = [each for each in all_sessions(root) if each.watched() and each.info().process in keys]
    for each in sessions:
        if each.running(info := each.info(), each.activity()):
            return address_in(info.member)
    return None


def runs_in(root: Root, environ: Mapping[str, str], calling: str | None, session: str) -> bool:
    """Whether the calling command is one of that session's."""
    if session in session_ids(environ, calling):
        return True
    return not calling and Session(root, session).info().process in [each.key for each in processes.above()]


def bind(root: Root, key: str, member: Address) -> None:
    """`key` is a session's id, or a client process's key."""
    files.write_file(root.folder(hook_shortcut.JOINED).file(key), f"{member}\n".encode())


def unbind(root: Root, key: str) -> None:
    files.remove(root.folder(hook_shortcut.JOINED).file(key))
