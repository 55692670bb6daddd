"""What atm adds to each client's settings, and how to find it there again.

Every entry starts atm through one link in the user's home. So no file holds a path of this machine,
and the command stays the same through an upgrade, which a client's trust in a hook may depend on.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from atm.model.jsontext import Json

LINK = "~/.config/atm/bin/atm"
MARK = "Written by `atm setup`"  # in a comment of every file that is wholly atm's

# The commands that an agent may run unasked. None may start a program or change a setting, and one that
# reads a named file must get its path from `named_file.permitted_path`.
AGENT_COMMANDS = (
    *("send", "read", "ack", "ask", "reply", "wait", "show", "retract", "tasks", "report", "search"),
    *("status", "members", "whoami", "join"),
    *("inbox", "task", "done", "help"),  # other spellings of these, in cli/spelling.py
)

MCP_SECONDS = 3600  # a call may wait for mail
_SERVER = {"command": "sh", "args": ["-c", f"exec {LINK} mcp"]}
ATM_WORD = r"""["']?([^\s"';&|]*/)?atm["']?"""
_RUNS_SERVER = re.compile(rf"(^|\s){ATM_WORD} mcp\b")


class Edit(Protocol):
    def __call__(self, document: Any, wanted: bool) -> None:
        """Put entries into a parsed file, or take them out. They are known as atm's by what they say."""


class Grant(NamedTuple):
    """A value that the user could have written too. So it is taken out only if set-up noted that it put it there."""

    keys: list[str]
    value: Any
    in_list: bool = True  # one item of the list at `keys`, or else the whole value there
    unnoted: bool = False  # atm 0.1.0 added it and kept no note

    def is_in(self, document: Any) -> bool:
        found = at(document, *self.keys)
        return isinstance(found, list) and self.value in found if self.in_list else found is not None

    def edit(self, document: Any, wanted: bool) -> None:
        key, *deeper = self.keys
        if self.is_in(document) == wanted:
            return
        if deeper:
            self._replace(keys=deeper).edit(table := inner(document, key, dict), wanted)
            put(document, key, table)
        elif self.in_list:
            items = inner(document, key, list)
            (items.append if wanted else items.remove)(self.value)
            put(document, key, items)
        elif wanted:
            document[key] = self.value
        elif document[key] == self.value:  # once the user has changed it, it is theirs
            del document[key]


class Target(NamedTuple):
    """A file that set-up edits, or with `content` one that is wholly atm's."""

    path: str
    edits: Sequence[Edit] = ()
    grants: Sequence[Grant] = ()
    content: str | None = None  # it must hold MARK
    comments: bool = False  # for JSON: whether the client accepts them
    trailing_commas: bool = False  # likewise
    owner: str = "own"  # tells apart the set-ups that each put their own grants into this one file


def server(key: str, options: Json, start: Json = _SERVER) -> Edit:
    """atm's MCP server, in the table `key`. `start` holds the keys that say how it is started."""
    return partial(_server, key, options, start)


def has_server(document: Any, key: str) -> bool:
    return bool(_RUNS_SERVER.search(_command_of(at(document, key, "atm"))))


def _server(key: str, options: Json, start: Json, document: Any, wanted: bool) -> None:
    table = inner(document, key, dict)
    entry = inner(table, "atm", dict)
    if entry and _command_of(entry) != _command_of(start):
        # One that the user wrote for atm stays as it is.
        if wanted and not has_server(document, key):
            raise ValueError(f'"{key}" already has another server named "atm"')
        return
    if wanted:
        for name, value in (start | options).items():
            if name not in entry:  # options that the user has changed stay
                entry[name] = value
    if entry:
        put(table, "atm", entry if wanted else {})
        put(document, key, table)


def _command_of(entry: Any) -> str:
    parts = [at(entry, "command"), at(entry, "args")]
    return " ".join(str(word) for part in parts if part for word in (part if isinstance(part, list) else [part]))


def at(document: Any, *keys: str) -> Any:
    """The value that `keys` lead to, or None."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def strings_at(document: Any, *keys: str) -> list[str]:
    found = at(document, *keys)
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else []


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
