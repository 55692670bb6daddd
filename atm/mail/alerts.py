"""Alerts that work has stopped or finished. Each has a derived id, so it is stored once for each occurrence."""

from __future__ import annotations

from collections.abc import Iterable

from atm.caller import Caller
from atm.mail import post
from atm.model import records
from atm.model.address import HUMAN, SYSTEM, Address
from atm.store import clock


def store(
    caller: Caller, kind: str, alert_id: str, text: str, to: Iterable[Address], **keys: object
) -> list[post.Stored]:
    """The caller announces the result, once it holds no lock."""
    stored = []
    for each in dict.fromkeys(to):
        if (each.name == HUMAN or post.can_receive(caller, each)) and not _has(caller, each, alert_id):
            sender = Address(SYSTEM, each.team)
            alert = records.message(alert_id, sender, clock.now(), text, kind="notice", atmAlertKind=kind, **keys)
            stored.append(post.store_once(caller, each, alert))
    return stored


def _has(caller: Caller, to: Address, alert_id: str) -> bool:
    """Asked first, since a cause that lasts is found again at every look, and each store is a disk flush."""
    inbox = caller.inbox(to)
    return inbox.exists and inbox.holds({"message_id": alert_id})
