"""The board as text: lists of tasks, and what adding or taking one says."""

from __future__ import annotations

from collections.abc import Sequence

from atm.model import states
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import one_line, plural, shell_word, shortened
from atm.render import present
from atm.tasks.task import Task

if TYPE_CHECKING:
    from atm.render.page import Page
    from atm.tasks.add import AddResult
    from atm.tasks.take import NextResult

NO_NEXT = "No other task is ready for you."
_MOST_NAMES = 4
_MOST_LINES = 20


def owner(task: Task, team: str) -> str:
    """Who has it and whether they are there, or else who may take it."""
    if task.assignee is None:
        return f"(for {_few(task.eligible)})" if task.eligible else "(anyone)"
    return task.assignee.seen_from(team) + (f" ({task.presence})" if task.presence else "")


def state(task: Task, now: int) -> str:
    if task.waiting_on:
        return f"waiting on {_few(task.waiting_on)}"
    if task.moved_to:
        return f"moved to {task.moved_to.removesuffix(f'@{task.assigner.team}')}"
    if task.left_owner:
        return "released"
    words = task.state if task.task_id or not task.is_open else "question"
    return f"{words}, {present.due(task.due_at, now)}" if task.due_at and task.is_open else words


def progress(task: Task) -> str:
    """For a line whose header already has the owner and the deadline."""
    if task.waiting_on:
        return f"waiting on {_few(task.waiting_on)}"
    return f"{task.state}, owner {task.presence}" if task.presence else task.state


def summary(task: Task) -> str:
    note = f" [{shortened(one_line(task.note), 60)}]" if task.note else ""
    return one_line(task.first.summary)[:100] + note


def added(result: AddResult, now: int) -> str:
    count, repeats = plural(len(result.added), "task"), len(result.tasks) - len(result.added)
    lines = [f"Dry run: would add {count}." if result.dry_run else f"Added {count}."]
    if repeats:
        lines[0] += f" {repeats} of these had been added before."
    for task in result.tasks[:_MOST_LINES]:
        given = f" to {task.assignee.seen_from(result.team)}" if task.assignee and task.state == states.ASSIGNED else ""
        lines.append(f"  {task.name}: {state(task, now)}{given}")
    if len(result.tasks) > _MOST_LINES:
        lines.append(f"  and {len(result.tasks) - _MOST_LINES} more: atm tasks")
    return "\n".join(lines)


def taken(task: Task, page: Page, now: int) -> list[str]:
    """A task that the command accepts, and what is owed next."""
    lines, name = page.unseen(task.messages, now), shell_word(task.name)
    if all(page.is_cut(each, len(task.messages)) for each in task.messages):
        return [*lines, f"Read the rest, then accept it: atm ack {name}"]
    return [*lines, f"Accepted. When it is finished: atm tasks done {name} NOTE --next"]


def none_taken(result: NextResult) -> str:
    if result.more:
        return "No task is ready for you yet. To wait for one: atm tasks next --timeout 90s"
    return "The board holds nothing more for you."


def _few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
