"""A team's config.json. Whatever atm does not understand in it survives a rewrite."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from atm.model.address import name_fault, spelled
from atm.model.errors import BadFile, BadRoster, MissingRoster
from atm.model.jsontext import Json, parse_document, to_document
from atm.model.light_typing import Any, NamedTuple
from atm.store import files
from atm.store.layout import Team
from atm.store.lock import Lock

_TEXT_KEYS = {"agentId": "agent_id", "agentType": "agent_type", "model": "model"}
_PLACE_KEYS = {"tmuxPaneId": "tmux_pane_id", "cwd": "cwd"}


class Member(NamedTuple):
    name: str
    machine: str  # empty for a member on this machine
    entry: Json

    def to_json(self) -> Json:
        known = {"name", "joinedAt", *_TEXT_KEYS, *_PLACE_KEYS}
        return {
            "name": self.name,
            **{ours: self.entry.get(theirs) or "" for theirs, ours in _TEXT_KEYS.items()},
            "joined_at": self.entry.get("joinedAt"),
            **{ours: self.entry.get(theirs) or "" for theirs, ours in _PLACE_KEYS.items()},
            "extra": {key: value for key, value in self.entry.items() if key not in known},
        }


class Roster:
    """`document` is the file as parsed. `problems` describes the entries that are not usable members."""

    def __init__(self, data: bytes, path: str, inboxes: Iterable[str] = ()) -> None:
        """A member is spelled as its inbox is, so that an edit of letter case does not part it from its mail."""
        stored = set(inboxes)
        spellings = {name.lower(): name for name in stored}
        try:
            document = parse_document(data)
        except ValueError as error:
            raise BadRoster(f"{path}: {error}") from None
        if not isinstance(document, dict):
            raise BadRoster(f"{path}: the top level must be an object")
        self.data = data
        self.document: Json = document
        self.members: dict[str, Member] = {}
        self.problems: list[str] = []
        self._key = _key(document, "members")
        if not isinstance(self.entries, list):
            raise BadRoster(f'{path}: "members" must be a list')
        taken = set()
        for number, entry in enumerate(self.entries, 1):
            member = _member(entry)
            if member.name not in stored:
                member = member._replace(name=spellings.get(member.name.lower(), member.name))
            fault = name_fault(member.name) or (member.machine and name_fault(member.machine))
            if fault or member.name.lower() in taken:
                cause = f"has no valid name: {fault}" if fault else "repeats an earlier name"
                self.problems.append(f"{path}: member {number} ({member.name[:70]!r}) {cause}; skipped")
            else:
                self.members[member.name] = member
                taken.add(member.name.lower())
        self.names = list(self.members)

    @property
    def entries(self) -> Any:
        found = self.document.get(self._key)
        return [] if found is None else found

    def find(self, name: str) -> Member | None:
        return self.members.get(name) or self.members.get(spelled(name, self.names) or "")

    def add(self, entry: Json) -> None:
        self.document[self._key] = [*self.entries, entry]
        member = _member(entry)
        self.members[member.name] = member
        self.names.append(member.name)

    def set_key(self, name: str, key: str, value: str | None) -> None:
        member = self.find(name)
        if member is None or member.entry.get(key) == (value or None):
            return
        entry = {each: its for each, its in member.entry.items() if each != key} | ({key: value} if value else {})
        self.document[self._key] = [entry if _member(each).entry == member.entry else each for each in self.entries]
        self.members[member.name] = member._replace(entry=entry)

    def remove(self, name: str) -> None:
        self.document[self._key] = [each for each in self.entries if _member(each).name.lower() != name.lower()]
        del self.members[name]
        self.names.remove(name)


def load(team: Team) -> Roster | None:
    """The roster, to be read only, or None while config.json is missing."""
    data = files.read_file(team.config)
    if data is None:
        return None
    if not isinstance(team.last_roster, Roster) or team.last_roster.data != data:
        team.last_roster = Roster(data, team.config, team.inbox_names())
    return team.last_roster


def missing(team: Team) -> MissingRoster:
    return MissingRoster(f"team config is missing: {team.config}")


@contextmanager
def editing(team: Team, *, start_from: bytes | None = None) -> Iterator[Roster]:
    """Change the roster under its lock. `start_from` stands in for a config.json that is missing."""
    with Lock(f"{team.config}.lock", wait=30):  # a crowd of joiners each needs two disk flushes
        found = files.read_file(team.config)
        data = start_from if found is None else found
        if data is None:
            raise missing(team)
        roster = Roster(data, team.config, team.inbox_names())
        before = to_document(roster.document)
        yield roster
        after = to_document(roster.document)
        if found is None or after != before:
            files.write_file(team.config, after)
            remember(team, after)


def last_known_path(team: Team) -> str:
    return team.file("config.last.json")


def remember(team: Team, data: bytes) -> None:
    """Keep a copy of a roster that parsed, for `doctor --fix` to bring back."""
    with suppress(OSError, BadFile):
        if files.read_file(last_known_path(team)) != data:
            files.write_file(last_known_path(team), data)


def removed_path(team: Team, name: str) -> str:
    """A mark that this member was removed on purpose, so that no repair or import puts it back."""
    return team.folder("removed").file(name.lower())


def _key(entry: Json, wanted: str) -> str:
    return wanted if wanted in entry else next((key for key in entry if key.strip().lower() == wanted), wanted)


def _member(entry: object) -> Member:
    fields: Json = entry if isinstance(entry, dict) else {"name": entry}
    name, machine = fields.get(_key(fields, "name")), fields.get("machine")
    return Member(name.strip() if isinstance(name, str) else "", str(machine or "").strip(), fields)
