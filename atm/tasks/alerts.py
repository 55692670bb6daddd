"""Alerts that work has stopped or finished. Each has a derived id, so it is stored once for each occurrence."""

from __future__ import annotations

from collections.abc import Iterable

from atm.caller import Caller
from atm.mail import post
from atm.model import records
from atm.model.address import SYSTEM, Address
from atm.store import clock


def store(
    caller: Caller, kind: str, alert_id: str, text: str, to: Iterable[Address], **keys: object
) -> list[post.Stored]:
    """The caller announces the result, once it holds no lock."""
    stored = []
    for each in dict.fromkeys(to):
        if post.can_receive(caller, each):
            sender = Address(SYSTEM, each.team)
            alert = records.message(alert_id, sender, clock.now(), text, kind="notice", atmAlertKind=kind, **keys)
            stored.append(post.store_once(caller, each, alert))
    return stored
