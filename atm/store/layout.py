"""Where things are. Every path in the mail root is built here, and checked on the way down."""

from __future__ import annotations

import os
from collections.abc import Mapping

from atm.model.address import Address, check_name, name_fault, parse_address
from atm.model.errors import BadAddress, BadSettings
from atm.store import files


def find_home(environ: Mapping[str, str]) -> str:
    for variable in ("ATM_HOME", "HOME", "USERPROFILE"):
        if value := environ.get(variable, "").strip():
            return os.path.abspath(value)
    raise BadSettings("no home folder is set", "Set ATM_HOME or HOME.", code="ATM_CONFIG_HOME_UNAVAILABLE")


class Folder:
    """A folder in the mail root, which need not exist yet."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._checked: dict[str, Folder] = {}

    def folder(self, name: str) -> Folder:
        if name not in self._checked:
            path = self.file(name)
            files.is_folder(path)
            self._checked[name] = Folder(path)
        return self._checked[name]

    def file(self, name: str) -> str:
        return f"{self.path}{os.sep}{name}"

    def names(self) -> list[str]:
        """What is in it, less hidden and half-written files."""
        return sorted(name for name in files.names_in(self.path) if not name.startswith("."))


class Team(Folder):
    """A team's folder. For a team on another machine, it holds our copies of what we sent there."""

    def __init__(self, path: str, name: str, machine: str = "") -> None:
        super().__init__(path)
        self.name = name
        self.machine = machine
        self.exists = files.is_folder(path)
        self.config = self.file("config.json")
        self.board = self.file("board.jsonl")
        self.board_active = self.file("board.active")  # while this is missing, the board has nothing to do
        self.last_roster: object = None  # spares one call parsing the same roster for every name

    @property
    def has_board(self) -> bool:
        return os.path.lexists(self.board)

    @property
    def has_rules(self) -> bool:
        """Whether its work may land or be reviewed by default."""
        return os.path.lexists(self.file("rules.json"))

    def inbox_path(self, name: str) -> str:
        return self.folder("inboxes").file(f"{check_name(name)}.jsonl")

    def inbox_names(self) -> list[str]:
        stems = [name[:-6] for name in self.folder("inboxes").names() if name.endswith(".jsonl")]
        return [stem for stem in stems if not name_fault(stem)]

    def address(self, name: str) -> Address:
        return Address(name, self.name, self.machine)


class Root(Folder):
    """The mail root. It alone may be a link."""

    def __init__(self, home: str) -> None:
        super().__init__(os.path.join(home, ".atm"))
        self._teams: dict[tuple[str, str], Team] = {}

    def team(self, name: str, machine: str = "") -> Team:
        team = self._teams.get((name, machine))
        if team is None or not team.exists:
            parent = self.outbox.folder(check_name(machine)) if machine else self.folder("teams")
            team = self._teams[name, machine] = Team(parent.file(check_name(name)), name, machine)
        return team

    def stand_in(self, team: Team) -> None:
        """Let a folder outside the root answer to its team's name."""
        self._teams[team.name, ""] = team

    def team_names(self) -> list[str]:
        teams = self.folder("teams")
        return [name for name in teams.names() if not name_fault(name) and os.path.isdir(teams.file(name))]

    @property
    def outbox(self) -> Folder:
        return self.folder("relay").folder("outbox")


def file_name(address: Address) -> str:
    """An address as part of a file's name. Windows allows no colon."""
    return str(address).replace(":", "+")


def address_in(name: str) -> Address | None:
    try:
        address = parse_address(name.replace("+", ":"))
    except BadAddress:
        return None
    return address if address.team else None
