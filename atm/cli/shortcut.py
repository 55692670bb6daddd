"""Bind a plainly well-formed call straight to its command, without loading typer.

Anything else (help, a mistake, an unusual spelling) is left to typer. Both read the same signature.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from atm.cli import commands
from atm.model.light_typing import Any, NamedTuple

Command = Callable[..., int | None]
_VARARGS = 0x04  # inspect.CO_VARARGS; importing inspect would cost more than the command


class Call(NamedTuple):
    function: Command
    positional: list[str]
    named: dict[str, Any]


def flag(parameter: str) -> str:
    return "--" + parameter.rstrip("_").replace("_", "-")


def load(words: list[str]) -> Command | None:
    """The command that these words name, such as ["teams", "add-member"]."""
    if not all(word.isascii() and word.islower() and word.replace("-", "").isalpha() for word in words):
        return None
    parts = [word.replace("-", "_") for word in words]
    path = os.path.join(commands.__path__[0], *parts)
    if not (os.path.isdir(path) or os.path.isfile(f"{path}.py")):
        return None
    module = __import__(".".join([commands.__name__, *parts]), fromlist=["command"])
    found: Command | None = getattr(module, "command", None)
    return found


def bind(arguments: list[str]) -> Call | None:
    for length in (2, 1):
        if len(arguments) >= length and (function := load(arguments[:length])):
            return _bind(function, arguments[length:])
    return None


def _bind(function: Command, words: list[str]) -> Call | None:
    defaults: dict[str, Any] = function.__kwdefaults__ or {}
    parameters = {flag(name): name for name in defaults}
    positional: list[str] = []
    named: dict[str, Any] = {}
    rest = iter(words)
    for word in rest:
        if word == "--" and (function.__code__.co_argcount or function.__code__.co_flags & _VARARGS):
            positional += rest
        elif not word.startswith("-"):
            positional.append(word)
        elif (name := parameters.get(word)) is None or (name in named and defaults[name] != ()):
            return None
        elif defaults[name] is False:
            named[name] = True
        elif (value := next(rest, "-")).startswith("-"):
            return None
        else:
            named[name] = (*named.get(name, ()), value) if defaults[name] == () else value
    code = function.__code__
    least = code.co_argcount - len(function.__defaults__ or ())
    if len(positional) < least or (len(positional) > code.co_argcount and not code.co_flags & _VARARGS):
        return None
    return Call(function, positional, named)
