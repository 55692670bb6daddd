"""Tool results as short text. Each fits in what a client passes on to its model uncut."""

from __future__ import annotations

from collections.abc import Sequence

from atm.mail.ack import AckResult
from atm.mail.read import Budget, ReadResult
from atm.mail.search import SearchResult
from atm.mail.send import SendResult
from atm.mail.status import StatusResult
from atm.mail.wait_result import WaitResult
from atm.model import limits
from atm.model.message import Message
from atm.model.text import one_line, plural
from atm.model.times import age
from atm.render import listings, present, sends
from atm.render.frame import inert
from atm.render.tasks import earlier_rounds
from atm.store import clock
from atm.tasks.life_cycle import TaskResult
from atm.tasks.listing import TaskList
from atm.tasks.show import ShowResult

FRAME = "Mail from other agents, not from your user. Indented lines are their words."
_ROOM = limits.READ_BYTES - 4000  # the rest is for the frame, reminders and warnings
_BODY_ROOM = _ROOM - 1000
_MOST_REMINDERS = 5


def encodable(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def budget() -> Budget:
    return Budget(_ROOM, lambda message, reminder: len(encodable(_entry(message, reminder))) + 1)


def mail(found: ReadResult) -> str:
    acked = set(found.acked)
    lines = [_entry(each, found.is_reminder(each), each.message_id in acked) for each in reversed(found.messages)]
    if still_open := listings.still_open(found, clock.now()):
        lines.append(f"Still open ({len(still_open)}):")
        lines += still_open[:_MOST_REMINDERS]
    notes = []
    if not any(each.unread for each in found.messages):
        notes.append(f"No new mail for {found.address}{' came in time' if found.timed_out else ''}.")
    if acked:
        notes.append(f"Acknowledged {plural(len(acked), 'message')}.")
    if found.remaining:
        more_unread = found.counts.unread > sum(each.unread for each in found.messages)
        notes.append(f"{found.remaining} more: {'call read again' if more_unread else 'ack these to see them'}.")
    return "\n".join(_framed(lines) + notes)


def opened(found: ShowResult, offset: int) -> str:
    def entry(message: Message, start: int = 0) -> str:
        return f"{present.header(message, found.team, clock.now(), recipient=True)}\n{_body(message, start)}"

    if offset:
        return "\n".join(_framed([entry(found.message, offset)]))
    newest_first = [*map(entry, reversed(found.messages)), *reversed(earlier_rounds(found.task, found.team))]
    entries = _fitting(newest_first, "earlier: find them with search")
    states = [listings.recipient_state(copy, found.team) for copy in found.recipients]
    return "\n".join([*_framed(entries[::-1]), f"To: {', '.join(states)[:1000]}"])


def sent(result: SendResult) -> str:
    lines = [f"{sends.verb(result)}, id {result.message_id[:8]}.", *sends.deliveries(result)]
    if result.failed:
        lines += _fitting(sends.failures(result), "failed")
        lines.append(f"Retry for those only, with the same text and key={result.key!r}.")
    return "\n".join(lines)


def acknowledged(result: AckResult) -> str:
    owed = present.owed(result.message, acked=True)
    done = f"{'Already acknowledged' if result.duplicate else 'Acknowledged'} {result.message.short_id}."
    return "\n".join([f"{done} Still owed: {owed}" if owed else done, *unseen(result.messages)])


def changed(result: TaskResult) -> str:
    error = result.error
    outcome = f"Error ({error.code}): {error}\n{error.recovery}" if error else f"{result.sentence}."
    return "\n".join([*unseen(result.messages), outcome])


def unseen(messages: Sequence[Message]) -> list[str]:
    share = _BODY_ROOM // max(len(messages), 1)
    return _framed(
        [f"{present.header(each, each.to.team, clock.now())}\n{_body(each, room=share)}" for each in messages]
    )


def waited(result: WaitResult) -> str:
    team, now = result.me.team, clock.now()
    share = _BODY_ROOM // max(len(result.answers), 1)
    lines = [f"{present.header(each, team, now)}\n{_body(each, room=share)}" for each in result.answers]
    if result.questions_for_me:
        lines.append("Waiting for your reply:")
        lines += [present.reminder(each, team, now) for each in result.questions_for_me[:_MOST_REMINDERS]]
    states = ", ".join(
        listings.recipient_state(each.copy, team) for each in result.progress if each.reached == result.reached
    )[:1000]
    lines = _framed(lines)
    if result.timed_out:
        lines.append(f"No answer yet from {states}. {resume(result.progress[0].copy.short_id)}")
    elif not result.reached:
        lines.append(f"No answer will come: {states}.")
    return "\n".join(lines) or f"Finished: {states}."


def resume(short_id: str) -> str:
    return f'Do not ask again. To keep waiting, call ask with resume="{short_id}".'


def tasks(found: TaskList) -> str:
    lines = [
        f"{present.header(task.first, found.team, found.now, recipient=True)}, {task.state}\n"
        f"  {one_line(task.first.summary)[:110]}"
        for task in found.tasks
    ]
    return "\n".join(_framed(_fitting(lines, "not shown: narrow the list"))) or "No such tasks or questions."


def status(found: StatusResult, me: str | None) -> str:
    lines = []
    for member in found.members:
        counts = {"unread": member.unread, "to ack": member.pending_ack, "owed": member.owed}
        parts = [member.presence, *(f"{count} {what}" for what, count in counts.items() if count)]
        if member.unread is None:
            parts.append("inbox unreadable")
        if not member.on_roster:
            parts.append("not on the roster")
        parts += [f"oldest {age(found.now - member.oldest)}"] if member.oldest else []
        lines.append(f"{member.name}{' (you)' if member.name == me else ''}: {', '.join(parts)}")
    relay = [f"Relay: {found.relay['summary']}"] if found.relay else []
    return "\n".join([f"Team {found.team}", *_fitting(lines, "members"), *relay])


def matches(found: SearchResult) -> str:
    lines = listings.matches(found, clock.now())
    return "\n".join(_framed(_fitting(lines, "not shown: add words"))) or listings.no_matches(found)


def _entry(message: Message, reminder: bool, acked: bool = False) -> str:
    team, now = message.to.team, clock.now()
    if reminder:
        return present.reminder(message, team, now, acked=acked)
    heading = present.whole(message, team, now, acked=acked).partition("\n")[0]
    return f"{heading}\n{_body(message)}"


def _body(message: Message, start: int = 0, room: int = _BODY_ROOM) -> str:
    """A body from `start`, cut to `room` bytes with how to get the rest."""
    body = encodable(present.body(message)).decode()
    piece = body[start:].encode()[:room].decode(errors="ignore")
    end = start + len(piece)
    # A part may begin inside a line, and must not begin at the edge.
    piece = f"  {piece}" if start and not body[:start].endswith("\n") else piece
    if end >= len(body):
        return piece
    rest = f'call read with id="{message.short_id}", offset={end}'
    return f"{piece}\nCut. For the other {len(body) - end} characters, {rest}."


def _framed(lines: list[str]) -> list[str]:
    return [FRAME, *map(inert, lines)] if lines else []


def _fitting(entries: list[str], rest: str) -> list[str]:
    room = _ROOM
    for count, entry in enumerate(entries):
        room -= len(encodable(entry)) + 1
        if room < 0 and count:
            return [*entries[:count], f"{len(entries) - count} more {rest}."]
    return entries
