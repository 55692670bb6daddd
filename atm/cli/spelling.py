"""Other ways to type a command line. Each is rewritten to the usual one, and none is listed in the help."""

from __future__ import annotations

from atm.cli.shortcut import split

# Agents may run some of these first words unasked, so each must lead only to a command that they may run unasked.
ALIASES = {
    ("inbox",): ["read"],
    ("done",): ["tasks", "done"],
    ("task",): ["tasks"],
    ("tasks", "list"): ["tasks"],
    ("tasks", "show"): ["show"],
}
_LEADING = {"--as": 2, "--team": 2, "--json": 1}  # and how many words each is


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
    understood = all(option[0] in line.flags() for option in line.options)
    if understood and line.takes_text() and len(line.positional) > count:
        line = line._replace(positional=[*line.positional[: count - 1], " ".join(line.positional[count - 1 :])])
        arguments = line.words()
    elif any(word.startswith("-") and " " in word for word in line.positional):
        arguments = line.words()  # typer would take such text for an option
    return [*line.name, *leading, *arguments[len(line.name) :]]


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
