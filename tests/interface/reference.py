"""Writes docs/commands.md from the commands themselves: `python -m tests.interface.reference`."""

import inspect
from collections import Counter
from typing import get_args

from atm.cli import app, shortcut
from tests.world import REPOSITORY

PAGE = REPOSITORY / "docs" / "commands.md"
MARK = "<!-- The rest of this page is written by `python -m tests.interface.reference`. -->\n"
SHARED = """
## Shared flags and arguments

A command takes those that its usage line names, as well as those listed under it.
"""


def commands():
    """Each command's name, and its function."""
    names = [words for name in app.names() for words in [[name], *([name, each] for each in _inside(name))]]
    return {" ".join(words): function for words in names if (function := shortcut.load(words))}


def _inside(name):
    shortcut.load([name])
    return app.names(name)


def parts(function):
    """Each argument and flag as it stands in a usage line, as it stands in a list, and its help."""
    hints = app.annotations_of(function)
    for each in inspect.signature(function).parameters.values():
        help, *metavar = get_args(hints[each.name])[1:]
        if each.kind is each.KEYWORD_ONLY:
            word = " ".join([shortcut.flag(each.name), *metavar])
            usage = f"[{shortcut.flag(each.name)}]"
        else:
            word = metavar[0] if metavar else each.name.upper()
            required = each.default is each.empty
            usage = f"[{word}]..." if each.kind is each.VAR_POSITIONAL else word if required else f"[{word}]"
        if help:
            yield usage, word, help


def listed(rows):
    return "\n" + "".join(f"- `{word}`: {help}\n" for word, help in rows) if rows else ""


def section(name, function, shared):
    own = [(word, help) for _, word, help in parts(function) if (word, help) not in shared]
    usage = [usage for usage, word, help in parts(function) if not word.startswith("-") or (word, help) in shared]
    return f"\n## atm {name}\n\n`{' '.join(['atm', name, *usage])}`\n\n{inspect.getdoc(function)}\n{listed(own)}"


def page():
    uses = Counter((word, help) for function in commands().values() for _, word, help in parts(function))
    meanings = Counter(word for word, _ in uses)
    # One with several meanings is shared only in a meaning that is by far the most common.
    often = [(word, help) for (word, help), count in uses.items() if count > (1 if meanings[word] == 1 else 8)]
    shared = sorted((word, help) for word, help in often if word.startswith("-") or word == "ID")
    sections = [section(name, function, shared) for name, function in commands().items()]
    return "".join([PAGE.read_text().partition(MARK)[0], MARK, SHARED, listed(shared), *sections])


if __name__ == "__main__":
    PAGE.write_text(page())
