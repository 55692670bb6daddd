"""The record of what the person has approved. It lies beside the user's settings, out of an agent's reach."""

from __future__ import annotations

import os
from contextlib import suppress

from atm.model.errors import BadFile
from atm.model.ids import digest
from atm.settings import commands, sources
from atm.settings.commands import Command
from atm.store import files

_SCRIPT_BYTES = 64 * 1024 * 1024


def has(home: str, command: Command, start: str | None = None) -> bool:
    """`start` is the folder in which it will run, if not that of its settings."""
    return any(map(os.path.exists, _paths(home, command, start)))


def add(home: str, command: Command) -> None:
    paths = _paths(home, command)
    if command.kind == commands.ARGS:  # from a worktree, ../../ leads to the project's own files
        top, inner = _place(command)
        paths += _paths(home, command, os.path.join(top, sources.WORKTREES, "any", inner), originals=True)
    for path in dict.fromkeys(paths):
        files.write_file(path, os.fsencode(f"{command.file}\n"))


def _paths(home: str, command: Command, start: str | None = None, *, originals: bool = False) -> list[str]:
    """Files named for the repository, the rules and the files that their words name. Any one of them is an approval."""
    top, inner = _place(command)
    start = os.path.realpath(start or os.path.join(top, inner))
    parts = [rule for rule, _ in command.rules]
    for word in (word for _, words in command.rules for word in words):
        for path, name in commands.named_files(word, start, top):
            path = os.path.join(top, name) if originals else path
            if os.path.isfile(path) and (content := files.read_file(path, _SCRIPT_BYTES, follow=True)):
                parts.append(digest(name, content))
    places = [(repository, inner) for repository in _repository_names(top)]
    names = [digest(*sorted(digest(part) for part in (*place, *parts)), *place) for place in places]
    return [os.path.join(sources.own_folder(home), "approved", name) for name in names]


def _place(command: Command) -> tuple[str, str]:
    """The top of the work tree that holds its settings, and their folder from there."""
    folder = os.path.realpath(os.path.dirname(command.file))
    top = sources.work_tree(folder) or folder
    return top, os.path.relpath(folder, top)


def _repository_names(top: str) -> list[str]:
    """This work tree, and what it shares with the others if the repository agrees that it is one of them."""
    if common := sources.shared_git_folder(top):
        listed = os.path.join(common, "worktrees")
        for name in files.names_in(listed) if os.path.isdir(listed) else ():
            with suppress(OSError, BadFile):
                back = os.fsdecode(files.read_file(os.path.join(listed, name, "gitdir"), follow=True) or b"")
                if os.path.realpath(os.path.join(listed, name, back.strip())) == os.path.join(top, ".git"):
                    main = sources.main_work_tree(top)
                    return [main] if main else [top, common]
    return [top]
