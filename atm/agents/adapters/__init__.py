"""The clients that atm knows. To add one, write a module here that defines `ADAPTER`, and name it below.

A hook with nothing to do loads this and one adapter, so they import heavier modules only inside their methods.
"""

from __future__ import annotations

from atm.agents.adapters.base import Adapter

NAMES = [
    "claude",
    "codex",
    "gemini",
    "pi",
    "opencode",
    "copilot",
    "kimi",
]


def named(name: str) -> Adapter:
    if (client := name.strip().lower()) not in NAMES:
        from atm.model.errors import BadUsage, nearest

        raise BadUsage(f"unknown client {name[:40]!r}", f"{nearest(name, NAMES)}Name one of: {', '.join(NAMES)}.")
    adapter: Adapter = __import__(f"{__name__}.{client}", fromlist=["ADAPTER"]).ADAPTER
    return adapter


def every() -> list[Adapter]:
    return [named(name) for name in NAMES]


def one_of(words: list[str]) -> str:
    """For help and errors: "a, b or c"."""
    return f"{', '.join(words[:-1])} or {words[-1]}"
