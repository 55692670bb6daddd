"""How a team works, as `atm up` and `atm land` last said. Agents can write this file, so it holds no command."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress

from atm.model.address import Address
from atm.model.errors import BadFile
from atm.model.light_typing import Any, NamedTuple
from atm.store import files
from atm.store.layout import Team
from atm.store.lock import Lock, is_held


class Rules(NamedTuple):
    review: bool | list[str] = False  # for a task that does not say
    into: str = ""  # the branch that work lands on
    project: str = ""  # the top of its repository
    checked: bool = False  # the last run had a check
    landers: Sequence[str] = ()  # the members whose work lands

    def lands(self, member: Address, team: Team) -> bool:
        return member == team.address(member.name) and member.name in self.landers


def load(team: Team) -> Rules:
    path = team.file("rules.json")
    try:
        found = json.loads(files.read_file(path) or b"{}")
        rules = Rules(**{name: found[name] for name in Rules._fields if name in found})
        named = [] if isinstance(rules.review, bool) else rules.review
        if all(isinstance(each, str) for each in (rules.into, rules.project, *rules.landers, *named)):
            return rules
    except (ValueError, TypeError):
        pass
    raise BadFile(f"{path} is damaged", "Delete it, and run `atm up` or `atm land` again with your flags.")


def change(team: Team, *, add: Sequence[str] = (), drop: Sequence[str] = (), **values: Any) -> Rules:
    """`add` and `drop` name members whose work lands."""
    with Lock(team.file("rules.json.lock")):
        before = load(team)
        landers = [name for name in dict.fromkeys([*before.landers, *add]) if name not in drop]
        rules = before._replace(landers=landers, **values)
        if rules != before._replace(landers=[*before.landers]):
            files.write_file(team.file("rules.json"), json.dumps(rules._asdict()).encode())
    return rules


def landing_lock(team: Team) -> str:
    """`atm land` holds it for as long as it runs."""
    return team.file("land.lock")


def window_lock(team: Team) -> str:
    """The window that runs `atm land` holds it, also while it starts that again."""
    return team.file("land-window.lock")


def starting_lock(team: Team) -> str:
    """`atm up` holds it until that window is open."""
    return team.file("land-starting.lock")


def gave_up(team: Team) -> str:
    """`atm land --drain` writes this file when it leaves work that cannot land."""
    return team.folder("checks").file("gave-up")


def is_landing(team: Team) -> bool:
    return is_held(landing_lock(team))


class Checking(NamedTuple):
    """The check that `atm land` is running."""

    tasks: list[str]  # none if it is of the branch alone
    since: int
    log: str


def note_checking(team: Team, check: Checking | None) -> None:
    path = team.folder("checks").file("now.json")
    if check:
        files.write_file(path, json.dumps(check).encode(), durable=False)
    else:
        files.remove(path)


def checking(team: Team) -> Checking | None:
    with suppress(ValueError, TypeError):
        tasks, since, log = json.loads(files.read_file(team.folder("checks").file("now.json")) or b"")
        return Checking([*map(str, tasks)], int(since), str(log)) if is_landing(team) else None
    return None
