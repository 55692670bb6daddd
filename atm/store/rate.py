"""When each sender last sent, for max_per_minute."""

from __future__ import annotations

from atm.model.errors import OverLimit
from atm.store import files
from atm.store.layout import Team
from atm.store.lock import Lock

_MINUTE = 60_000


def spend(team: Team, sender: str, now: int, per_minute: int, *, dry_run: bool = False) -> None:
    """Count one send, or refuse it."""
    path = team.folder("rate").file(f"{sender}.times")
    if dry_run:
        _recent(path, sender, now, per_minute)
        return
    with Lock(f"{path}.lock"):
        moments = [*_recent(path, sender, now, per_minute), now]
        files.write_file(path, " ".join(map(str, moments)).encode(), durable=False)


def _recent(path: str, sender: str, now: int, per_minute: int) -> list[int]:
    moments = [int(word) for word in (files.read_file(path) or b"").split() if word[:20].isdigit()]
    recent = [moment for moment in moments if abs(now - moment) < _MINUTE]  # the clock may have gone back
    if len(recent) >= per_minute:
        wait = (min(recent) + _MINUTE - now) // 1000 + 1
        raise OverLimit(
            f"{sender} has reached max_per_minute ({per_minute})",
            f"Wait {wait} s, or put several points in one message.",
            code="ATM_RATE_LIMITED",
        )
    return recent
