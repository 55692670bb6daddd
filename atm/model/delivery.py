"""What a sender can expect of mail that is stored."""

from __future__ import annotations

LIVE, HOOKED, STORED, QUEUED = "live", "hooked", "stored", "queued"


def sentence(delivery: str, name: str) -> str:
    """In words that an agent can act on."""
    return {
        LIVE: f"{name} is there and is getting it now.",
        HOOKED: f"{name} will see it at its next tool call or turn.",
        STORED: f"{name} will see it only when it runs `atm read`.",
        QUEUED: f"{name} will get it once the relay has carried it from the outbox.",
    }[delivery]
