"""Writing settings files. An edit keeps the author's comments, order and line endings."""

from __future__ import annotations

import os
import stat
from typing import Any

import tomli_w

from atm.model.text import decode
from atm.settings import sources
from atm.store import files


def create_project_file(path: str, team: str) -> bool:
    content = tomli_w.dumps({"atm": {"default_team": team}}).encode()
    return files.write_file(path, content, replace=False, mode=0o644)


def set_alias(path: str, name: str, target: str | None) -> None:
    """Set an alias, or remove it when `target` is None."""
    import tomlkit

    path = os.path.realpath(path)  # a link to someone's dotfiles stays a link
    found = sources.read(path)
    text = decode(found.content) if found else ""
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    table: Any = document
    for wanted in ("atm", "aliases"):
        key = next((each for each in table if each.strip().lower() == wanted), wanted)
        if key not in table:
            inline = isinstance(table, tomlkit.items.InlineTable)
            table[key] = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=wanted == "atm")
        table = table[key]
    key = next((each for each in table if each.strip().lower() == name.lower()), name)
    if target is None:
        del table[key]
    else:
        table[key] = target
    edited = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
    files.write_file(path, edited.encode(), mode=stat.S_IMODE(os.stat(path).st_mode) if found else 0o644)
