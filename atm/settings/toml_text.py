"""TOML that a person wrote: parsing it within limits, and editing it so that their comments and order stay."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable
from typing import Any

from atm.model import limits

# Strings and comments. Each matches without its end too, so that nothing is scanned twice.
_TEXT = re.compile(
    "|".join(
        (
            r'"{3}(?:[^"\\]++|\\.|"(?!""))*+"{0,5}',
            r"'{3}(?:[^']++|'(?!''))*+'{0,5}",
            r'"(?:[^"\\\n]++|\\.)*+"?',
            r"'[^'\n]*+'?",
            r"#[^\n]*+",
        )
    ),
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{limits.NESTING}}}")


def parse(text: str) -> dict[str, Any]:
    """Raises ValueError. tomllib needs memory by the square of a key's parts, and about 1 KB for each table."""
    bare = _TEXT.sub("", text)
    if sum(map(bare.count, ".[{")) > limits.TOML_TABLES:
        raise ValueError(f"it has more than {limits.TOML_TABLES} tables and lists")
    if _LONG_KEY.search(bare):
        raise ValueError(f"a key has more than {limits.NESTING} dotted parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def edited(text: str, change: Callable[[Any], object]) -> str:
    """`change` alters a parsed document in place. Raises ValueError rather than write something else."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    plain = text.replace("\r\n", "\n")
    before, wanted = parse(plain), parse(plain)
    change(wanted)
    if wanted == before:
        return text

    def rewrite_tables(document: Any) -> None:
        for key in [key for key in before | wanted if before.get(key) != wanted.get(key)]:
            document.pop(key, None)
            if key in wanted:
                document[key] = wanted[key]

    # Under a dotted key, tomlkit can put a new table where it swallows the lines that follow.
    for attempt in (change, rewrite_tables):
        try:
            attempt(document := tomlkit.parse(plain))
            result = document.as_string().rstrip("\n") + "\n"
            if tomllib.loads(result) == wanted:
                return result.replace("\n", "\r\n") if "\r\n" in text else result
        except (ValueError, TOMLKitError):
            continue
    raise ValueError("it cannot be edited without changing the meaning of other lines")
