"""Tasks as text."""

from __future__ import annotations

from atm.model.text import indented
from atm.render import present
from atm.render.page import Page
from atm.store import clock
from atm.tasks.life_cycle import TaskResult
from atm.tasks.task import Task


def changed(result: TaskResult, page: Page) -> str:
    """What became of a task, after any of its mail that was still unread."""
    lines = [*page.unseen(result.messages, clock.now()), result.sentence]
    if result.took_next:
        from atm.render import board

        lines += board.taken(result.next, page, clock.now()) if result.next else [board.NO_NEXT]
    return "\n".join(lines)


def earlier_rounds(task: Task | None, team: str) -> list[str]:
    entries = []
    for each in task.earlier if task else ():
        header = present.header(each.first, team, clock.now(), recipient=True)
        note = f"\n{indented(f'Note: {each.note}')}" if each.note else ""
        entries.append(f"{header} (an earlier round)\n{indented(each.text)}{note}")
    return entries
