"""Editing TOML that a person wrote: their comments and order stay, and so does the meaning of all else."""

from __future__ import annotations

import tomllib
from collections.abc import Callable
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError


def edited(text: str, change: Callable[[Any], object]) -> str:
    """`change` alters a parsed document in place. Raises ValueError rather than write something else."""
    plain = text.replace("\r\n", "\n")
    before, wanted = tomllib.loads(plain), tomllib.loads(plain)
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
