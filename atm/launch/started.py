"""How `atm up` hands a member to its window, and how everything that runs there is found again with no pid file.

A member's mark is the last word of its window's command, and is in the environment of its client and of all that
the client starts.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from atm.agents.sessions import agent_shell
from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import NotAllowed, Refused
from atm.model.ids import digest
from atm.process.family import Family, unless_unreadable
from atm.settings import sources
from atm.settings.commands import Command
from atm.store import files
from atm.store.lock import Lock

if TYPE_CHECKING:
    import psutil

MARK_VARIABLE = "ATM_WINDOW"
TOP = ""  # in place of a member's name, for the window that runs `atm top`
LAND = ".land"  # and for the one that runs `atm land`

# -P: the project is writable from an agent's sandbox, so nothing may be imported from it.
ATM = [sys.executable, "-P", "-m", "atm"]
_WINDOW = ["-P", "-m", "atm.cli.window"]


class Order(NamedTuple):
    """What one window is to run."""

    team: str
    name: str
    folder: str
    environ: dict[str, str]  # that of `atm up`: a tmux server has only what it was started with
    client: str = ""
    program: str = ""
    args: list[str] = []
    to_approve: Command | None = None  # the args, if the project's file chose them
    restart: bool = False
    fresh: bool = False
    unattended: bool = False


def mark(caller: Caller, member: Address) -> str:
    return digest(os.path.realpath(caller.root.path), member.key)


def leave_order(caller: Caller, order: Order) -> list[str]:
    """Returns the window's command. The file is outside the mail root, where no sandboxed agent can write."""
    marked = mark(caller, Address(order.name, order.team))
    path = os.path.join(_folder(caller), f"{marked}.json")
    files.write_file(path, json.dumps(order._asdict()).encode(), durable=False, mode=0o600)
    return [sys.executable, *_WINDOW, path, marked]


def take_order(path: str) -> Order | None:
    """It may hold keys from the environment, so it is read once and removed."""
    data = files.read_file(path)
    files.remove(path)
    order = Order(**json.loads(data)) if data else None
    return order._replace(to_approve=Command(*order.to_approve)) if order and order.to_approve else order


def withdraw_order(caller: Caller, member: Address) -> None:
    files.remove(os.path.join(_folder(caller), f"{mark(caller, member)}.json"))


def one_at_a_time(caller: Caller) -> Lock:
    """For all of a user's teams, since two first runs in one repository have no team yet."""
    return Lock(os.path.join(_folder(caller), "lock"), wait=180)


def check_allowed(caller: Caller, command: str) -> None:
    if sys.platform == "win32":
        raise Refused(f"`atm {command}` needs tmux", "Run atm and the clients under WSL.")
    by_agent = agent_shell.client_of(caller.environ) is not None
    if by_agent and not caller.settings.agents_may_launch:
        raise NotAllowed(
            f"an agent may not run `atm {command}`",
            "Ask your user to run it. They can allow it with agents_may_launch = true in their own atm settings.",
        )


def family_of(marks: Collection[str]) -> Family:
    """The processes of these members."""

    def mark_of(process: psutil.Process) -> str:
        return _mark_of_window(process) or process.environ().get(MARK_VARIABLE, "")

    return Family(marks, mark_of)


def without_terminal(marks: Collection[str]) -> set[str]:
    """Those that still have processes, though no tmux server has their window any more."""
    found, shown = family_of(marks).look(), set[str]()
    for process, marked in found.items():
        with unless_unreadable():
            if sys.platform != "win32" and is_window(process) and process.terminal():
                shown.add(marked)
    return set(found.values()) - shown


def is_window(process: psutil.Process) -> bool:
    return bool(_mark_of_window(process))


def _mark_of_window(process: psutil.Process) -> str:
    with unless_unreadable():
        words = process.cmdline()  # read once, since it turns empty as the process exits
        return words[-1] if words[1:-2] == _WINDOW else ""
    return ""


def _folder(caller: Caller) -> str:
    return os.path.join(sources.own_folder(caller.home), "starting")
