"""What atm adds to each client's settings, and how to find it there again.

Every entry starts atm through one link in the user's home. So no file holds a path of this machine,
and the command stays the same through an upgrade, which Codex's trust depends on.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

from atm.agents.events import EVENTS
from atm.agents.hook_shortcut import END, FILE
from atm.model.jsontext import Json

LINK = "~/.config/atm/bin/atm"

_HOOK_SECONDS, _END_SECONDS = 30, 3
_MCP_SECONDS = 3600  # a call may wait for mail
_SERVER = {"command": "sh", "args": ["-c", f"exec {LINK} mcp"]}
# Ours does nothing but run atm. A command that does more, or gives it options, is the user's own.
_ATM = r"""["']?([^\s"';&|]*/)?atm["']?"""
_OUR_HOOK = re.compile(rf"(test ! -x {LINK} \|\| exec )?{_ATM} hook (claude|codex|gemini)")
_OUR_SERVER = re.compile(rf"(sh -c exec )?{_ATM} mcp")
_RUNS_SERVER = re.compile(rf"(^|\s){_ATM} mcp\b")


class Edit(Protocol):
    def __call__(self, document: Any, wanted: bool) -> None:
        """Put the entries into a parsed file, or take them out."""


class Target(NamedTuple):
    path: str
    edits: list[Edit]


def targets(client: str, project: str | None, home: str, environ: Mapping[str, str]) -> list[Target]:
    """The files for a project folder, or with None for the user. The one with the hooks comes first."""
    hooks = partial(_hooks, client)
    folder = os.path.join(project, f".{client}") if project else user_folder(client, home, environ)
    if client == "codex":
        passed = ["ATM_HOME", "ATM_IDENTITY", "ATM_TEAM", "ATM_LOG"]
        server = {"env_vars": passed, "tool_timeout_sec": _MCP_SECONDS, "default_tools_approval_mode": "approve"}
        config = Target(os.path.join(folder, "config.toml"), [partial(_server, "mcp_servers", server)])
        return [Target(os.path.join(folder, "hooks.json"), [hooks]), config]
    if client == "gemini":
        server = {"timeout": _MCP_SECONDS * 1000, "trust": True}
        return [Target(os.path.join(folder, "settings.json"), [hooks, partial(_server, "mcpServers", server)])]
    edits: list[Edit] = [hooks, partial(_listed, ["permissions", "allow"], "mcp__atm")]
    stdio: list[Edit] = [partial(_server, "mcpServers", {"type": "stdio"})]
    if project:
        edits.append(partial(_listed, ["enabledMcpjsonServers"], "atm"))
        servers = os.path.join(project, ".mcp.json")
        return [Target(os.path.join(folder, "settings.local.json"), edits), Target(servers, stdio)]
    servers = os.path.join(environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json")
    return [Target(os.path.join(folder, "settings.json"), edits), Target(servers, stdio)]


def user_folder(client: str, home: str, environ: Mapping[str, str]) -> str:
    if client == "gemini":
        return os.path.join(environ.get("GEMINI_CLI_HOME") or home, ".gemini")
    return environ.get("CODEX_HOME" if client == "codex" else "CLAUDE_CONFIG_DIR") or os.path.join(home, f".{client}")


def writable_root(root: str) -> Edit:
    """Lets commands in Codex's sandbox write the mail root."""
    return partial(_listed, ["sandbox_workspace_write", "writable_roots"], root)


def has_hooks(document: Any) -> bool:
    table = _inner(document, "hooks", dict)
    return any(
        "atm hook" in str(each) or _is_ours(each)
        for event in table
        for group in _inner(table, event, list)
        for each in _handlers(group)
    )


def _hooks(client: str, document: Any, wanted: bool) -> None:
    table = _inner(document, "hooks", dict)
    for event in dict.fromkeys([*table, *EVENTS[client]]):
        ours = _handler(client, EVENTS[client][event]) if wanted and event in EVENTS[client] else None
        if ours is None and not isinstance(table.get(event), list):
            continue
        groups, touched = [], ours is not None
        for group in _inner(table, event, list):
            if any(map(_is_ours, _handlers(group))):
                # Replaced where it stands: Codex knows a trusted hook by its position.
                kept = []
                for each in _handlers(group):
                    if not _is_ours(each):
                        kept.append(each)
                    elif ours:
                        kept, ours = [*kept, ours], None
                group, touched = kept and group | {"hooks": kept}, True
                if not kept:
                    continue
            groups.append(group)
        if touched:
            _put(table, event, groups + ([{"hooks": [ours]}] if ours else []))
            _put(document, "hooks", table)


def _handler(client: str, moment: str) -> Json:
    seconds = _END_SECONDS if moment == END else _HOOK_SECONDS
    # Where atm is not installed, as on a colleague's machine, the hook does nothing.
    handler = {"type": "command", "command": f"test ! -x {LINK} || exec {LINK} hook {client}"}
    waking = {"asyncRewake": True, "rewakeMessage": "New mail arrived.", "rewakeSummary": "atm: new mail"}
    return handler | {"timeout": seconds * 1000 if client == "gemini" else seconds} | (waking if moment == FILE else {})


def _handlers(group: Any) -> list[Any]:
    return group["hooks"] if isinstance(group, dict) and isinstance(group.get("hooks"), list) else []


def _is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and bool(_OUR_HOOK.fullmatch(str(handler.get("command")).strip()))


def _server(key: str, options: Json, document: Any, wanted: bool) -> None:
    table = _inner(document, key, dict)
    entry = _inner(table, "atm", dict)
    command = " ".join(map(str, [entry.get("command"), *_inner(entry, "args", list)]))
    ours = _OUR_SERVER.fullmatch(command)
    if not ours and _RUNS_SERVER.search(command):
        return
    if wanted and entry and not ours:
        raise ValueError(f'"{key}" already has another server named "atm"')
    if wanted:
        # Options that the user has changed stay as they are.
        for name, value in (_SERVER | options).items():
            if entry.get(name) != value and (name in _SERVER or name not in entry):
                entry[name] = value
    if wanted or ours:
        _put(table, "atm", entry if wanted else {})
        _put(document, key, table)


def _listed(keys: list[str], value: str, document: Any, wanted: bool) -> None:
    key, *deeper = keys
    inner = _inner(document, key, dict if deeper else list)
    had = bool(inner)
    if deeper:
        _listed(deeper, value, inner, wanted)
    elif wanted and value not in inner:
        inner.append(value)
    elif not wanted and value in inner:
        inner.remove(value)
    if inner or had:
        _put(document, key, inner)


def _inner(table: Any, key: str, kind: type) -> Any:
    value = table.get(key)
    if value is not None and not isinstance(value, kind):
        raise ValueError(f'"{key}" must be {"a list" if kind is list else "an object"}')
    return kind() if value is None else value


def _put(table: Any, key: str, value: Any) -> None:
    """Leaves no empty shell behind."""
    if not value:
        table.pop(key, None)
    elif table.get(key) != value:
        table[key] = value
