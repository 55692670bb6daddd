"""What atm adds to each client's settings, and how to find it there again.

Every entry starts atm through one link in the user's home. So no file holds a path of this machine,
and the command stays the same through an upgrade, which a client's trust in a hook may depend on.
"""

from __future__ import annotations

import re
from functools import partial
from typing import Any, NamedTuple, Protocol

from atm.model.jsontext import Json

LINK = "~/.config/atm/bin/atm"

MCP_SECONDS = 3600  # a call may wait for mail
_SERVER = {"command": "sh", "args": ["-c", f"exec {LINK} mcp"]}
# Ours does nothing but run atm. A command that does more, or gives it options, is the user's own.
ATM_WORD = r"""["']?([^\s"';&|]*/)?atm["']?"""
_OUR_SERVER = re.compile(rf"(sh -c exec )?{ATM_WORD} mcp")
_RUNS_SERVER = re.compile(rf"(^|\s){ATM_WORD} mcp\b")


class Edit(Protocol):
    def __call__(self, document: Any, wanted: bool) -> None:
        """Put the entries into a parsed file, or take them out."""


class Target(NamedTuple):
    path: str
    edits: list[Edit]


def server(key: str, options: Json) -> Edit:
    """atm's MCP server, in the table `key`."""
    return partial(_server, key, options)


def listed(keys: list[str], value: str) -> Edit:
    """One value in the list that `keys` lead to."""
    return partial(_listed, keys, value)


def _server(key: str, options: Json, document: Any, wanted: bool) -> None:
    table = inner(document, key, dict)
    entry = inner(table, "atm", dict)
    command = " ".join(map(str, [entry.get("command"), *inner(entry, "args", list)]))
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
        put(table, "atm", entry if wanted else {})
        put(document, key, table)


def _listed(keys: list[str], value: str, document: Any, wanted: bool) -> None:
    key, *deeper = keys
    found = inner(document, key, dict if deeper else list)
    had = bool(found)
    if deeper:
        _listed(deeper, value, found, wanted)
    elif wanted and value not in found:
        found.append(value)
    elif not wanted and value in found:
        found.remove(value)
    if found or had:
        put(document, key, found)


def inner(table: Any, key: str, kind: type) -> Any:
    value = table.get(key)
    if value is not None and not isinstance(value, kind):
        raise ValueError(f'"{key}" must be {"a list" if kind is list else "an object"}')
    return kind() if value is None else value


def put(table: Any, key: str, value: Any) -> None:
    """Leaves no empty shell behind."""
    if not value:
        table.pop(key, None)
    elif table.get(key) != value:
        table[key] = value
