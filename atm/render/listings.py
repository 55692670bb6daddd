"""Lists of mail, one entry for each item, for a front end to frame and to cut to its own room."""

from __future__ import annotations

from atm.model.address import NOBODY
from atm.model.light_typing import TYPE_CHECKING
from atm.model.message import Message
from atm.model.text import one_line
from atm.render import present

if TYPE_CHECKING:
    from atm.mail.read import ReadResult
    from atm.mail.search import SearchResult


def still_open(found: ReadResult, now: int) -> list[str]:
    """A reminder of each accepted task or question that this read does not show anyway."""
    shown = {message.task_id or message.message_id for message in found.messages}
    others = [task for task in found.accepted if (task.task_id or task.first.message_id) not in shown]
    return [present.task_reminder(task, found.address.team, now) for task in others]


def matches(found: SearchResult, now: int) -> list[str]:
    return [f"{present.header(each, found.team, now, recipient=True)}\n  {found.snippet(each)}" for each in found]


def no_matches(found: SearchResult) -> str:
    return f"No mail in {found.team} matches."


def recipient_state(copy: Message, team: str, more: str = "") -> str:
    """Who has this copy, and how far it has got."""
    why = f": {one_line(reason)}" if (reason := copy.ending.get("reason")) else ""
    holder = "the board" if copy.to.name == NOBODY else copy.to.seen_from(team)
    return f"{holder} ({copy.task_state or copy.state}{more}{why})"
