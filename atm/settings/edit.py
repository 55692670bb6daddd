"""Writing settings files. An edit keeps the author's comments, order and line endings."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from typing import Any

import tomli_w

from atm.model.errors import BadSettings
from atm.model.jsontext import Json
from atm.model.text import decode
from atm.settings import sources
from atm.store import files


def create_project_file(path: str, team: str) -> bool:
    content = tomli_w.dumps({"atm": {"default_team": team}}).encode()
    return files.write_file(path, content, replace=False, mode=0o644)


def set_alias(path: str, name: str, target: str | None) -> None:
    """Set an alias, or remove it when `target` is None."""

    def change(document: Any) -> None:
        table = _table(_table(document, "atm"), "aliases")
        if target is None:
            del table[_key(table, name)]
        else:
            table[_key(table, name)] = target

    _edit(path, change, "Edit [atm.aliases] there by hand.")


def set_team(path: str, team: str, members: dict[str, Json], tables: dict[str, Json]) -> None:
    """Set these keys of each member and of other tables, such as "land", and name the team unless the file does.

    In another table, None removes a key.
    """

    def change(document: Any) -> None:
        atm = _table(document, "atm")
        if not any(_key(table, "default_team") in table for table in (document, atm)):
            atm["default_team"] = team
        for name, values in members.items():
            for key, value in values.items():
                member = _table(_table(atm, "members"), name)
                member[_key(member, key)] = value
        for name, values in tables.items():
            for key, value in values.items():
                table = _table(atm, name)
                if value is None:
                    table.pop(_key(table, key), None)
                else:
                    table[_key(table, key)] = value

    _edit(path, change, "Edit that file by hand.")


def _edit(path: str, change: Callable[[Any], None], advice: str) -> None:
    from atm.settings.toml_text import edited

    path = os.path.realpath(path)  # a link to someone's dotfiles stays a link
    found = sources.read(path)
    try:
        text = edited(decode(found.content) if found else "", change)
    except ValueError as error:
        raise BadSettings(f"{path}: {error}", advice) from None
    files.write_file(path, text.encode(), mode=stat.S_IMODE(os.stat(path).st_mode) if found else 0o644)


def _key(table: Any, wanted: str) -> str:
    return next((str(each) for each in table if each.strip().lower() == wanted.lower()), wanted)


def _table(parent: Any, wanted: str) -> Any:
    if (key := _key(parent, wanted)) not in parent:
        parent[key] = {}
    return parent[key]
