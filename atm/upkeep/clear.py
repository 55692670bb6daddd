"""Hiding settled mail. It stays on disk until `gc`."""

from __future__ import annotations

from atm.caller import Caller
from atm.model import records
from atm.model.address import Address
from atm.model.errors import Refused
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.model.times import Duration, parse_duration
from atm.store import clock
from atm.tasks import deadlines
from atm.teams import directory, identity
from atm.upkeep import clearable


class ClearResult(Result):
    action: str = "clear"
    address: Address
    removed_total: int
    acknowledged: int
    remaining_total: int
    dry_run: bool

    @property
    def read(self) -> int:
        return self.removed_total - self.acknowledged

    def _json(self) -> Json:
        return {
            "team": self.address.team,
            "agent": self.address.name,
            "removed_total": self.removed_total,
            "remaining_total": self.remaining_total,
            "removed_by_class": {"acknowledged": self.acknowledged, "read": self.read},
            **({"dry_run": True} if self.dry_run else {}),
        }


def clear(
    caller: Caller,
    target: str | None = None,
    *,
    older_than: Duration | None = None,
    idle_only: bool = False,
    dry_run: bool = False,
) -> ClearResult:
    """Hide the settled mail of `target`, or your own. Unread and pending mail and open work always stay."""
    with caller.audited("clear", dry_run=dry_run) as event:
        now = clock.now()
        sent_by = None if older_than is None else now - int(parse_duration(older_than, "--older-than") * 1000)
        address = identity.me(caller) if target is None else _target(caller, target)
        event.update(team=address.team, agent=address.name, dry_run=dry_run)
        if not dry_run:
            deadlines.sweep(caller, address.team, [address])
        inbox = caller.inbox(address)
        found = clearable.find(inbox, sent_by, idle_only)
        for batch in () if dry_run else found.batches:
            inbox.append(records.event("cleared", batch.split(), now))
        with caller.best_effort("cleared, but the index was not updated"):
            inbox.tally()  # now, so that the next reader need not
    return ClearResult(
        address=address,
        removed_total=found.total,
        acknowledged=found.acknowledged,
        remaining_total=found.others,
        dry_run=dry_run,
        warnings=caller.warnings,
    )


def _target(caller: Caller, target: str) -> Address:
    team = directory.team_named_in(caller, target) or identity.team_in_view(caller)
    address = directory.resolve(caller, target, team, outsiders=True)
    if address.machine:
        raise Refused(f"the inbox of {address} is on another machine", "Run `atm clear` there.")
    return address
