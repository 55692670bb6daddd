"""What to say of a command line that was refused: the line that was probably meant, or else an example."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from difflib import get_close_matches

from atm.cli import help, shortcut, spelling
from atm.cli.shortcut import Line

_FLAG = re.compile(r"--[a-zA-Z][\w-]*(=.*)?|-[a-zA-Z]", re.DOTALL)
_DASHED = "\0"  # put before text that starts with -, while the line is split. No argument can hold it
_LONGEST_WORD = 200  # a longer one is not said back
# What other tools call a command or an option that atm has.
_FOR_TASKS = {
    **dict.fromkeys(("complete", "finish", "close"), ("tasks", "done")),
    **dict.fromkeys(("take", "claim"), ("tasks", "next")),
    "create": ("tasks", "add"),
    "accept": ("ack",),
}
_AFTER_TASKS = {
    **_FOR_TASKS,
    **dict.fromkeys(("stop", "kill", "delete", "remove", "rm"), ("tasks", "cancel")),
    **dict.fromkeys(("assign", "move"), ("tasks", "reassign")),
    "start": ("ack",),
    "ls": ("tasks",),
}
_COMMANDS = {
    **_FOR_TASKS,
    **dict.fromkeys(("list", "ls", "check", "mail", "messages", "receive"), ("read",)),
    **dict.fromkeys(("message", "msg", "tell", "post"), ("send",)),
    **dict.fromkeys(("start", "launch", "spawn", "resume"), ("up",)),
    **dict.fromkeys(("stop", "kill", "shutdown"), ("down",)),
    **dict.fromkeys(("attach", "dashboard"), ("top",)),
    "answer": ("reply",),
    "who": ("status",),
    "version": ("--version",),
}
_OPTIONS = {
    "--task": "--task-id",
    "--attach": "--file",
    "--subject": "--summary",
    "--wait": "--timeout",
    "--to": "--for",
    "-n": "--limit",
}
# Options that stand for an argument, and the names that commands have for it.
_ARGUMENTS = {
    "--to": ("to",),
    **dict.fromkeys(("--id", "--task", "--task-id", "--message-id"), ("id",)),
    **dict.fromkeys(
        ("--text", "--message", "--body", "--note", "--reason", "--question", "-m"), ("text", "note", "reason", "reply")
    ),
}


def advice(arguments: list[str], command: str) -> str:
    """`command` is as much of the line as was understood, such as "tasks done"."""
    for meant in _guesses(arguments):
        if meant != arguments and _is_valid(meant):
            words = [word if len(word) <= _LONGEST_WORD and word.isprintable() else "TEXT" for word in meant]
            return f"Did you mean: atm {shlex.join(words)}"
    see = f"See `{' '.join(['atm', *command.split(), '--help'])}`."
    return f"{see} For example: {example}" if (example := help.example(command)) else see


def _is_valid(arguments: list[str]) -> bool:
    return arguments == ["--version"] or shortcut.bind(spelling.usual(arguments)) is not None


def _guesses(arguments: list[str]) -> Iterator[list[str]]:
    for named in (arguments, *_other_commands(arguments)):
        yield named
        if line := shortcut.split(named):
            yield _mended(line, named[len(line.name) :])


def _other_commands(arguments: list[str]) -> Iterator[list[str]]:
    known = [name for name in help.ORDER if shortcut.load(name.split())]
    if not arguments or " ".join(arguments[:2]) in known:
        return
    first, *rest = arguments
    inner = [name.split()[1] for name in known if name.startswith(f"{first} ")]
    if inner:
        for at, word in enumerate(rest):
            others = [*rest[:at], *rest[at + 1 :]]
            if word in inner:  # after an option or an id
                yield [first, word, *others]
            elif at == 0:
                if first == "tasks" and word in _AFTER_TASKS:
                    yield [*_AFTER_TASKS[word], *others]
                yield from ([first, near, *others] for near in get_close_matches(word, inner, n=1, cutoff=0.7))
    elif first not in known:
        typed = first.lower()
        if typed in _COMMANDS:
            yield [*_COMMANDS[typed], *rest]
        yield from ([*name.split(), *rest] for name in known if name.endswith(f" {typed}"))
        tops = [name for name in known if " " not in name]
        yield from ([near, *rest] for near in get_close_matches(typed, tops, n=1, cutoff=0.7))


def _mended(line: Line, typed: list[str]) -> list[str]:
    """The line with each unknown option replaced by what it probably stands for."""
    unknown = [word for word, *_ in line.options if word not in line.flags()]
    meant = {word: _meant(line, word) for word in unknown}
    places = {flag: at for at, name in enumerate(line.parameters()) for flag in _ARGUMENTS if name in _ARGUMENTS[flag]}
    places = {flag: at for flag, at in places.items() if flag not in line.flags()}
    mended = shortcut.split([*line.name, *(meant.get(word, word) for word in typed)], also_valued=places)
    if mended is None or mended.name != line.name:
        return [*line.name, *typed]
    positional = [word.removeprefix(_DASHED) for word in mended.positional]
    options = [[word.removeprefix(_DASHED) for word in option] for option in mended.options]
    for at, value in sorted((places[word], "".join(value)) for word, *value in options if word in places):
        positional.insert(at, value)
    return mended._replace(positional=positional, options=[each for each in options if each[0] not in places]).words()


def _meant(line: Line, word: str) -> str:
    flag, equals, value = word.partition("=")
    if not _FLAG.fullmatch(word) and line.takes_text():
        return _DASHED + word
    if _OPTIONS.get(flag) in line.flags():
        return _OPTIONS[flag] + equals + value
    if set(_ARGUMENTS.get(flag, ())) & set(line.parameters()):
        return word
    near = get_close_matches(flag.lower().replace("_", "-"), list(line.flags()), n=1, cutoff=0.75)
    return near[0] + equals + value if near else word
