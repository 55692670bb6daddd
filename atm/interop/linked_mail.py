"""What each send, read and claim does in a team that is linked to a Claude Code team."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from atm.caller import Caller
from atm.interop.exchange import Exchange, open_exchange
from atm.model.address import Address
from atm.model.records import Record
from atm.store.layout import Team


def forward(caller: Caller, to: Address, message: Record) -> bool:
    """Called once `message` is stored. True if it was also handed to a linked team that will show it."""
    exchange = _exchange(caller, to)
    handed = exchange is not None and message["message_id"] in exchange.run().get(to.name, ())
    if handed and message.get("notify_when_idle"):
        caller.warn(f"{to.name} has no atm hooks, so no idle notice will come; wait for its reply instead")
    return handed


def collect(caller: Caller, address: Address) -> list[str]:
    """Called before an inbox is read: bring in mail from a linked team. Returns more files to watch."""
    if exchange := _exchange(caller, address):
        exchange.run()
        return [exchange.theirs.inboxes, exchange.theirs.inbox_path(address.name)]
    return []


def refresh(caller: Caller, team: Team) -> bool:
    """Let a linked team and ours learn of each other's new members. True if the team is linked."""
    if exchange := _exchange(caller, team.address("")):
        exchange.run()
    return exchange is not None


@contextmanager
def claiming(caller: Caller, address: Address) -> Iterator[Callable[[], None]]:
    """Around a claim. What it yields is called under the claim lock, so that Claude cannot show the same mail."""
    exchange = _exchange(caller, address)

    def take_back() -> None:
        if exchange:
            with caller.best_effort("Claude Code may show this mail too"):
                exchange.withdraw(address.name)

    try:
        yield take_back
    finally:
        if exchange:
            exchange.run()


def _exchange(caller: Caller, address: Address) -> Exchange | None:
    team = caller.root.team(address.team)
    with caller.best_effort(f"the link of {team.name} to Claude Code is not working"):
        return open_exchange(caller, team)
    return None
