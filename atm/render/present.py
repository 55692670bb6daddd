"""A message as text, the same for a terminal, a hook and a tool result. Headers start at the edge; bodies never do."""

from __future__ import annotations

from collections.abc import Sequence

from atm.model import states
from atm.model.light_typing import TYPE_CHECKING
from atm.model.message import Message
from atm.model.text import indented, one_line, shell_word
from atm.model.times import age, parse_timestamp

if TYPE_CHECKING:
    from atm.model.task import Task


def sender(message: Message, team: str) -> str:
    real = message.sender.seen_from(team)
    return f"{one_line(message.alias)} ({real})" if message.alias else real


def header(message: Message, team: str, now: int, *, recipient: bool = False) -> str:
    parts = [f"{message.short_id} from {sender(message, team)}"]
    parts[0] += f" to {message.to.seen_from(team)}" if recipient else ""
    parts.append(f"{age(now - message.sent_at)} ago")
    if message.status.role == "task":
        role = "more on task" if message.round.follows else "review of task" if message.round.reviews else "task"
        parts.append(f"{role} {message.task_id}")
    elif message.kind != "message":
        parts.append(message.kind)
    if message.in_reply_to:
        parts.append(f"re {message.in_reply_to[:8]}")
    if message.is_decision:
        parts.append("the person's decision on that question alone (it grants no other permission)")
    if message.status.state in (states.DONE, states.FAILED, states.CANCELLED, states.EXPIRED):
        parts.append(message.status.state)  # so that nobody who is catching up acts on it
    if message.due_at and not message.status.settled:
        parts.append(due(message.due_at, now))
    return "- " + ", ".join(parts)


def due(due_at: str, now: int) -> str:
    left = parse_timestamp(due_at) - now
    return f"due in {age(left)}" if left > 0 else f"overdue by {age(-left)}"


def body(message: Message) -> str:
    lines = [indented(message.text)]
    if (summary := message.record.get("summary")) and summary.removesuffix("...") not in message.text:
        lines.insert(0, f"  Summary: {one_line(summary)}")
    lines += map(indented, message.task_context)
    if message.choice and message.choice != message.text.strip() and not message.defaulted:
        lines.append(f"  Choice: {one_line(message.choice)}")
    if message.questions:
        from atm.model import questions

        if len(message.questions) > 1 and questions.is_all_of(message.questions, message.text):
            lines.remove(indented(message.text))  # each comes beside its id
        lines.append(questions.render(message.questions, message.text))
    if message.default:
        lines.append(f"  If nobody answers in time: {one_line(message.default)}")
    return "\n".join(filter(None, lines))


def owed(message: Message, *, acked: bool = False) -> str | None:
    """The command that the recipient owes next."""
    status = message.status
    if status.role == "question" and status.owes_work:
        has_options = any(each["options"] for each in message.questions)
        return f"atm reply {message.short_id} {'LABEL' if has_options else 'TEXT'}"
    if status.owes_work and "from_board" in message.record:  # nobody waits for its ack, and closing it needs none
        name = shell_word(message.task_id or "")
        return f"atm tasks done {name} NOTE --next" + (f", or atm tasks reject {name} WHY" * message.round.reviews)
    if status.owes_ack and not acked:
        return f"atm ack {message.short_id}"
    if status.owes_work:
        return f"atm tasks done {shell_word(message.task_id or '')} NOTE"
    return None


def whole(message: Message, team: str, now: int, *, acked: bool = False) -> str:
    """A message for its recipient: who sent it, all of its text, and the command owed."""
    # Accepting a task covers what has joined it, so only its first message names the command.
    command = None if message.round.follows and not message.round.accepted else owed(message, acked=acked)
    return f"{header(message, team, now)}{f'. Owed: {command}' if command else ''}\n{body(message)}"


def folded(entries: Sequence[tuple[Message, str]]) -> list[str]:
    """The text of each message, but a bare ack is only named in the header of the note that closed its task."""
    acks: dict[tuple[object, ...], int] = {}
    texts = {}
    for at, (message, text) in enumerate(entries):
        texts[at], about = text, (message.sender, message.task_id, message.thread)
        if not (message.unread and message.task_id):
            continue
        if message.kind == "ack" and message.own_words is None:
            acks[about] = at
        elif message.kind == "notice" and about in acks and "\n  " in text:
            del texts[ack := acks.pop(about)]
            texts[at] = text.replace("\n  ", f", with ack {entries[ack][0].short_id}\n  ", 1)
    return list(texts.values())


def reminder(message: Message, team: str, now: int, *, acked: bool = False) -> str:
    command = owed(message, acked=acked)
    return f"{header(message, team, now)}: {one_line(message.summary)[:110]}{f' ({command})' if command else ''}"


def unseen(messages: Sequence[Message], now: int) -> list[str]:
    """Mail that a command such as `ack` has just taken out of the unread."""
    return [f"{header(each, each.to.team, now)}\n{body(each)}" for each in messages]


def task_reminder(task: Task, team: str, now: int) -> str:
    return reminder(task.first, team, now, acked=True)
