"""The clients that atm knows. To add one, write a module here that defines `ADAPTER`, and name it below.

A hook with nothing to do loads this and one adapter, so they import heavier modules only inside their methods.
"""

from __future__ import annotations

from atm.agents.adapters.base import TYPE_CHECKING, Adapter

if TYPE_CHECKING:
    from collections.abc import Mapping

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


def around(environ: Mapping[str, str]) -> list[Adapter]:
    """Those that have a shell variable here. Each variable holds its client's name, so no other need be loaded."""
    names = " ".join(environ).lower()
    likely = [named(name) for name in NAMES if name in names]
    return [each for each in likely if any(name in environ for name in each.shell_variables)]


def one_of(words: list[str]) -> str:
    """For help and errors: "a, b or c"."""
    return f"{', '.join(words[:-1])} or {words[-1]}"
