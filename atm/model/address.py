"""Names and addresses. `check_name` is the one gate between user text and a path."""

from __future__ import annotations

from atm.model import limits
from atm.model.errors import BadAddress
from atm.model.light_typing import NamedTuple

LEAD = "team-lead"
HUMAN = "human"  # the person who runs the team
NOBODY = "(board)"  # the recipient of a task while it is on the board; no member can have this name
SYSTEM = "atm"  # the sender of alerts

_NAME_CHARS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.")


class Address(NamedTuple):
    """`team` is empty until resolved; `machine` is empty for this machine."""

    name: str
    team: str = ""
    machine: str = ""

    def __str__(self) -> str:
        return self.name + (self.team and f"@{self.team}") + (self.machine and f":{self.machine}")

    @property
    def key(self) -> str:
        """Equal for addresses that differ only in letter case."""
        return str(self).lower()

    def seen_from(self, team: str) -> str:
        """The shortest spelling that is unambiguous inside `team`."""
        return self.name if self.team == team and not self.machine else str(self)


def name_fault(name: str) -> str | None:
    if not name:
        return "it is empty"
    if len(name) > limits.NAME_CHARS:
        return f"it is longer than {limits.NAME_CHARS} characters"
    if not _NAME_CHARS.issuperset(name):
        return f"it contains {next(char for char in name if char not in _NAME_CHARS)!r}"
    if name.startswith(".") or ".." in name:
        return "it starts with a dot or contains two in a row"
    return None


def check_name(name: str, what: str = "name") -> str:
    name = name.strip()
    if fault := name_fault(name):
        raise BadAddress(f"address parse failed: {name[:80]!r} is not a valid {what}: {fault}")
    return name


def parse_address(text: str) -> Address:
    name, at, rest = text.partition("@")
    team, colon, machine = rest.partition(":")
    return Address(
        check_name(name, "member name"),
        check_name(team, "team name") if at else "",
        check_name(machine, "machine name") if colon else "",
    )


def typed_address(text: str) -> Address:
    """`@bob`, as in a chat, is bob."""
    return parse_address(text.strip().removeprefix("@"))


def spelled(name: str, known: list[str]) -> str | None:
    """`name` as `known` spells it, in whatever letter case it was typed."""
    if name in known:
        return name
    lowered = name.lower()
    return next((each for each in known if each.lower() == lowered), None)
