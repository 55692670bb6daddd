"""Whether stored mail will reach its recipient, and making it so."""

from __future__ import annotations

from atm.mail.caller import Caller
from atm.model.address import Address
from atm.model.records import Record
from atm.store import presence

LIVE, HOOKED, STORED, QUEUED = "live", "hooked", "stored", "queued"


def wake(caller: Caller, to: Address, message: Record) -> str:
    """Called once `message` is stored. Returns the delivery: never more than is known."""
    waiting = presence.look(caller.root.team(to.team), to.name).waiting_for
    return LIVE if presence.ANY_MAIL in waiting or message.get("in_reply_to") in waiting else STORED


def anyone_there(caller: Caller, to: Address) -> bool:
    """For --require-live."""
    return presence.ANY_MAIL in presence.look(caller.root.team(to.team), to.name).waiting_for


def sentence(delivery: str, name: str) -> str:
    """What a sender can expect, in words that an agent can act on."""
    return {
        LIVE: f"{name} is there and is getting it now.",
        HOOKED: f"{name} will see it at its next tool call or turn.",
        STORED: f"{name} will see it only when it runs `atm read`.",
        QUEUED: f"It is in the outbox, and the relay will carry it to {name}.",
    }[delivery]
