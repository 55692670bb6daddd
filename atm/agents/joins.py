"""Which member `atm join` bound to a client session."""

from __future__ import annotations

import os
from collections.abc import Mapping

from atm.agents import hook_shortcut
from atm.agents.session import safe_id
from atm.model.address import Address
from atm.model.errors import BadFile
from atm.store import files
from atm.store.layout import Root, address_in

# What a client tells its shell commands. Gemini gives no session id, so it is known by its process.
VARIABLES = {"codex": "CODEX_SESSION_ID", "claude": "CLAUDE_CODE_SESSION_ID"}


def bound_member(root: Root, environ: Mapping[str, str], session: str | None) -> Address | None:
    """The member that `atm join` bound to the calling session."""
    ids = [session] if session else [environ[name] for name in VARIABLES.values() if environ.get(name)]
    key = hook_shortcut.binding(root.path, map(safe_id, ids))
    data = key and files.read_file(path := root.folder(hook_shortcut.JOINED).file(key))
    if not key or data is None:
        return None
    if address := address_in(os.fsdecode(data).strip()):
        return address
    raise BadFile(f"{path} does not hold NAME@TEAM", "Remove that file, and run `atm join NAME` again.")


def bind(root: Root, key: str, member: Address) -> None:
    """`key` is a session's id, or a client process's key."""
    files.write_file(root.folder(hook_shortcut.JOINED).file(key), f"{member}\n".encode())


def unbind(root: Root, key: str) -> None:
    files.remove(root.folder(hook_shortcut.JOINED).file(key))
