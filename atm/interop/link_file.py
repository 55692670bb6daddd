"""Which Claude Code team one of ours is linked to, and which of our mail is waiting in its inboxes."""

from __future__ import annotations

import os

from atm.model.address import name_fault
from atm.model.errors import BadFile
from atm.model.jsontext import Json, parse_document, to_document
from atm.store import files
from atm.store.layout import Team
from atm.store.lock import Lock


def claude_team(team: Team) -> str | None:
    """A name and never a path: nothing in the mail root may choose what atm reads or writes."""
    path = team.folder("link").file("claude.json")
    found = _load(path)
    if found is None:
        return None
    name = found.get("claude_team")
    if not isinstance(name, str) or name_fault(name):
        raise BadFile(f"{path} does not name a Claude Code team", f"Run `atm teams link {team.name}` again.")
    return name


def save(team: Team, name: str | None) -> None:
    path = team.folder("link").file("claude.json")
    if name:
        files.write_file(path, to_document({"claude_team": name}))
    else:
        files.remove(path)


def lock(team: Team, name: str) -> Lock:
    """Held while mail is put in this member's native inbox or taken out of it."""
    return Lock(f"{_handed_path(team, name)}.lock")


def any_handed(team: Team, name: str) -> bool:
    return os.path.lexists(_handed_path(team, name))


def handed(team: Team, name: str, linked_to: str) -> set[str]:
    """The ids that were in the member's native inbox when we last looked."""
    ids = (_load(_handed_path(team, name)) or {}).get(linked_to)
    return {each for each in ids if isinstance(each, str)} if isinstance(ids, list) else set()


def note_handed(team: Team, name: str, linked_to: str, ids: set[str]) -> None:
    path = _handed_path(team, name)
    if ids:
        files.write_file(path, to_document({linked_to: sorted(ids)}))
    elif os.path.lexists(path):
        files.remove(path)
        files.sync_folder(os.path.dirname(path))


def _handed_path(team: Team, name: str) -> str:
    return team.folder("link").folder("handed").file(f"{name}.json")


def _load(path: str) -> Json | None:
    data = files.read_file(path)
    try:
        found = None if data is None else parse_document(data)
    except ValueError:
        return {}
    return found if found is None or isinstance(found, dict) else {}
