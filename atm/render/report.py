"""The report as Markdown, with a Mermaid graph. Whatever a member wrote stays text in both."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from atm.caller import Caller
from atm.model import states
from atm.model.entry import APPROVED, REJECTED
from atm.model.ids import task_key
from atm.model.task import Task, entry_of
from atm.model.text import one_line, plural, shortened
from atm.model.times import Since, age, parse_timestamp, timestamp
from atm.render import board
from atm.tasks.delays import Delay
from atm.tasks.report import Question, WorkReport, branch_of, report

_CELL_CHARS = 400
_MOST_NAMED = 6
_MOST_NODES, _MOST_EDGES = 150, 450  # Mermaid draws no graph of over 500 edges
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$]")


def written(caller: Caller, since: Since | None = None) -> WorkReport:
    found = report(caller, since)
    found.markdown = _markdown(found)
    return found


def _markdown(found: WorkReport) -> str:
    team, now = found.team, found.now
    closed = sorted((task for task in found.tasks if not task.is_open), key=lambda task: task.closed_at or "")
    still_open = [task for task in [*found.tasks, *(each.asked for each in found.questions)] if task.is_open]
    decided = [each for each in found.questions if each.asked.state == states.DONE]
    counts = [f"{count} {state}" for state, count in Counter(task.state for task in closed).items()]
    start = timestamp(found.since)[:16].replace("T", " ")
    parts = [
        f"# Report for {_text(team)}",
        _outcome(found),
        f"Since {start} UTC: {', '.join([*counts, f'{len(still_open)} open', plural(len(decided), 'decision')])}.",
        _table("Delays", "At (UTC)|What|Task|Member|Cost|Why", (_delay(each, team) for each in found.delays)),
        _table("Work", "Task|Commit|Size|Tries|Written by|Reviewed by", _work(found)),
        _table("Finished", "Task|What|Outcome|By|Took|Note", (_finished(task, team) for task in closed)),
        _table("Decisions", "Question|Asked by|Answer|Decided by", (_decision(each, team) for each in decided)),
        _table("Open", "Task|What|Owner|State|Age|Latest note", (_open(task, team, now) for task in still_open)),
        _graph(found.tasks),
    ]
    return "\n\n".join(filter(None, parts))


def _outcome(found: WorkReport) -> str:
    """Three lines. Only a task's latest round counts."""
    latest = list({task_key(task.name): task for task in sorted(found.tasks, key=_last_change)}.values())
    landed, done = [task for task in latest if task.commit], [task for task in latest if task.state == states.DONE]
    first = f"Done: {plural(len(done), 'task')}"
    if found.into:
        branches = Counter(map(branch_of, landed))
        first = f"Landed on {found.into}: {plural(here := branches.pop(found.into, 0), 'task')}"
        first += f", up to {found.commit[:10]}" if here and found.commit else ""
        first += "".join(f". On {branch}: {plural(count, 'task')}" for branch, count in branches.items())
        first += f". Done with nothing to land: {len(done) - len(landed)}" if len(done) > len(landed) else ""
    others = [f"{task.name} ({_why_not(task, found.now)})" for task in latest if task.state != states.DONE]
    others += [f"{task.name} (done by {task.assignee} without its earlier work)" for task in done if _left_work(task)]
    lines = [first, f"Not {'landed' if found.into else 'done'}: {_few(others)}", f"Needs you: {_few(found.waiting)}"]
    return "\n".join(f"- {_text(line.removesuffix('.'), 3 * _CELL_CHARS)}." for line in lines)


def _left_work(task: Task) -> bool:
    return bool((entry := entry_of(task)) and entry.left)


def _last_change(task: Task) -> tuple[bool, str]:
    return task.is_open, task.closed_at or ""


def _why_not(task: Task, now: int) -> str:
    note = f": {shortened(one_line(task.note), 80)}" if task.note and not task.is_open else ""
    if (entry := entry_of(task)) and entry.landed:
        note += f"; an earlier round is on the branch as {entry.landed[:10]}"
    return board.state(task, now) + note


