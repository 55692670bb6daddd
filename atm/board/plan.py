"""A plan: the tasks that someone asks to put on the board, as typed or as a file of TOML, JSON or Markdown."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from atm.board.plan_faults import Faults
from atm.model import limits
from atm.model.errors import BadUsage, OverLimit, Refused, nearest
from atm.model.jsontext import parse_document
from atm.model.light_typing import Any, NamedTuple
from atm.model.text import decode, listed

STANDARD_INPUT, UNNAMED = "standard input", "the plan"  # sources that are not files
FORMATS = {"toml": "toml", "json": "json", "markdown": "markdown", "md": "markdown"}  # by name, or a file's ending
_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*tasks?[ \t]*\]\]", re.MULTILINE | re.IGNORECASE)
_SHAPE = (
    'A plan is TOML ([[task]] with id = "a" and text = "..."), JSON ([{"id": "a", "text": "..."}]) or a Markdown '
    "checklist (- [ ] TEXT). The ending .json or .md, or --format, picks one that is not TOML."
)
_TASK_SHAPE = "A task has id and text, and perhaps after, for, paths, due, priority, review and done."


class NewTask(NamedTuple):
    id: str
    text: str | None = None
    after: Sequence[str] = ()
    for_: Sequence[str] = ()
    paths: Sequence[str] = ()
    due: Any = None
    place: str = ""  # where it stands in a plan, for errors
    priority: int | str | None = None
    done: bool = False
    review: bool | Sequence[str] | None = None
    also_after: Sequence[str] = ()  # these follow from other tasks' ticks, so they do not make it another task
    group: str = ""  # the id of the checklist's item that it is part of


def as_list(value: Any, key: str) -> list[str]:
    """A list as a plan or a program gives it. Only a lone string is split, since a path may hold a comma."""
    if isinstance(value, str):
        return listed(value)
    several = isinstance(value, Iterable) and not isinstance(value, Mapping)
    return [_text(each, key).strip() for each in (value if several else [value])]


def review_wanted(review: bool, reviewer: Sequence[str], no_review: bool) -> bool | list[str] | None:
    """What the three flags ask for together."""
    if no_review and (review or reviewer):
        raise BadUsage("--no-review does not go with --review or --reviewer", "Leave one of them out.")
    return listed(reviewer) or (False if no_review else review or bool(reviewer) or None)


def as_review(value: bool | str | Iterable[str] | None) -> bool | list[str] | None:
    return value if value is None or isinstance(value, bool) else as_list(value, "review")


def format_of(path: str) -> str | None:
    return FORMATS.get(os.path.splitext(path)[1][1:].lower())


def parse(
    data: bytes,
    source: str,
    format: str | None = None,
    warn: Callable[[str], object] = lambda _: None,
    faults: Faults | None = None,
) -> list[NewTask]:
    """With `faults`, a task's faults are noted there for the caller to refuse, and the rest of it is returned."""
    kind = (format_of(source) or "toml") if format is None else FORMATS.get(format.lower())
    if kind is None:
        raise BadUsage(f"{str(format)[:40]!r} is not a format of plans", "Write toml, json or markdown.")
    try:
        if kind == "markdown":
            return _checklist(decode(data), source, warn)
        entries, lines = _toml(decode(data)) if kind == "toml" else (_entries(parse_document(data)), [])
    except ValueError as error:
        raise Refused(f"{source}: {error}", _SHAPE) from None
    return from_entries(entries, source, lines, faults)


def from_entries(
    entries: Sequence[Any], source: str = UNNAMED, lines: Sequence[int] = (), faults: Faults | None = None
) -> list[NewTask]:
    _check_count(len(entries), source)
    noted = faults or Faults()
    places = [f"line {line}" for line in lines] or [f"task {number + 1}" for number in range(len(entries))]
    tasks = [_task(entry, f"{source}, {place}", noted) for entry, place in zip(entries, places, strict=True)]
    if faults is None or not any(tasks):
        noted.refuse()
    return [task for task in tasks if task]


def check_size(count: int) -> None:
    if count > limits.BOARD_TASKS:
        raise OverLimit(
            f"the board would hold {count} open tasks, which is more than {limits.BOARD_TASKS}",
            "Add the rest once some are done.",
        )


