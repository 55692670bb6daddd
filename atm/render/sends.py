"""What a sender is told once its mail is stored. Every send loads this, so it imports little."""

from __future__ import annotations

from atm.model.address import HUMAN
from atm.model.delivery import QUEUED, STORED, WAITING
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import one_line, plural
from atm.store import clock

if TYPE_CHECKING:
    from atm.mail.send import SendResult

_MOST_NAMES = 10
# Nothing is said of mail that a running agent gets by itself.
_EXPECT = {
    STORED: "will see it only when it runs `atm read`",
    QUEUED: "will get it once the relay has carried it from the outbox",
    WAITING: "will get it once its prerequisites are done and its paths are free",
}


def verb(sent: SendResult) -> str:
    return "Already sent" if sent.duplicate else "Sent"


def deliveries(sent: SendResult) -> list[str]:
    """When each recipient will see it, and for a reply any mail that it answered unread."""
    alike: dict[str, list[str]] = {}
    for copy in sent.results:
        if not copy.error:
            alike.setdefault(copy.delivery or STORED, []).append(copy.to.name)
    lines = [f"{_who(names)} {_EXPECT[delivery]}." for delivery, names in alike.items() if delivery in _EXPECT]
    if alike == {STORED: [HUMAN]}:
        lines = [f"{HUMAN} will see it in `atm top` or `atm read`, and may be away."]
    if sent.joined:
        lines.append(sent.joined)
    if sent.messages:
        from atm.render import frame, present

        lines += map(frame.inert, present.unseen(sent.messages, clock.now()))
    return lines


def failures(sent: SendResult) -> list[str]:
    return [f"Not sent to {copy.to}: {one_line(str(copy.error))}" for copy in sent.failed]


def _who(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    return f"Each of {', '.join(names) if len(names) <= _MOST_NAMES else plural(len(names), 'member')}"
