"""JSON from other hands: strict, bounded, and failing with a place and a cause."""

from __future__ import annotations

import json

from atm.model import limits
from atm.model.light_typing import Any
from atm.model.text import decode

Json = dict[str, Any]


def _finite(text: str) -> float:
    number = float(text)
    if number - number != 0:
        raise ValueError(f"{text[:20]} is not a JSON number")
    return number


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key[:40]!r} appears twice in one object")
        found[key] = value
    return found


_LINE = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_DOCUMENT = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, object_pairs_hook=_unique)
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def parse_document(data: bytes) -> Any:
    """A file that a person may have saved. A repeated key is refused: a rewrite would drop one."""
    return _parse(_DOCUMENT, decode(data), "line {0.lineno}, column {0.colno}")


def parse_line(line: bytes) -> Any:
    """One line of a JSONL file. Raises ValueError."""
    try:
        return _parse(_LINE, line.decode().removeprefix("\ufeff"), "column {0.colno}")
    except ValueError as error:
        if b"\0" in line[:8]:
            raise ValueError("not UTF-8 text (UTF-16, or zeroed by a crash)") from None
        if isinstance(error, UnicodeDecodeError):
            raise ValueError(f"byte {error.start}: not valid UTF-8") from None
        raise


def to_line(value: object) -> bytes:
    # backslashreplace turns a lone surrogate back into the JSON escape that it came from.
    return _COMPACT.encode(value).encode("utf-8", "backslashreplace") + b"\n"


def to_document(value: object) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n"


def _parse(decoder: json.JSONDecoder, text: str, place: str) -> Any:
    too_deep = f"nested more than {limits.NESTING} deep"
    try:
        value = decoder.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{place.format(error)}: {error.msg}") from None
    except RecursionError:
        raise ValueError(too_deep) from None
    except MemoryError:
        raise ValueError("too large to parse") from None
    if text.count("[") + text.count("{") > limits.NESTING and _too_deep(value):
        raise ValueError(too_deep)
    return value


def _too_deep(value: object) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        boxes = [each for each in level if isinstance(each, (dict, list))]
        if not boxes:
            return False
        level = [item for box in boxes for item in (box.values() if isinstance(box, dict) else box)]
    return True