def _check_count(count: int, source: str) -> None:
    if not count:
        raise Refused(f"{source} holds no task", _SHAPE)
    check_size(count)


def _checklist(text: str, source: str, warn: Callable[[str], object]) -> list[NewTask]:
    from atm.board.plan_checklist import tasks_in

    name = "plan" if source in (STANDARD_INPUT, UNNAMED) else os.path.splitext(os.path.basename(source))[0]
    items = tasks_in(text, "-".join(name.split()), lambda doubt: warn(f"{source}, {doubt}"))
    _check_count(len(items), source)
    return [
        NewTask(
            item.id,
            item.text,
            item.after,
            done=item.done,
            place=f"{source}, line {item.lines.start + 1}",
            also_after=item.also_after,
            group=item.group.id if item.group else "",
        )
        for item in items
    ]


def _toml(text: str) -> tuple[list[Any], list[int]]:
    """The entries, and the line of each if that is known."""
    from atm.settings import toml_text

    headers = [found.start() for found in _HEADER.finditer(text)]
    check_size(len(headers))  # before the slow part
    entries = _entries(toml_text.parse(text))
    lines, line, last = [], 1, 0
    for start in headers if len(headers) == len(entries) else ():
        line, last = line + text.count("\n", last, start), start
        lines.append(line)
    return entries, lines


def _entries(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    entries: list[Any] = []
    for key, value in document.items():
        if key.strip().lower() not in ("task", "tasks") or not isinstance(value, (list, dict)):
            raise ValueError(f"{key[:40]!r} is not part of a plan")
        entries += value if isinstance(value, list) else [value]
    return entries


def _task(entry: Any, place: str, faults: Faults) -> NewTask | None:
    if not isinstance(entry, Mapping):
        faults.add(place, Refused("a task must be a table or an object", _SHAPE))
        return None
    given: dict[str, Any] = {}
    seen = set()
    for typed, value in entry.items():
        key = str(typed).strip().lower().removesuffix("_")
        with faults.at(place):
            if key not in _READERS or key in seen:
                advice = nearest(key[:40], [*_READERS]) or _TASK_SHAPE
                raise Refused(f"unknown or repeated key {str(typed)[:40]!r}", advice)
            if value is not None and value != "":
                seen.add(key)
                given["for_" if key == "for" else key] = _READERS[key](value, key)
    if "id" not in seen:
        faults.add(place, Refused("the task has no id", _TASK_SHAPE))
    return NewTask(**given, place=place) if "id" in given else None


def _text(value: Any, key: str) -> str:
    if type(value) not in (str, int) and not isinstance(value, os.PathLike):
        raise Refused(f"{key} must be text", "Put it in double quotes.")
    if isinstance(value, int) and abs(value) >= 10**limits.LABEL_CHARS:  # Python refuses to print the longest
        raise Refused(f"{key} is a number of more than {limits.LABEL_CHARS} digits", "Write a shorter one.")
    return str(value)


def _due(value: Any, key: str) -> Any:
    return value if isinstance(value, float) or hasattr(value, "total_seconds") else _text(value, key)


def _priority(value: Any, key: str) -> int:
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?[0-9]{1,10}\s*", value):
        value = int(value)
    if type(value) not in (int, float) or abs(value) > limits.COUNT or value % 1:
        raise Refused(f"{key} must be a whole number", f"Higher goes first, from -{limits.COUNT} to {limits.COUNT}.")
    return int(value)


def _done(value: Any, key: str) -> bool:
    if not isinstance(value, bool):
        raise Refused(f"{key} must be true or false", "Write it without quotes.")
    return value


def _review(value: Any, key: str) -> bool | list[str]:
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        raise Refused(f"{key} must be true, false or a list of names", "Write true or false without quotes.")
    return value if isinstance(value, bool) else as_list(value, key)


_READERS: dict[str, Callable[[Any, str], Any]] = {
    "id": _text,
    "text": _text,
    "after": as_list,
    "for": as_list,
    "paths": as_list,
    "due": _due,
    "priority": _priority,
    "review": _review,
    "done": _done,
}
