"""Writes docs/commands.md from the commands themselves: `python -m tests.interface.reference`."""

import inspect
from typing import get_args

from atm.cli import app, shortcut
from tests.world import REPOSITORY

PAGE = REPOSITORY / "docs" / "commands.md"
MARK = "<!-- The rest of this page is written by `python -m tests.interface.reference`. -->\n"
COMMON = {"as_", "team", "json"}


def commands():
    """Each command's name, and its function."""
    names = [words for name in app.names() for words in [[name], *([name, each] for each in _inside(name))]]
    return {" ".join(words): function for words in names if (function := shortcut.load(words))}


def _inside(name):
    shortcut.load([name])
    return app.names(name)


def section(name, function):
    hints = app.annotations_of(function)
    usage, rows = [f"atm {name}"], []
    for each in inspect.signature(function).parameters.values():
        help, *metavar = get_args(hints[each.name])[1:]
        if each.kind is not each.KEYWORD_ONLY:
            word = (metavar[0] if metavar else each.name.upper()) + "..." * (each.kind is each.VAR_POSITIONAL)
            usage.append(word if each.default is each.empty and each.kind is not each.VAR_POSITIONAL else f"[{word}]")
        else:
            word = " ".join([shortcut.flag(each.name), *metavar])
            if each.name in COMMON:
                usage.append(f"[{word}]")
                continue
        if help:
            rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{word}`", help)) + " |")
    table = "\n\n| | |\n|---|---|\n" + "\n".join(rows) if rows else ""
    return f"\n## atm {name}\n\n{inspect.getdoc(function)}\n\n`{' '.join(usage)}`{table}\n"


def page():
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(section(*each) for each in commands().items())


if __name__ == "__main__":
    PAGE.write_text(page())
