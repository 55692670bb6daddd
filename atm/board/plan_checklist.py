"""A Markdown checklist as a plan: which of its checkboxes are tasks, and what each says and waits for."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from atm.model import limits
from atm.model.errors import OverLimit

_BOX = re.compile(r"\[\s?(?P<mark>[xX]|[^\w\s\]]|)\s?\](?![(\[:])(?:\*(?=\s))?\s*(?=\S)")  # Kiro's [ ]* is optional
_STRAY_BOX = re.compile(r"[-*+•–>\s]*\[\s?[xX]?\s?\](?![(\[:])")
_NUMBER = r"(?:T-?\d+|\d+\.\d+)(?:\.\d+){0,8}[a-z]?|\d+(?=[.)])"  # T012, 2.3 or 1.
_ID = re.compile(rf"[*`\[]{{0,2}}(?P<id>{_NUMBER})[*`\].:)]{{0,3}}(?:\s+|$)")
_PARALLEL = re.compile(r"^(?P<tags>(?:\[\w+\]\s*){0,8})[\[(]P[\])]\s*|\s\[P\]$")
_MOST_TOKENS = 5 * limits.CHECKLIST_LINES  # a line of a list makes five, and each takes memory


@dataclass
class Item:
    """One checkbox."""

    lines: range  # counted from 0, with all that is indented under it
    id: str
    title: str
    mark: str
    parallel: bool
    heading: Token | None
    group: Item | None
    children: list[Item] = field(default_factory=list)
    text: str = ""
    after: list[str] = field(default_factory=list)
    also_after: list[str] = field(default_factory=list)

    @property
    def done(self) -> bool:
        return self.mark in ("x", "X")


def tasks_in(markdown: str, name: str, warn: Callable[[str], object]) -> list[Item]:
    """`name` starts the ids of a list that has none."""
    markdown = markdown.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ")
    if markdown.count("\n") > limits.CHECKLIST_LINES:
        raise OverLimit(f"the checklist has more than {limits.CHECKLIST_LINES} lines", "Add it in parts.")
    tokens = _parsed(markdown)
    items = list(_items(tokens))
    if not any(item.id for item in items):
        for number, item in enumerate(items, 1):
            item.id = f"{name}-{number}"
    for item in reversed(items):
        if item.group and (item.id or item.children):
            item.group.children.append(item)
    tasks = [item for item in items if item.id and not item.children]
    doubts = {
        "left out, with no id such as T012 or 2.3": [
            item.lines.start for item in items if not (item.id or item.children)
        ],
        "left out, as a task is written `- [ ] TEXT`": sorted({*_boxes(tokens)} - {item.lines.start for item in items}),
        "taken as not done, as only [x] is": [item.lines.start for item in tasks if item.mark and not item.done],
    }
    for what, numbers in doubts.items():
        if numbers:
            warn(f"{_lines(numbers)}: {what}")
    _describe(tasks, markdown.split("\n"))
    _put_in_order(tasks)
    return tasks


def _parsed(markdown: str) -> list[Token]:
    def within_limits(state: StateBlock, line: int, last: int, silent: bool) -> bool:
        if state.level > limits.NESTING:
            raise OverLimit(f"line {line + 1} is nested too deep", "Indent it less.")
        if len(state.tokens) > _MOST_TOKENS:
            raise OverLimit("the checklist has too many items and paragraphs", "Add it in parts.")
        return False

    parser = MarkdownIt("commonmark", {"maxNesting": 2 * limits.NESTING})  # past this it drops text in silence
    # People indent lists freely, so only fences are code. Quotations can take quadratic time.
    parser.disable(["code", "blockquote", "reference", "inline"])
    parser.block.ruler.before("fence", "within_limits", within_limits)
    return parser.parse(markdown)


def _items(tokens: list[Token]) -> Iterator[Item]:
    heading: Token | None = None
    around: list[Item] = []
    by_id: dict[str, Item] = {}
    for at, token in enumerate(tokens):
        is_front_matter = at == 1 and tokens[0].markup.startswith("---") and token.markup == "-"
        if token.type == "heading_open" and token.level == 0 and not is_front_matter:
            heading = tokens[at + 1]
        if token.type != "list_item_open" or not token.map or tokens[at + 1].nesting != 1:
            continue
        words = tokens[at + 2]
        title = words.content.partition("\n")[0].rstrip()
        if words.type != "inline" or not words.map or not (box := _BOX.match(title)):
            continue
        lines = range(words.map[0], token.map[1])
        task_id, title = _without_id(title[box.end() :])
        title, parallel = _PARALLEL.subn(r"\g<tags>", title, count=1)
        around = [each for each in around if lines.start in each.lines]
        group = by_id.get(task_id.rpartition(".")[0]) or (around[-1] if around else None)
        item = Item(lines, task_id, title, box["mark"], bool(parallel), heading, group)
        around.append(item)
        if task_id:
            by_id[task_id] = item
        yield item


def _without_id(title: str) -> tuple[str, str]:
    if not (found := _ID.match(title)):
        return "", title
    bold = "**" if found[0].count("**") == 1 else ""  # it goes on past the id
    return found["id"], bold + title[found.end() :]


def _boxes(tokens: list[Token]) -> Iterator[int]:
    """The lines that start with something like a checkbox, outside fences and comments."""
    for token in tokens:
        if token.map and token.type in ("inline", "html_block") and not token.content.lstrip().startswith("<!--"):
            lines = enumerate(token.content.split("\n"), token.map[0])
            yield from (number for number, line in lines if _STRAY_BOX.match(line))


def _lines(numbers: list[int]) -> str:
    shown = ", ".join(str(number + 1) for number in numbers[:10])
    more = f" and {len(numbers) - 10} more" if len(numbers) > 10 else ""
    return f"line{'s' * (len(numbers) > 1)} {shown}{more}"


def _describe(tasks: list[Item], lines: list[str]) -> None:
    """Its own words come first, since listings show only the start."""
    size = 0
    for task in tasks:
        parts, group = [_own_text(task, lines)], task.group
        while group:
            group.text = group.text or _own_text(group, lines)
            parts.append(f"Part of: {group.text}")
            group = group.group
        if task.heading and task.heading.content:
            parts.append(f"Under: {task.heading.content}")
        task.text = "\n".join(parts)
        if (size := size + len(task.text)) > limits.PLAN_BYTES:
            raise OverLimit(
                f"with their headings and groups, the tasks are larger than {limits.PLAN_BYTES} bytes",
                "Add them in parts.",
            )


def _own_text(item: Item, lines: list[str]) -> str:
    of_children = {number for child in item.children for number in child.lines}
    below = "\n".join(lines[number].rstrip() for number in item.lines[1:] if number not in of_children)
    return f"{item.title or item.id}\n{textwrap.dedent(below)}".rstrip()


def _put_in_order(tasks: list[Item]) -> None:
    steps: list[list[Item]] = []
    for task in tasks:
        last = steps[-1][-1] if steps else None
        if last and last.parallel and task.parallel and last.heading is task.heading:
            steps[-1].append(task)
        else:
            steps.append([task])
    before: list[Item] = []
    unfinished: list[str] = []
    for step in steps:
        after, is_done = [task.id for task in before], all(task.done for task in before)
        unfinished = unfinished if is_done else [task.id for task in before if not task.done]
        for task in step:  # a box that was ticked early must not let the rest overtake
            task.after, task.also_after = after, unfinished[: limits.PREREQUISITES] if is_done else []
        before = step