def _few(items: Sequence[str]) -> str:
    more = f"; and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return "; ".join(items[:_MOST_NAMED]) + more or "nothing"


def _delay(delay: Delay, team: str) -> list[str]:
    cost = "" if delay.millis is None else age(delay.millis) + ("" if delay.is_over else " so far")
    member = delay.member.removesuffix(f"@{team}")
    return [
        timestamp(delay.at)[5:16].replace("T", " "),
        delay.kind,
        delay.task_id or "",
        member,
        cost,
        shortened(delay.why, 200),
    ]


def _work(found: WorkReport) -> Iterable[list[str]]:
    """Of each task that was handed in to land or to be reviewed."""
    for task in sorted(found.tasks, key=_last_change):
        if (entry := entry_of(task)) and (entry.author or entry.work or entry.left):
            commit = entry.commit[:10] if task.commit else "not landed" if entry.work or entry.left else ""
            commit = commit or ("changed nothing" if found.into and task.state == states.DONE else "")
            reviewers = [each.who for each in entry.events if each.cause in (APPROVED, REJECTED)]
            people = [
                ", ".join(dict.fromkeys(each)).replace(f"@{found.team}", "") for each in (entry.authors, reviewers)
            ]
            yield [task.name, commit, entry.size, str(task.tries), *people]


def _finished(task: Task, team: str) -> list[str]:
    owner = task.assignee.seen_from(team) if task.assignee else ""
    took = age(parse_timestamp(task.closed_at) - task.first.sent_at) if task.closed_at and owner else ""
    return [task.name, task.first.summary, task.state, owner, took, task.note or ""]


def _decision(question: Question, team: str) -> list[str]:
    asked, answer = question
    by = "nobody: it is the default" if answer and answer.defaulted else asked.first.to.seen_from(team)
    return [asked.first.summary, asked.assigner.seen_from(team), (answer.choice or answer.text) if answer else "", by]


def _open(task: Task, team: str, now: int) -> list[str]:
    waited = age(now - task.first.sent_at)
    return [task.name, task.first.summary, board.owner(task, team), board.state(task, now), waited, task.note or ""]


def _table(title: str, columns: str, rows: Iterable[list[str]]) -> str:
    headings, cells = columns.split("|"), [[_text(cell) for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |" for row in [headings, ["---" for _ in headings], *cells]]
    return "\n".join([f"## {title}", "", *lines]) if cells else ""


def _text(words: str, most: int = _CELL_CHARS) -> str:
    return _MARKUP.sub(r"\\\g<0>", shortened(one_line(words), most))


def _graph(tasks: list[Task]) -> str:
    edges = list(dict.fromkeys((task_key(before), task_key(task.name)) for task in tasks for before in task.after))
    if not edges:
        return ""
    labels = {task_key(before): _label(before) for task in tasks for before in task.after}
    for task in sorted(tasks, key=lambda task: task.is_open):
        if task.after or task.first.record.get("from_board") or not task.assignee or task_key(task.name) in labels:
            labels[task_key(task.name)] = f"{_label(task.name)} ({task.state})"
    if len(labels) > _MOST_NODES or len(edges) > _MOST_EDGES:
        return f"## Plan\n\nWith {len(labels)} tasks and {len(edges)} prerequisites, it is too large to draw."
    nodes = {name: f"t{number}" for number, name in enumerate(labels, 1)}
    lines = [f'    {nodes[name]}["{label}"]' for name, label in labels.items()]
    lines += [f"    {nodes[before]} --> {nodes[after]}" for before, after in edges]
    return "\n".join(["## Plan", "", "```mermaid", "flowchart LR", *lines, "```"])


def _label(name: str) -> str:
    """Mermaid's entity codes, for spaces too: it looks for some keywords even inside quotes."""
    return "".join(char if char.isalnum() or char == "-" else f"#{ord(char)};" for char in shortened(name, 40))
