"""Structured questions: a few, each with a few labelled options."""

from __future__ import annotations

import re

from atm.model.errors import Refused
from atm.model.jsontext import Json
from atm.model.light_typing import Any
from atm.model.text import indented, one_line, utf8_size

MOST = 3
_CHARS = {"id": 64, "question": 2000, "label": 80, "description": 240}
_WITH_COLON = r"(\d\d?:\d\d|[a-z]+://\S+?)(?::\s+(.*))?"  # a time or a URL as the label, and perhaps why
_SHAPE = 'Give a JSON array of 1 to 3 {"id", "question", "options": [{"label", "description"}]}.'


def check_questions(value: Any, source: str = "questions") -> list[Json]:
    if not isinstance(value, list) or not 1 <= len(value) <= MOST:
        raise Refused(f"{source}: expected a list of 1 to {MOST} questions", _SHAPE)
    questions: list[Json] = []
    for number, item in enumerate(value, 1):
        place = f"{source}: question {number}"
        entry = _entry(item, ("id", "question", "options"), place)
        options = entry.get("options", [])
        if not isinstance(options, list) or len(options) > MOST:
            raise Refused(f"{place}: options must be a list of at most {MOST}", _SHAPE)
        checked = [_option(each, f"{place}, option {at}") for at, each in enumerate(options, 1)]
        _distinct([option["label"] for option in checked], f"{place}: label")
        text = {key: _text(entry, key, place) for key in ("id", "question")}
        questions.append({**text, "options": checked})
    _distinct([question["id"] for question in questions], f"{source}: id")
    return questions


def from_options(text: str, options: list[str]) -> list[Json]:
    """The one question that `--option LABEL[:WHY]` describes."""
    if len(options) > MOST:
        raise Refused(f"a question has at most {MOST} options", "Leave some out, or list them in its text.")
    entries = []
    for option in options:
        whole = re.fullmatch(_WITH_COLON, option.strip())
        label, why = whole.groups("") if whole else option.partition(":")[::2]
        entries.append({"label": label, "description": why})
    return check_questions([{"id": "q1", "question": text, "options": entries}], "--option")


def labels(questions: list[Json]) -> list[str]:
    """What one word or number can pick from: the options of a single question."""
    return [option["label"] for option in questions[0]["options"]] if len(questions) == 1 else []


def choice(questions: list[Json], answer: str) -> str | None:
    """The label that an answer picks. A label that is itself a number counts before the option with that number."""
    offered = labels(questions)
    known = {str(number): label for number, label in enumerate(offered, 1)}
    known |= {label.casefold(): label for label in offered}
    typed = answer.strip().casefold()
    return known.get(typed) or known.get(typed.strip("[].!"))


def is_all_of(questions: list[Json], body: str) -> bool:
    """Whether they were sent with no other text."""
    return body.strip() == "\n".join(each["question"] for each in questions)


def render(questions: list[Json], body: str) -> str:
    lines = []
    is_the_body = len(questions) == 1 and is_all_of(questions, body)
    for question in questions:
        if not is_the_body:
            lines.append(indented(f"{one_line(question['id'])}: {question['question']}"))
        for place, option in enumerate(question["options"], 1):
            why = f" - {option['description']}" if option["description"] else ""
            lines.append(f"    {place}. [{one_line(option['label'])}]" + (why and f" {one_line(why)}"))
    return "\n".join(lines)


def _entry(item: Any, keys: tuple[str, ...], place: str) -> Json:
    if not isinstance(item, dict):
        raise Refused(f"{place}: expected an object", _SHAPE)
    entry = {str(key).strip().lower(): value for key, value in item.items() if value is not None}
    for key in entry.keys() - keys:
        raise Refused(f"{place}: unknown key {key[:40]!r}", _SHAPE)
    return entry


def _option(item: Any, place: str) -> Json:
    entry = _entry({"label": item} if isinstance(item, str) else item, ("label", "description"), place)
    return {key: _text(entry, key, place) for key in ("label", "description")}


def _text(entry: Json, key: str, place: str) -> str:
    value = entry.get(key, "")
    if not isinstance(value, str) or not (value.strip() or key == "description"):
        raise Refused(f"{place}: {key} must be text, and not blank", _SHAPE)
    utf8_size(value, key)
    if len(value.strip()) > _CHARS[key]:
        raise Refused(f"{place}: {key} is longer than {_CHARS[key]} characters", "Shorten it.")
    return value.strip()


def _distinct(values: list[str], what: str) -> None:
    lowered = [value.lower() for value in values]
    for value in values:
        if lowered.count(value.lower()) > 1:
            raise Refused(f"{what} {value!r} is used twice", "Make them differ, so that an answer is clear.")
