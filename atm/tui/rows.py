"""Members, tasks and messages as rows of a table."""

from __future__ import annotations

import time
from typing import NamedTuple

from rich.text import Text

from atm.mail.status import MemberStatus
from atm.model.address import HUMAN, Address
from atm.model.message import Message
from atm.model.task import Task
from atm.model.text import one_line
from atm.model.times import age
from atm.render import board, present

MEMBER_COLUMNS = ("NAME", "PRESENCE", "UNREAD", "TO ACK", "OWES", "OLDEST", "ROLE")
TASK_COLUMNS = ("ID", "OWED BY", "STATE", "AGE", "SUMMARY")
MAIL_COLUMNS = ("TIME", "FROM", "TO", "STATE", "SUMMARY")

_PRESENCE = {
    "busy": "yellow",
    "idle": "green",
    "listening": "green",
    "blocked": "red",
    "held": "magenta",
    "offline": "dim",
}
_OVERDUE = "bold #ff6b6b"
_NAME_CELLS = 20
_ROLE_CELLS = 40
_SUMMARY_CELLS = 200
_DAY = 86_400_000


class Row(NamedTuple):
    key: str  # keeps the cursor on the same thing as rows come and go
    cells: list[Text]
    subject: Message | MemberStatus
    task: Task | None = None


def plain(text: str, style: str = "", most: int = _NAME_CELLS) -> Text:
    cell = Text(one_line(text[: 4 * most]).encode("utf-8", "backslashreplace").decode(), style, no_wrap=True, end="")
    cell.truncate(most, overflow="ellipsis")
    return cell


def member(status: MemberStatus, now: int) -> Row:
    name = status.name + (status.machine and f":{status.machine}")
    counts = ("?" if count is None else str(count or "-") for count in (status.unread, status.pending_ack, status.owed))
    cells = [
        plain(name, "" if status.on_roster else "italic dim"),
        plain("-", "dim") if status.is_the_person else plain(status.presence, _PRESENCE.get(status.presence, "")),
        *(plain(count, "dim" if count == "-" else "bold") for count in counts),
        plain("-", "dim") if status.oldest is None else plain(age(now - status.oldest)),
        plain(status.role or "", "dim", _ROLE_CELLS),
    ]
    return Row(status.name, cells, status)


def task(owed: Task, team: str, now: int, presence: str | None) -> Row:
    """`presence` is its owner's."""
    first, state, style = owed.first, board.state(owed, now), "dim" if owed.waiting_on else ""
    if owed.due_at and owed.overdue(now):
        state, style = present.due(owed.due_at, now).replace("overdue", "OVERDUE"), _OVERDUE
    owner = plain(board.owner(owed, team), style)
    if presence and first.to.name != HUMAN:
        owner.append(f" ({presence})", "red" if presence == "offline" else _PRESENCE.get(presence, ""))
    cells = [plain(owed.name, style), owner, plain(state, style, 32), plain(age(now - first.sent_at), style)]
    return Row(f"{first.to} {first.message_id}", [*cells, plain(first.summary, style, _SUMMARY_CELLS)], first, owed)


def mail(copies: list[Message], team: str, me: Address, now: int, summary: str | None = None) -> Row:
    """One row for a message, however many received it. It stands for my own copy if there is one."""
    message = next((each for each in copies if each.to == me), copies[0])
    to = message.to.seen_from(team) + (f" +{len(copies) - 1}" if len(copies) > 1 else "")
    unread = sum(each.unread for each in copies)
    state = f"{unread} unread" if unread and len(copies) > 1 else message.state.replace("acknowledged", "acked")
    when = time.strftime(
        "%H:%M:%S" if now - message.sent_at < _DAY else "%b %d", time.localtime(message.sent_at / 1000)
    )
    label = message.task_id if message.status.role == "task" else "" if message.kind == "message" else message.kind
    words = plain(summary or message.summary, "", _SUMMARY_CELLS)
    cells = [
        plain(when, "dim"),
        plain(message.sender.seen_from(team)),
        plain(to, "bold" if message.to == me else ""),
        plain(state, "bold" if unread else "dim"),
        Text.assemble(plain(label, "cyan"), " ", words, no_wrap=True, end="") if label else words,
    ]
    return Row(message.message_id, cells, message)
