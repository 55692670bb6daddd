"""Other ways to type a command line. Each is rewritten to the usual one, and none is listed in the help."""

from __future__ import annotations

from atm.cli import shortcut
from atm.cli.shortcut import Command
from atm.model.light_typing import NamedTuple

# Agents may run some of these first words unasked, so each must lead only to a command that they may run unasked.
ALIASES = {
    ("inbox",): ["read"],
    ("done",): ["tasks", "done"],
    ("task",): ["tasks"],
    ("tasks", "list"): ["tasks"],
    ("tasks", "show"): ["show"],
}
_TEXT = ("text", "reply", "note", "reason")
_LEADING = {"--as": 2, "--team": 2, "--json": 1}  # and how many words each is


class Line(NamedTuple):
    """A command line in its parts. An option is its flag, and its value if it takes one."""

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

    def takes_text(self) -> bool:
        return any(name in _TEXT for name in self.parameters()[-1:])


def usual(arguments: list[str]) -> list[str]:
    leading: list[str] = []
    while arguments and (flag := arguments[0].partition("=")[0]) in _LEADING:
        length = _LEADING[flag] if flag == arguments[0] else 1
        leading, arguments = leading + arguments[:length], arguments[length:]
    if arguments[:1] == ["help"]:
        return _help(_unaliased(arguments[1:]))
    arguments = _unaliased(arguments)
    if arguments[:1] == ["log"] and all(word.startswith("--") and word != "--help" for word in arguments[1:2]):
        arguments = ["log", "snapshot", *arguments[1:]]
    if (line := split(arguments)) is None:
        return arguments or leading
    count = len(line.parameters())
    flags = {shortcut.flag(name) for name in line.function.__kwdefaults__ or ()}
    understood = all(option[0].partition("=")[0] in flags for option in line.options)
    if understood and line.takes_text() and len(line.positional) > count:
        line = line._replace(positional=[*line.positional[: count - 1], " ".join(line.positional[count - 1 :])])
        arguments = line.words()
    return [*line.name, *leading, *arguments[len(line.name) :]]


def split(arguments: list[str]) -> Line | None:
    """None unless it starts with a command. A flag that the command lacks is taken to have no value."""
    for length in (2, 1):
        if len(arguments) >= length and (function := shortcut.load(arguments[:length])):
            break
    else:
        return None
    line = Line(arguments[:length], function, [], [])
    valued = {shortcut.flag(name) for name, default in (function.__kwdefaults__ or {}).items() if default is not False}
    rest = iter(arguments[length:])
    for word in rest:
        if word == "--":
            line.positional.extend(rest)
        elif word == "-" or not word.startswith("-"):
            line.positional.append(word)
        elif word in valued and (value := next(rest, None)) is not None:
            line.options.append([word, value])
        else:
            line.options.append([word])
    return line


def _unaliased(arguments: list[str]) -> list[str]:
    for typed, meant in ALIASES.items():
        if tuple(arguments[: len(typed)]) == typed:
            arguments = [*meant, *arguments[len(typed) :]]
    return arguments


def _help(topic: list[str]) -> list[str]:
    """Only a command's name is passed on, so that `help` can run nothing."""
    if line := split(topic):
        return [*line.name, "--help"]
    return [*(word for word in topic[:1] if word.isalpha()), "--help"]
