"""Search terms. Whatever is typed is a query: there is no syntax to get wrong."""

from __future__ import annotations

import re
import unicodedata

from atm.model.records import Record
from atm.model.text import one_line

# Scripts written without spaces: Thai to Myanmar, Khmer, and Chinese, Japanese and Korean.
_UNSPACED = ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x2E80, 0xD7FF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
_SENTENCE_MARKS = "\"'.,;:!?()[]{}*“”‘’«»"
_SNIPPET = 160


class _Spacing(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        unspaced = any(low <= code <= high for low, high in _UNSPACED)
        if char.isspace():
            self[code] = " "
        elif unicodedata.category(char)[0] in "LNM" and not unspaced:
            self[code] = char
        else:
            self[code] = f" q{code:x}x "
        return self[code]


_SPACING = _Spacing()


def spaced(text: str) -> str:
    """Text for the index, with each symbol and each character of an unspaced script as a word.

    A phrase of such words is a substring match, so `C++`, `src/app.py` and 日本 need no scan.
    """
    return unicodedata.normalize("NFKC", text).translate(_SPACING)


def terms(query: str) -> list[str]:
    """The words of a query. Double quotes keep a phrase together."""
    found = [phrase.strip() or word for phrase, word in re.findall(r'"([^"]*[^"\s][^"]*)"|(\S+)', query)]
    return [term.strip(_SENTENCE_MARKS) or term for term in found]


def searchable(record: Record) -> str:
    parts = [record["text"], record.get("summary", ""), record.get("task_id", "")]
    for question in record.get("questions", []):
        parts += [question["question"], *(option["label"] for option in question["options"])]
    return "\n".join(parts)


def snippet(text: str, wanted: list[str]) -> str:
    """One line of `text`, around the first term."""
    flat = " ".join(text.split())
    plain = "".join(unicodedata.normalize("NFD", char)[0] for char in flat) if not flat.isascii() else flat
    places = [hay.lower().find(term.lower()) for term in wanted for hay in (flat, plain)]
    start = max(min((place for place in places if place >= 0), default=0) - _SNIPPET // 4, 0)
    end = start + _SNIPPET
    return f"{'...' if start else ''}{one_line(flat[start:end])}{'...' if end < len(flat) else ''}"
