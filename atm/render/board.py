"""The board as text: lists of tasks, and what adding or taking one says."""

from __future__ import annotations

from collections.abc import Sequence

from atm.model import states
from atm.model.light_typing import TYPE_CHECKING
from atm.model.task import Task
from atm.model.text import one_line, plural, shell_word, shortened
from atm.model.times import age, parse_timestamp
from atm.render import present

if TYPE_CHECKING:
    from atm.render.page import Page
    from atm.tasks.add import AddResult
    from atm.tasks.take import NextResult

NO_NEXT = "No other task is ready for you. End your turn: the next will come as mail."
_MOST_NAMES = 4
_MOST_LINES = 20


def owner(task: Task, team: str) -> str:
    """Who has it and whether they are there, or else who may take it."""
    if task.assignee is None:
        if task.state == states.IN_REVIEW and not task.eligible:
            return "(a reviewer)"
        return f"(for {_few(task.eligible)})" if task.eligible else "(anyone)"
    return task.assignee.seen_from(team) + (f" ({task.presence})" if task.presence else "")


def state(task: Task, now: int) -> str:
    if task.waiting_on:
        return _waiting(task)
    if task.moved_to:
        return f"moved to {task.moved_to.removesuffix(f'@{task.assigner.team}')}"
    if task.left_owner:
        return "released"
    words = task.state.replace("_", " ") if task.task_id or not task.is_open else "question"
    if task.state == states.ASSIGNED and task.task_id and (seen := task.first.status.read_at):
        words += f", seen {age(now - parse_timestamp(seen))} ago"
    words += f", {one_line(task.trouble)}" if task.trouble else ""
    return f"{words}, {present.due(task.due_at, now)}" if task.due_at and task.is_open else words


def progress(task: Task) -> str:
    """For a line whose header already has the owner and the deadline."""
    if task.waiting_on:
        return _waiting(task)
    why = f" ({one_line(task.trouble)})" if task.trouble else ""
    return f"{task.state}, owner {task.presence}{why}" if task.presence else task.state


def failures(tasks: Sequence[Task]) -> list[str]:
    return [
        f"Task {task.name} failed: {shortened(one_line(task.note or 'no reason was given'), 200)}" for task in tasks
    ]


def summary(task: Task) -> str:
    note = f" [{shortened(one_line(task.note), 60)}]" if task.note else ""
    return one_line(task.first.summary)[:100] + note


def added(result: AddResult, now: int) -> str:
    count = plural(len(result.added), "task")
    repeats = len(result.tasks) - len(result.added) - len(result.updated) - len(result.marked_done)
    lines = [f"Dry run: would add {count}." if result.dry_run else f"Added {count}."]
    if result.again:
        lines[0] += f" These had ended, and run again: {_few(result.again, _MOST_LINES)}."
    if result.updated:
        lines[0] += f" {'Would edit' if result.dry_run else 'Edited'} {_few(result.updated, _MOST_LINES)}."
    if result.marked_done:
        lines[0] += f" {'Would mark' if result.dry_run else 'Marked'} as done: {_few(result.marked_done, _MOST_LINES)}."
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
    name = shell_word(task.name)
    # Mail that has just been read need not be paid for twice. What was accepted before is shown whole, for a retry.
    known = [each for each in task.messages if each.status.state == states.READ]
    lines = page.unseen([each for each in task.messages if each not in known], now)
    if task.first in known:
        lines.insert(0, f"{present.header(task.first, task.first.to.team, now)}: you have read it (atm show {name})")
    if not known and all(page.is_cut(each, len(task.messages)) for each in task.messages):
        return [*lines, f"Read the rest, then accept it: atm ack {name}"]
    if task.state == states.IN_REVIEW:
        return lines  # it names its two commands itself
    return [*lines, f"Accepted. When it is finished: atm tasks done {name} NOTE --next"]


def none_taken(result: NextResult) -> str:
    if result.more:
        return "No task is ready for you yet. To wait for one: atm tasks next --timeout 90s"
    return "The board holds nothing more for you."


def _waiting(task: Task) -> str:
    return f"waiting on {_few(task.waiting_on)}" + (f" ({task.trouble})" if task.trouble else "")


def _few(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
