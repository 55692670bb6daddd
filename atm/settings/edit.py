"""Writing settings files. An edit keeps the author's comments, order and line endings."""

from __future__ import annotations

import os
import stat
from typing import Any

import tomli_w

from atm.model.errors import BadSettings
from atm.model.text import decode
from atm.settings import sources
from atm.store import files


def create_project_file(path: str, team: str) -> bool:
    content = tomli_w.dumps({"atm": {"default_team": team}}).encode()
    return files.write_file(path, content, replace=False, mode=0o644)


def set_alias(path: str, name: str, target: str | None) -> None:
    """Set an alias, or remove it when `target` is None."""
    from atm.settings.toml_text import edited

    def change(document: Any) -> None:
        table = _table(_table(document, "atm"), "aliases")
        if target is None:
            del table[_key(table, name)]
        else:
            table[_key(table, name)] = target

    path = os.path.realpath(path)  # a link to someone's dotfiles stays a link
    found = sources.read(path)
    try:
        text = edited(decode(found.content) if found else "", change)
    except ValueError as error:
        raise BadSettings(f"{path}: {error}", "Edit [atm.aliases] there by hand.") from None
    files.write_file(path, text.encode(), mode=stat.S_IMODE(os.stat(path).st_mode) if found else 0o644)


def _key(table: Any, wanted: str) -> str:
    return next((str(each) for each in table if each.strip().lower() == wanted.lower()), wanted)


def _table(parent: Any, wanted: str) -> Any:
    if (key := _key(parent, wanted)) not in parent:
        parent[key] = {}
    return parent[key]
