"""Text on its way in (decoding, checks) and out (summaries, visible control characters)."""

from __future__ import annotations

import json
from collections.abc import Iterable

from atm.model import limits
from atm.model.errors import OverLimit, Refused

# Controls, line separators and direction overrides: whatever can move or hide text on a screen.
_HIDDEN = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_VISIBLE = {code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" for code in _HIDDEN if chr(code) not in "\t\n"}


def decode(data: bytes, errors: str = "strict") -> str:
    """Text as a person saved it: UTF-8, UTF-16 or UTF-32. Raises ValueError with the place."""
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}, byte {error.start}: not valid {error.encoding.upper()}") from None


def utf8_size(text: str, what: str) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        raise Refused(
            f"the {what} is not valid UTF-8 (at character {error.start})",
            "Convert it to UTF-8, or attach it with --file.",
        ) from None


def body_too_long(limit: int) -> OverLimit:
    return OverLimit(
        f"the message is longer than max_body_bytes ({limit})", "Shorten it, or attach it with --file PATH."
    )


def check_body(text: str, limit: int) -> str:
    if utf8_size(text, "message") > limit:
        raise body_too_long(limit)
    if not text.strip():
        raise Refused("the message is blank", "Give the text as an argument, or pipe it in with --stdin.")
    return text


def check_label(text: str, what: str) -> str:
    """A task id or a key: one short printable line."""
    label = text.strip()
    if not label or len(label) > limits.LABEL_CHARS or not label.isprintable():
        raise Refused(f"{label[:40]!r} is not a valid {what}", f"Use 1 to {limits.LABEL_CHARS} printable characters.")
    return label


def check_count(value: str | int, what: str) -> int:
    digits = f"{value:#x}" if isinstance(value, int) and value.bit_length() > 64 else str(value).strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 10 and int(digits) <= limits.COUNT):
        raise Refused(f"{what} {digits[:40]!r} is not a count", f"Give a number from 0 to {limits.COUNT}.")
    return int(digits)


def summarize(body: str) -> str:
    body = body.strip()
    if len(body) <= 100:
        return body
    head = body[:100]
    cut = next((at for at in range(99, 0, -1) if head[at].isspace()), 100)
    return head[:cut].rstrip() + "..."


def visible(text: str) -> str:
    return text.translate(_VISIBLE)


def one_line(text: str) -> str:
    return visible(" ".join(text.split()))


def indented(text: str, margin: str = "  ") -> str:
    """A body for a terminal. No line of it starts at the edge, so none can pass for a header."""
    return "\n".join(margin + line for line in visible(text.replace("\r\n", "\n")).removesuffix("\n").split("\n"))


def listed(value: str | Iterable[str]) -> list[str]:
    """A list as the command line takes it: separated by commas, or the flag repeated."""
    parts = [part for each in ([value] if isinstance(value, str) else value) for part in each.split(",")]
    return [part.strip() for part in parts if part.strip()]


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def shell_word(word: str) -> str:
    """`word` as it must be typed in a command that atm suggests."""
    if word.startswith("-"):
        word = f" {word}"  # so that it is no option. Ids are trimmed
    elif word.replace("-", "").isalnum():
        return word
    import shlex

    return shlex.quote(word)


def shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[:chars]}..."
