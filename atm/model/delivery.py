"""What a sender can expect of mail that is stored."""

from __future__ import annotations

LIVE, HOOKED, STORED, QUEUED = "live", "hooked", "stored", "queued"
WAITING = "waiting"  # on the board, for its prerequisites
