"""Tasks as text."""

from __future__ import annotations

from atm.model.address import parse_address
from atm.model.task import Task, entry_of
from atm.model.text import indented
from atm.model.times import age, parse_timestamp
from atm.render import present
from atm.render.page import Page
from atm.store import clock
from atm.tasks.changing import TaskResult


def changed(result: TaskResult, page: Page) -> str:
    """What became of a task, after any of its mail that was still unread."""
    lines = [*page.unseen(result.messages, clock.now()), result.sentence]
    if result.took_next:
        from atm.render import board

        lines += board.taken(result.next, page, clock.now()) if result.next else [board.NO_NEXT]
    return "\n".join(lines)


def history(task: Task | None, team: str) -> list[str]:
    """Each round of a task: who wrote it, who reviewed it, and what was objected to."""
    entry, lines = task and entry_of(task), []
    for each in entry.events if entry else ():
        who = f" ({parse_address(each.who).seen_from(team)})" if each.who else ""
        lines.append(f"{age(clock.now() - parse_timestamp(each.at))} ago: {each.cause}{who}")
        lines += [indented(each.why)] if each.why else []
    return lines


def earlier_rounds(task: Task | None, team: str) -> list[str]:
    entries = []
    for each in task.earlier if task else ():
        header = present.header(each.first, team, clock.now(), recipient=True)
        note = f"\n{indented(f'Note: {each.note}')}" if each.note else ""
        entries.append(f"{header} (an earlier round)\n{indented(each.text)}{note}")
    return entries
