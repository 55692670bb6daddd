"""The messages of a read, for the command and the MCP tool alike."""

from __future__ import annotations

from collections.abc import Iterable

from atm.mail import unconfirmed
from atm.mail.read import Budget, ReadResult
from atm.model.message import Message
from atm.model.times import age
from atm.render import listings, present
from atm.render.page import Page, size
from atm.store import clock

_MOST_REMINDERS = 5


def budget(page: Page) -> Budget:
    def cost(message: Message, reminder: bool) -> int:
        now = clock.now()
        return size(present.reminder(message, message.to.team, now) if reminder else page.entry(message, now)) + 1

    return Budget(page.room, cost, page.is_cut)


def entries(found: ReadResult, messages: Iterable[Message], page: Page) -> list[str]:
    return present.folded([(each, _entry(found, each, page)) for each in messages])


def _entry(found: ReadResult, message: Message, page: Page) -> str:
    now, acked = clock.now(), message.message_id in found.acked
    if found.is_reminder(message):
        return present.reminder(message, message.to.team, now, acked=acked)
    text = page.entry(message, now, acked=acked)
    return f"{unconfirmed.REPEAT}\n{text}" if found.may_be_repeat(message) else text


def still_open(found: ReadResult) -> list[str]:
    if not (reminders := listings.still_open(found, clock.now())):
        return []
    more = ["More: atm tasks --mine"] if len(reminders) > _MOST_REMINDERS else []
    return [f"Still open ({len(reminders)}):", *reminders[:_MOST_REMINDERS], *more]


def read_last(message: Message) -> str:
    sender = present.sender(message, message.to.team)
    return f"Read last: {message.short_id} from {sender}, sent {age(clock.now() - message.sent_at)} ago."
