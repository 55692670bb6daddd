"""What settings can make atm run, and the project's files that each command names."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from atm.model.address import spelled
from atm.model.light_typing import NamedTuple
from atm.model.text import one_line
from atm.settings import sources
from atm.settings.values import PostSendHook, Settings
from atm.store.files import is_within

HOOKS, ARGS, CLIENT, TEAM, CHECK, SETUP = "hooks", "args", "client", "team", "check", "setup"
LINES = {CHECK: "land", SETUP: "worktrees"}  # each shell line's table

_SHELL_WORD = r"""(>[>|]?\s*)?((?:"[^"]*"|'[^']*'|\\.|[^\s;&|()<>`"'\\])+)"""
_SCRIPT = r".*\.(\w*sh|py|[cm]?[jt]s|rb|pl|php|lua|awk|jq|ps1|bat|cmd)"
_INTERPRETER = r"\.|source|(.*/)?(\w*sh|python[\d.]*|node|ruby|perl)"


class Command(NamedTuple):
    """One thing to approve. It is plain data, so that a member's window can be handed it."""

    kind: str
    shown: str  # for people
    file: str  # the project's settings
    rules: list[tuple[str, list[str]]]  # what is approved, and the words of it that may name files


def project_hooks(settings: Settings) -> list[PostSendHook]:
    return [hook for hook in settings.hooks if hook.source == settings.project_file]


def hooks(settings: Settings) -> Command | None:
    """The project's are approved together."""
    rules = [(_rule(each), each.command) for each in project_hooks(settings)]
    return Command(HOOKS, "post-send hooks", settings.project_file or "", rules) if rules else None


def args(settings: Settings, member: str) -> Command | None:
    name = spelled(member, list(settings.members)) or ""
    if not (file := _project_file(settings, f"members.{name}.args")) or not (words := settings.members[name].args):
        return None
    values = [word.partition("=")[2] for word in words]  # --settings=FILE names a file too
    rule = repr((name.lower(), settings.members[name].client, words))
    return Command(ARGS, one_line(shlex.join(words)), file, [(rule, [*words, *values])])


def value(kind: str, text: str, file: str) -> Command:
    """It covers no file: a check and a set-up line are there to run what agents write."""
    return Command(kind, one_line(text), file, [(repr((kind, text)), [])])


def chosen(settings: Settings, key: str, kind: str, text: str | None) -> Command | None:
    """The setting `key`, if it is the project's file that made it `text`."""
    return value(kind, text, file) if text and (file := _project_file(settings, key)) else None


def line(settings: Settings, kind: str) -> str | None:
    return settings.land.check if kind == CHECK else settings.worktrees.setup


def named_files(word: str, start: str, top: str) -> Iterator[tuple[str, str]]:
    """The files of the project at `top` that a word names when it is read in `start`: each path, and its name there.

    A member's worktree has its own copy of the project. Logs are left out, since running the command changes them.
    """
    names, folders = {word: None, **dict.fromkeys(_shell_words(word))}, [start]
    for before, name in pairwise(["", *names]):
        for path in [os.path.abspath(os.path.join(folder, name)) for folder in folders]:
            if before == "cd" and os.path.isdir(path) and len(folders) < 8:
                folders.append(path)
            is_log = name.endswith((".log", ".jsonl")) and not os.access(path, os.X_OK)
            if not is_log and (is_within(path, top) or is_within(os.path.realpath(path), top)):
                parts = os.path.relpath(path, top).split(os.sep)
                yield path, os.sep.join(parts[2:] if parts[0] == sources.WORKTREES else parts)


def state_of(hook: PostSendHook) -> str:
    """Changes when the rule does, or a program that it names. It reads no file, since every command comes here."""
    folder = os.path.realpath(os.path.dirname(hook.source))
    top, state = sources.work_tree(folder) or folder, [hook.source, _rule(hook)]
    words = [each for word in hook.command for each in (word, *_shell_words(word))]
    read = {name for before, name in pairwise(words) if re.fullmatch(_INTERPRETER, before)}
    for path, name in (each for word in hook.command for each in named_files(word, folder, top)):
        is_script = re.fullmatch(_SCRIPT, name) or os.path.basename(name) in map(os.path.basename, read)
        if os.path.isfile(path) and (is_script or os.access(path, os.X_OK)):
            info = os.stat(path)
            state.append(f"{info.st_ino} {info.st_size} {info.st_ctime_ns}")
    return " ".join(state)


def _shell_words(text: str) -> Iterator[str]:
    """As in `sh -c "scripts/x.sh; true"`, less those that output is sent to."""
    for redirection, word in re.findall(_SHELL_WORD, text):
        if not redirection:
            plain = re.sub(r"""["']|\\(.)""", r"\1", word)
            yield re.sub(r"^\$(\w+|\{\w+\}|\(.*\))/", "", plain)  # such as $PWD/x.sh
            if word[0] in "\"'":  # it may be a script itself
                yield from _shell_words(word[1:-1])


def _rule(hook: PostSendHook) -> str:
    return repr((hook.command, hook.recipients, hook.senders))


def _project_file(settings: Settings, key: str) -> str | None:
    return settings.project_file if settings.sources.get(key.lower()) == settings.project_file else None
