"""A plan: the tasks that someone asks to put on the board, as typed or as a TOML file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike

from atm.model import limits
from atm.model.errors import OverLimit, Refused, nearest
from atm.model.light_typing import Any, NamedTuple
from atm.model.text import decode

_KEYS = ["id", "text", "after", "for", "paths", "due"]
_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*tasks?[ \t]*\]\]", re.MULTILINE | re.IGNORECASE)
_SHAPE = 'Write each task as [[task]], with id = "..." and text = "...", and perhaps after, for, paths and due.'
_TASK_SHAPE = "A task has id and text, and perhaps after, for, paths and due."


class NewTask(NamedTuple):
    id: str
    text: str | None = None
    after: Sequence[str] = ()
    for_: Sequence[str] = ()
    paths: Sequence[str] = ()
    due: Any = None
    place: str = ""  # where it stands in a plan, for errors


def listed(value: str | Iterable[str]) -> list[str]:
    """A list as the command line takes it: separated by commas, or the flag repeated."""
    parts = [part for each in ([value] if isinstance(value, str) else value) for part in each.split(",")]
    return [part.strip() for part in parts if part.strip()]


def parse(data: bytes, source: str) -> list[NewTask]:
    import tomllib

    try:
        text = decode(data)
        headers = [found.start() for found in _HEADER.finditer(text)]
        check_size(len(headers))  # before the slow part
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{source}: {error}", _SHAPE) from None
    entries: list[Any] = []
    for key, value in document.items():
        if key.lower() not in ("task", "tasks") or not isinstance(value, (list, dict)):
            raise Refused(f"{source}: {key[:40]!r} is not part of a plan", _SHAPE)
        entries += value if isinstance(value, list) else [value]
    lines, line, last = [], 1, 0
    for start in headers if len(headers) == len(entries) else ():
        line, last = line + text.count("\n", last, start), start
        lines.append(line)
    return from_entries(entries, source, lines)


def from_entries(entries: Sequence[Any], source: str = "the plan", lines: Sequence[int] = ()) -> list[NewTask]:
    if not entries:
        raise Refused(f"{source} holds no task", _SHAPE)
    check_size(len(entries))
    places = [f"line {line}" for line in lines] or [f"task {number + 1}" for number in range(len(entries))]
    return [_task(entry, f"{source}, {place}") for entry, place in zip(entries, places, strict=True)]


def check_size(count: int) -> None:
    if count > limits.BOARD_TASKS:
        raise OverLimit(
            f"the board would hold {count} open tasks, which is more than {limits.BOARD_TASKS}",
            "Add the rest once some are done.",
        )


def _task(entry: Any, place: str) -> NewTask:
    if not isinstance(entry, Mapping):
        raise Refused(f"{place}: a task must be a table", _TASK_SHAPE)
    given = {}
    for typed, value in entry.items():
        key = str(typed).strip().lower().removesuffix("_")
        if key not in _KEYS or key in given:
            raise Refused(f"{place}: unknown or repeated key {str(typed)[:40]!r}", nearest(key, _KEYS) or _TASK_SHAPE)
        if value is not None and value != "":
            given[key] = value
    if "id" not in given:
        raise Refused(f"{place}: the task has no id", _TASK_SHAPE)
    after, names, paths = (_list(given.get(key, []), key, place) for key in ("after", "for", "paths"))
    text = _text(given["text"], "text", place) if "text" in given else None
    task_id = _text(given["id"], "id", place)
    return NewTask(task_id, text, after=after, for_=names, paths=paths, due=given.get("due"), place=place)


def _list(value: Any, key: str, place: str) -> list[str]:
    if isinstance(value, (list, tuple)):
        return [_text(each, key, place).strip() for each in value]
    return listed(_text(value, key, place))


def _text(value: Any, key: str, place: str) -> str:
    if type(value) not in (str, int) and not isinstance(value, PathLike):
        raise Refused(f"{place}: {key} must be text", "Put it in double quotes.")
    return str(value)
