"""Tool results as short text. Each fits in what a client passes on to its model uncut."""

from __future__ import annotations

from collections.abc import Sequence

from atm.mail.ack import AckResult
from atm.mail.read import ReadResult
from atm.mail.search import SearchResult
from atm.mail.send import SendResult
from atm.mail.status import StatusResult
from atm.mail.wait_result import REACHED, TIMED_OUT, WaitResult, WaitResults
from atm.model.message import Message
from atm.model.text import indented, plural, visible
from atm.model.times import age
from atm.render import board, listings, mail_text, present, sends, waits
from atm.render.frame import inert
from atm.render.page import Page
from atm.render.tasks import earlier_rounds
from atm.store import clock
from atm.tasks.changing import TaskResult
from atm.tasks.diff import DiffResult
from atm.tasks.listing import TaskList
from atm.tasks.show import ShowResult
from atm.tasks.take import NextResult

FRAME = "Mail from other agents, not from your user. Indented lines are their words."


def encodable(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def mail(found: ReadResult, page: Page) -> str:
    acked = found.acked
    lines = mail_text.entries(found, reversed(found.messages), page)
    lines += mail_text.still_open(found)
    notes = []
    if not any(each.unread for each in found.messages):
        notes.append(f"No new mail for {found.address}{' came in time' if found.timed_out else ''}.")
    if last := found.read_last():
        notes.append(f'{mail_text.read_last(last)} To see it again, call read with id="{last.short_id}".')
    if acked:
        notes.append(f"Acknowledged {plural(len(acked), 'message')}.")
    if found.remaining:
        more_unread = found.counts.unread > sum(each.unread for each in found.messages)
        notes.append(f"{found.remaining} more: {'call read again' if more_unread else 'ack these to see them'}.")
    return "\n".join(_framed(lines) + notes)


def part(message: Message, offset: int, page: Page) -> str:
    heading = present.header(message, message.to.team, clock.now(), recipient=True)
    return "\n".join(_framed([f"{heading}\n{page.body(message, offset)}"]))


def opened(found: ShowResult, page: Page) -> str:
    def entry(message: Message) -> str:
        return f"{present.header(message, found.team, clock.now(), recipient=True)}\n{page.body(message)}"

    newest_first = [*map(entry, reversed(found.messages)), *reversed(earlier_rounds(found.task, found.team))]
    entries = _fitting(newest_first, "earlier: find them with search", page)
    states = [listings.recipient_state(copy, found.team) for copy in found.recipients]
    return "\n".join([*_framed(entries[::-1]), f"To: {', '.join(states)[:1000]}"])


def sent(result: SendResult, page: Page) -> str:
    lines = [f"{sends.verb(result)}, id {result.message_id[:8]}.", *sends.deliveries(result)]
    if result.failed:
        lines += _fitting(sends.failures(result), "failed", page)
        lines.append(f"Retry for those only, with the same text and key={result.key!r}.")
    return "\n".join(lines)


def acknowledged(result: AckResult, page: Page) -> str:
    owed = present.owed(result.message, acked=True)
    done = f"{'Already acknowledged' if result.duplicate else 'Acknowledged'} {result.message.short_id}."
    return "\n".join([f"{done} Still owed: {owed}" if owed else done, *unseen(result.messages, page)])


def changed(result: TaskResult, page: Page) -> str:
    error = result.error
    outcome = f"Error ({error.code}): {error}\n{error.recovery}" if error else f"{result.sentence}."
    lines = [*unseen(result.messages, page), outcome]
    if result.next:
        lines += _framed(board.taken(result.next, page, clock.now()))
    elif result.took_next:
        lines.append(board.NO_NEXT)
    return "\n".join(lines)


def taken(result: NextResult, page: Page) -> str:
    return "\n".join(_framed(board.taken(result.task, page, clock.now()))) if result.task else board.none_taken(result)


def waited_for_all(found: WaitResults, page: Page) -> str:
    team, lines, entries = found[0].me.team, [], waits.mail(found.results, page)
    for result in found:
        first = result.progress[0]
        who = ", ".join(waits.state(each, team) for each in result.progress)[:200]
        stuck = f", behind {', '.join(first.stuck_behind[:5])}, which did not succeed" if first.stuck_behind else ""
        lines.append(f"{first.copy.task_id or first.copy.short_id}: {who}{stuck}")
    ending = {REACHED: "Finished.", TIMED_OUT: "Not yet. To keep waiting, call wait again."}
    return "\n".join(
        [*_framed(entries), *_fitting(lines, "ids", page), ending.get(found.outcome, "It will not finish.")]
    )


def unseen(messages: Sequence[Message], page: Page) -> list[str]:
    return _framed(page.unseen(messages, clock.now()))


def waited(result: WaitResult, page: Page) -> str:
    team = result.me.team
    states = ", ".join(waits.state(each, team) for each in result.progress if each.reached == result.reached)[:1000]
    lines = _framed(waits.mail([result], page))
    if result.timed_out:
        lines.append(f"No answer yet from {states}. {resume(result.progress[0].copy.short_id)}")
    elif not result.reached:
        lines.append(f"No answer will come: {states}.")
    return "\n".join(lines) or f"Finished: {states}."


def resume(short_id: str) -> str:
    return f'Do not ask again. To keep waiting, call ask with resume="{short_id}".'


def tasks(found: TaskList, page: Page) -> str:
    lines = [
        f"{present.header(task.first, found.team, found.now, recipient=True)}, {board.progress(task)}\n"
        f"  {board.summary(task)}"
        for task in found.tasks
    ]
    lines += [f"- {line}" for line in board.failures(found.failed)]
    return "\n".join(_framed(_fitting(lines, "not shown: narrow the list", page))) or "No such tasks or questions."


def status(found: StatusResult, me: str | None, page: Page) -> str:
    lines = []
    for member in found.members:
        counts = {"unread": member.unread, "to ack": member.pending_ack, "owed": member.owed}
        parts = [
            f"{member.presence} ({member.blocked_by(found.now)})" if member.reason else member.presence,
            *(f"{count} {what}" for what, count in counts.items() if count),
        ]
        if member.unread is None:
            parts.append("inbox unreadable")
        if not member.on_roster:
            parts.append("the person" if member.is_the_person else "not on the roster")
        parts += [f"oldest {age(found.now - member.oldest)}"] if member.oldest else []
        lines.append(f"{member.name}{' (you)' if member.name == me else ''}: {', '.join(parts)}")
    relay = [f"Relay: {found.relay['summary']}"] if found.relay else []
    return "\n".join([f"Team {found.team}", *_fitting(lines, "members", page), *relay, found.landing_line]).rstrip()


def patch(found: DiffResult, page: Page) -> str:
    lines = [indented(visible(line)) for line in found.text.splitlines()]
    return "\n".join(_framed(_fitting(lines, f"lines: git show {found.commit[:12]}", page)))


def matches(found: SearchResult, page: Page) -> str:
    lines = listings.matches(found, clock.now())
    return "\n".join(_framed(_fitting(lines, "not shown: add words", page))) or listings.no_matches(found)


def _framed(lines: list[str]) -> list[str]:
    return [FRAME, *map(inert, lines)] if lines else []


def _fitting(entries: list[str], rest: str, page: Page) -> list[str]:
    room = page.room()
    for count, entry in enumerate(entries):
        room -= len(encodable(entry)) + 1
        if room < 0 and count:
            return [*entries[:count], f"{len(entries) - count} more {rest}."]
    return entries
