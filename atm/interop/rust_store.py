"""Reading a team as the Rust atm or Claude Code left it, or a Rust backup of one. Nothing there is written."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from atm.caller import Caller
from atm.interop import foreign_inbox
from atm.interop.foreign_message import Converter, Mail
from atm.model import limits, records
from atm.model.address import name_fault, spelled
from atm.model.errors import BadFile, BadRoster
from atm.model.jsontext import Json, parse_document
from atm.model.records import Record
from atm.model.text import decode
from atm.model.times import parse_timestamp, timestamp
from atm.store import files, progress
from atm.store.roster import Roster

INBOX_BYTES = 256 * limits.MIB


class Problem(NamedTuple):
    """Something that was skipped. `line` is 0 when it is the whole file."""

    path: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.path}{f', line {self.line}' if self.line else ''}: {self.cause}"


class ForeignTeam(NamedTuple):
    roster: Roster | None  # None without a config.json; its `document` is the file as parsed
    inboxes: dict[str, list[Record]]  # by owner: messages, oldest first, and then state events
    problems: list[Problem]


def teams_folders(home: str, environ: Mapping[str, str]) -> list[str]:
    """Where teams may be: the Rust atm knows only the first, and Claude Code can be told to use another."""
    configs = [os.path.join(home, ".claude"), environ.get("CLAUDE_CONFIG_DIR", "").strip()]
    return [os.path.join(os.path.abspath(config), "teams") for config in configs if config]


def find_teams(folders: list[str]) -> dict[str, str]:
    """Each team's name and folder. Of two with one name, the earlier folder's wins."""
    found: dict[str, str] = {}
    for folder in folders:
        for name in sorted(os.listdir(folder)) if os.access(folder + os.sep, os.R_OK) else ():
            path = os.path.join(folder, name)
            if not name_fault(name) and any(os.path.exists(f"{path}/{part}") for part in ("config.json", "inboxes")):
                found.setdefault(name, path)
    return found


def read_roster(folder: str) -> Roster | None:
    path = os.path.join(folder, "config.json")
    data = files.read_file(path, follow=True)
    try:
        return None if data is None else Roster(data, path)
    except BadRoster as error:
        raise BadRoster(str(error), "Correct that file and try again.") from None


def read_team(folder: str, team: str) -> ForeignTeam:
    """Everything in a team folder or backup folder. Raises BadRoster for a config.json that does not parse."""
    roster = read_roster(folder)
    reader = _Reader(folder, team)
    sources = reader.sources(roster.names if roster else [])
    inboxes: dict[str, list[Record]] = {}
    with progress.Meter(f"Reading the old store of {team}", len(sources)) as meter:
        for owner, paths in sources.items():
            inboxes[owner] = reader.inbox(owner, paths)
            meter.reach(len(inboxes))
    return ForeignTeam(roster, inboxes, reader.problems)


class _Reader:
    def __init__(self, folder: str, team: str) -> None:
        self.folder, self.team = folder, team
        self.problems: list[Problem] = []

    def sources(self, members: list[str]) -> dict[str, list[str]]:
        """Each owner's files. `a.b.json` is an origin inbox of `a`, unless `a.b` is itself a member."""
        inboxes = os.path.join(self.folder, "inboxes")
        stems = [name[:-5] for name in files.names_in(inboxes) if name.endswith(".json") and name[0] != "."]
        found: dict[str, list[str]] = {}
        for stem in sorted(stems):
            parts = stem.split(".")
            starts = [".".join(parts[:length]) for length in range(len(parts), 0, -1)]
            owner = next((name for start in starts if (name := spelled(start, members))), None)
            owner = owner or next((name for start in starts if (name := spelled(start, list(found)))), stem)
            path = os.path.join(inboxes, f"{stem}.json")
            if fault := name_fault(owner):
                self.problems.append(Problem(path, 0, f"it is not named for a member: {fault}"))
            else:
                found.setdefault(owner, []).append(path)
        return found

    def inbox(self, owner: str, paths: list[str]) -> list[Record]:
        # The sidecar first: mail that arrives after it was read is then simply new.
        states = self._sidecar(owner)
        by_id: dict[str, Mail] = {}
        for path in paths:
            try:
                for mail in self._mail_in(path, Converter(self.team, states)):
                    earlier = by_id.get(message_id := mail.message["message_id"])
                    if earlier is None or mail.sent >= earlier.sent:
                        by_id[message_id] = mail
            except MemoryError:
                self.problems.append(Problem(path, 0, "too large for the memory at hand"))
        ordered = sorted(by_id.values(), key=lambda mail: mail.sent)
        events = [event for mail in ordered for event in mail.events]
        return [*(mail.message for mail in ordered), *events, *self._watermark(owner)]

    def _mail_in(self, path: str, converter: Converter) -> list[Mail]:
        found, data = [], self._read(path)
        with progress.Meter(f"Reading {os.path.basename(path)}", data.count(b"\n")) as meter:
            for entry in foreign_inbox.entries(data):
                try:
                    if entry.fault:
                        raise ValueError(entry.fault)
                    found.append(converter.convert(entry.value))
                except ValueError as error:
                    self.problems.append(Problem(path, entry.line, str(error)))
                meter.reach(entry.line)
        return found

    def _sidecar(self, owner: str) -> Json:
        path = os.path.join(self.folder, ".atm-state", "workflow", f"{owner}.json")
        try:
            document = parse_document(self._read(path) or b"{}")
            states = (document.get("messages") or {}) if isinstance(document, dict) else None
            if not isinstance(states, dict):
                raise ValueError('expected {"messages": {...}}')
        except ValueError as error:
            self.problems.append(Problem(path, 0, f"{error}; the read and ack states in it were not taken"))
            return {}
        return states

    def _watermark(self, owner: str) -> list[Record]:
        path = os.path.join(self.folder, ".seen", owner)
        try:
            text = decode(self._read(path)).strip()
            seen = parse_timestamp(text) if text else None
        except ValueError as error:
            self.problems.append(Problem(path, 1, str(error)))
            return []
        return [] if seen is None else [records.event("read", [], seen, seen=timestamp(seen))]

    def _read(self, path: str) -> bytes:
        try:
            return files.read_file(path, INBOX_BYTES, follow=True) or b""
        except (OSError, BadFile) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).removeprefix(f"{path} ")
            self.problems.append(Problem(path, 0, cause or "it cannot be read"))
            return b""


def backup_folders(caller: Caller) -> list[str]:
    return [os.path.join(each, ".backups") for each in teams_folders(caller.home, caller.environ)]


def read_backup(caller: Caller, path: str, team: str) -> tuple[Roster | None, dict[str, list[Record]]]:
    found = read_team(path, team)
    if found.roster is None and not found.inboxes:
        raise BadFile(f"{path} is not a backup", "Name a folder that holds config.json and inboxes/.")
    for problem in found.problems:
        caller.warn(f"not restored: {problem}")
    tasks = os.path.join(path, "tasks")
    if any(name.endswith(".json") for name in files.names_in(tasks)):
        caller.warn(f"{tasks} holds Claude Code's own task list, which atm does not restore; copy it if you need it")
    return found.roster, found.inboxes
