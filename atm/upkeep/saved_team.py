"""Finding a backup, ours or the Rust atm's, and opening either kind as one shape."""

from __future__ import annotations

import os
from functools import partial
from typing import NamedTuple

from atm.caller import Caller
from atm.model.address import spelled
from atm.model.errors import BadFile, BadRoster, MissingRoster, NotFound, Refused
from atm.model.jsontext import Json, parse_document
from atm.store import files, roster
from atm.store.layout import Team
from atm.store.roster import Roster
from atm.upkeep import backup_files, merge


class SavedTeam(NamedTuple):
    path: str
    roster: Roster | None
    inboxes: dict[str, merge.Source]
    folder: Team | None  # None for the Rust atm's, which has no file in our format
    damaged: dict[str, set[int]]  # line numbers by file, filled in as the inboxes are read


def places(caller: Caller) -> list[str]:
    """The folders that hold a folder of backups for each team: ours, then the Rust atm's."""
    return [caller.root.folder("backups").path, *caller.extensions.foreign_backup_folders()]


def backed_up_as(caller: Caller, team: str) -> str | None:
    return spelled(team, [name for place in places(caller) for name in _folders_in(place)])


def newest_first(caller: Caller, team: str) -> list[str]:
    """Every backup of a team, ours before the Rust atm's."""
    folders = [os.path.join(place, team) for place in places(caller)]
    return [os.path.join(folder, name) for folder in folders for name in reversed(_folders_in(folder))]


def find(caller: Caller, team: str, given: str | None) -> str:
    """`given` is a path, or just the name of one of the team's backups."""
    known = newest_first(caller, team)
    if given is None:
        if not known:
            raise MissingRoster(f"team '{team}' has no backup", "If you have one elsewhere, name it with --from DIR.")
        return known[0]
    path = os.path.abspath(os.path.join(caller.cwd, os.path.expanduser(given)))
    if given.strip() and os.path.isdir(path):
        return os.path.realpath(path)
    if named := next((each for each in known if os.path.basename(each) == given), None):
        return named
    raise NotFound(f"there is no backup folder at {given!r}", f"The latest is {known[0]}" if known else "Check --from.")


def roster_in(path: str) -> Roster | None:
    """The backup's config, or else the roster that was last known when it was made."""
    faults = []
    for file in (Team(path, "").config, roster.last_known_path(Team(path, ""))):
        try:
            if (data := files.read_file(file)) is not None:
                return Roster(data, file)
        except BadRoster as error:
            faults.append(error)
    if faults:
        raise BadRoster(str(faults[0]), "Correct that file, or name another backup with --from DIR.")
    return None


def load(caller: Caller, team: str, path: str) -> SavedTeam:
    folder = Team(path, team)
    manifest = _manifest(folder)
    if manifest is None and not folder.inbox_names():
        members, mail = caller.extensions.read_foreign_backup(path, team)
        return SavedTeam(path, members, {name: each.__iter__ for name, each in mail.items()}, None, {})
    sizes = (manifest or {}).get("inbox_bytes")
    for name, size in sizes.items() if isinstance(sizes, dict) else ():
        file = folder.inbox_path(name)
        if not os.path.lexists(file) or os.lstat(file).st_size != size:
            caller.warn(f"{file} is missing or has changed since the backup was made; what is there is restored")
    damaged: dict[str, set[int]] = {folder.inbox_path(name): set() for name in folder.inbox_names()}
    inboxes: dict[str, merge.Source] = {
        name: partial(merge.read, file, damaged[file]) for name, file in zip(folder.inbox_names(), damaged, strict=True)
    }
    return SavedTeam(path, roster_in(path), inboxes, folder, damaged)


def _manifest(folder: Team) -> Json | None:
    path = folder.file(backup_files.MANIFEST)
    if (data := files.read_file(path)) is None:
        return None
    try:
        manifest = parse_document(data)
        if not isinstance(manifest, dict):
            raise ValueError("the top level must be an object")
    except ValueError as error:
        raise BadFile(f"{path}: {error}", "Remove that file to restore without its checks.") from None
    if manifest.get("v") not in (1, None):
        raise BadFile(f"{path}: this backup's format needs a newer atm", 'Upgrade atm, or correct its "v".')
    if (owner := str(manifest.get("team") or folder.name).strip()).lower() != folder.name.lower():
        raise Refused(
            f"{folder.path} is a backup of team {owner[:70]!r}, not of {folder.name}",
            "Its mail names its team. Restore it under that name.",
        )
    return manifest


def _folders_in(path: str) -> list[str]:
    names = os.listdir(path) if os.access(path + os.sep, os.R_OK) else []
    return sorted(name for name in names if not name.startswith(".") and os.path.isdir(os.path.join(path, name)))
