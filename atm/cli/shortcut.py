"""Bind a plainly well-formed call straight to its command, without loading typer.

Anything else (help, a mistake, an unusual spelling) is left to typer. Both read the same signature.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from itertools import islice

from atm.cli import commands
from atm.model.light_typing import Any, NamedTuple

Command = Callable[..., int | None]
_TEXT = ("text", "reply", "note", "reason")
_VARARGS = 0x04  # inspect.CO_VARARGS; importing inspect would cost more than the command


class Call(NamedTuple):
    function: Command
    positional: list[str]
    named: dict[str, Any]


class Line(NamedTuple):
    """A command line in its parts. An option is its flag, and its value if it has one."""

    name: list[str]
    function: Command
    positional: list[str]
    options: list[list[str]]

    def words(self) -> list[str]:
        options = [word for option in self.options for word in option]
        if any(word.startswith("-") for word in self.positional):
            return [*self.name, *options, "--", *self.positional]
        return [*self.name, *self.positional, *options]

    def parameters(self) -> tuple[str, ...]:
        return self.function.__code__.co_varnames[: self.function.__code__.co_argcount]

    def flags(self) -> dict[str, str]:
        """Each that the command has, and the parameter that it sets."""
        return {flag(name): name for name in self.function.__kwdefaults__ or ()}

    def takes_text(self) -> bool:
        return any(name in _TEXT for name in self.parameters()[-1:])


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


def split(arguments: list[str], also_valued: Collection[str] = ()) -> Line | None:
    """None unless it starts with a command. A flag that the command lacks has no value, unless it is `also_valued`."""
    for length in (2, 1):
        if len(arguments) >= length and (function := load(arguments[:length])):
            break
    else:
        return None
    line = Line(arguments[:length], function, [], [])
    valued = {flag(name) for name, default in (function.__kwdefaults__ or {}).items() if default is not False}
    valued.update(also_valued)
    rest = iter(arguments[length:])
    for word in rest:
        start, equals, value = word.partition("=")
        if word == "--":
            line.positional.extend(rest)
        elif start in valued:
            line.options.append([start, value] if equals else [start, *islice(rest, 1)])
        elif word == "-" or not word.startswith("-") or " " in word or "\n" in word:
            line.positional.append(word)
        else:
            line.options.append([word])
    return line


def bind(arguments: list[str]) -> Call | None:
    if (line := split(arguments)) is None:
        return None
    defaults: dict[str, Any] = line.function.__kwdefaults__ or {}
    named: dict[str, Any] = {}
    flags = line.flags()
    for word, *value in line.options:
        if (name := flags.get(word)) is None or (name in named and defaults[name] != ()):
            return None
        if defaults[name] is False:
            named[name] = True
        elif not value:
            return None
        else:
            named[name] = (*named.get(name, ()), *value) if defaults[name] == () else value[0]
    code, given = line.function.__code__, len(line.positional)
    least = code.co_argcount - len(line.function.__defaults__ or ())
    if given < least or (given > code.co_argcount and not code.co_flags & _VARARGS):
        return None
    return Call(line.function, line.positional, named)
