"""The changes of one set-up. They are worked out in memory, and then all are written or none is.

For each file that it edits, set-up keeps a note of what it added, so that removal can undo just that.
"""

from __future__ import annotations

import difflib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from atm.agents.setup import client_file, entries, hook_entries, jsonc
from atm.agents.setup.client_file import ClientFile
from atm.agents.setup.entries import Grant, Target
from atm.caller import Caller
from atm.git import links
from atm.model.errors import BadSettings, Failed, Refused
from atm.model.ids import digest
from atm.model.jsontext import Json, to_document
from atm.model.text import decode
from atm.settings import sources
from atm.store import files


class Change(NamedTuple):
    path: str
    change: str  # created, updated, removed or unchanged
    backup: str | None = None


class Plan:
    def __init__(self, caller: Caller) -> None:
        self._own_folder, self._environ = sources.own_folder(caller.home), caller.environ
        self._paths: list[str] = []  # as they were asked for, before links are followed
        self._files: dict[str, ClientFile] = {}
        self._own_files: dict[str, ClientFile] = {}

    def file(self, path: str) -> ClientFile:
        """A client's file, with the edits so far. Two links to one file are one."""
        real = os.path.realpath(path)
        self._paths.append(path)
        if real not in self._files:
            self._files[real] = ClientFile(path)
        return self._files[real]

    def _file_of(self, target: Target) -> ClientFile:
        file = self.file(target.path)
        file.trailing_commas = target.trailing_commas
        return file

    def own_file(self, *names: str) -> ClientFile:
        """One of atm's own, which is written with the others and not reported."""
        path = os.path.join(self._own_folder, *names)
        if path not in self._own_files:
            self._own_files[path] = ClientFile(path)
        return self._own_files[path]

    def add(self, target: Target, *, shared: bool = False, unnoted: bool = False) -> None:
        """`unnoted` says that a set-up which kept no note has been here."""
        file = self._file_of(target)
        if target.content is not None:
            if file.text is not None and entries.MARK not in file.text:
                raise BadSettings(f"{target.path} was not written by atm", "Nothing was changed. Move that file away.")
            file.text = target.content
            self._note_file(target, shared).text = to_document({"file": target.path}).decode()
            return
        if target.path.endswith(".json") and not target.comments and jsonc.has_comments(file.text_before):
            advice = "Nothing was changed. Take the comments out and try again."
            raise BadSettings(f"{target.path} has comments, so its client does not read it", advice)
        kept = self._note_file(target, shared)
        note, document = self._note(target, kept, unnoted), file.document
        missing = [grant for grant in target.grants if not grant.is_in(document)]
        note["added"] += [each for each in map(_noted, missing) if each not in note["added"]]
        for edit in (*target.edits, *(grant.edit for grant in missing)):
            file.edit(partial(edit, wanted=True))
        note["empty"] = [(keys, shell) for keys, shell in note["empty"] if entries.at(file.document, *keys)]
        if file.changed or kept.text is not None or target.grants:
            kept.text = to_document(note).decode()

    def take_out(self, target: Target, *, shared: bool = False, unnoted: bool = False) -> None:
        file = self._file_of(target)
        if target.content is not None:
            self._note_file(target, shared).text = None
            if entries.MARK in (file.text or ""):
                file.text = None
            return
        kept, before = self._note_file(target, shared), file.text
        note, kept.text = self._note(target, kept, unnoted), None

        def undo(document: Any) -> None:
            shells = [Grant(keys, shell, in_list=False) for keys, shell in note["empty"]]
            shells = [each for each in shells if each.is_in(document)]
            for edit in (*target.edits, *(Grant(*each).edit for each in note["added"])):
                edit(document, wanted=False)
            for shell in shells:  # the user's own empty lists and tables
                shell.edit(document, wanted=True)

        file.edit(undo)
        if file.text == before:
            return
        if (file.text or "").strip() in ("", "{}") and not note["existed"] and not os.path.islink(file.path):
            file.text = None

    def has_note(self, target: Target) -> bool:
        return self._note_file(target, shared=False).text is not None

    def changes(self) -> list[Change]:
        return [Change(file.path, _change(file)) for file in self._files.values()]

    def check(self) -> None:
        """Refuse, with what to change by hand, if a file cannot be written."""
        for path in dict.fromkeys(self._paths):
            if self.file(path).changed:
                links.check_writable(path, self._environ)
        stuck = [file for file in self._files.values() if file.changed and not _is_writable(file.path)]
        if stuck:
            raise Refused(
                f"cannot write {', '.join(_named(file.path) for file in stuck)}",
                "Nothing was changed. Add the lines marked + and drop those marked -, wherever that file comes from, "
                "then run this again:\n" + "\n".join(line for file in stuck for line in _difference(file)),
                code="ATM_CLIENT_SETTINGS_READ_ONLY",
            )

    def write(self) -> list[Change]:
        self.check()
        changes = [
            change._replace(backup=self._back_up(file))
            for change, file in zip(self.changes(), self._files.values(), strict=True)
        ]
        written: list[ClientFile] = []
        try:
            for file in (*self._own_files.values(), *self._files.values()):
                if file.changed:
                    written.append(file)
                    _store(file.path, None if file.text is None else file.text.encode("utf-8", "backslashreplace"))
        except BaseException as error:  # an interrupt too
            for file in reversed(written):
                with suppress(OSError):
                    _store(file.path, file.before)
            if isinstance(error, OSError):
                cause = f"cannot write {written[-1].path}: {error.strerror}"
                raise Failed(cause, "The other files were put back. Deal with the cause and try again.") from error
            raise
        return changes

    def _note_file(self, target: Target, shared: bool) -> ClientFile:
        return self.own_file("added", f"{digest(target.path, 'shared' if shared else target.owner)}.json")

    def _note(self, target: Target, kept: ClientFile, unnoted: bool) -> Json:
        file = self._file_of(target)
        if kept.text is not None and file.text is not None:
            return {"file": target.path, "existed": False, "empty": [], "added": []} | dict(kept.document)
        document, added = file.document, []
        if unnoted:
            present = [grant for grant in target.grants if grant.is_in(document)]
            # With every one there, this version set it up, in a folder that has since been moved or copied.
            ours = present if len(present) == len(target.grants) else [grant for grant in present if grant.unnoted]
            earlier = self._before_set_up(file.path) if target.edits else {}
            added = [_noted(grant) for grant in ours if not grant.is_in(earlier)]
        existed = file.before is not None and not unnoted
        return {"file": target.path, "existed": existed, "empty": [*_empty_shells(document)], "added": added}

    def _before_set_up(self, path: str) -> Any:
        """The latest backup of that file without atm's hooks."""
        folder = os.path.join(self._own_folder, "backups")
        for name in sorted(files.names_in(folder), reverse=True):
            with suppress(ValueError):
                data = ClientFile(os.path.join(folder, name)).before if name.endswith(os.path.basename(path)) else None
                if data is not None and name.endswith(_backup_name(path, data)):
                    document = client_file.parse(path, decode(data))
                    if not hook_entries.has_hooks(document):
                        return document
        return {}

    def _back_up(self, file: ClientFile) -> str | None:
        if file.before is None or not file.changed:
            return None
        # Not beside the file, where it could be committed with whatever secrets it holds.
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{_backup_name(file.path, file.before)}"
        files.write_file(backup := os.path.join(self._own_folder, "backups", name), file.before)
        return backup


def _backup_name(path: str, content: bytes) -> str:
    return f"{digest(path, content)[:8]}-{os.path.basename(path)}"


def _noted(grant: Grant) -> list[Any]:
    return [grant.keys, grant.value, grant.in_list]


def _empty_shells(table: Json) -> Iterator[tuple[list[str], Any]]:
    for key, value in table.items():
        if value in ([], {}):
            yield [key], value
        elif isinstance(value, dict):
            yield from (([key, *keys], shell) for keys, shell in _empty_shells(value))


def _change(file: ClientFile) -> str:
    if not file.changed:
        return "unchanged"
    if file.before is None:
        return "created"
    return "removed" if file.text is None else "updated"


def _is_writable(path: str) -> bool:
    """A file marked read-only counts as that, though a rename could replace it."""
    real = os.path.realpath(path)
    if os.path.exists(real) and not (os.access(real, os.W_OK) and os.stat(real).st_mode & stat.S_IWUSR):
        return False
    folder = os.path.dirname(real)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return os.access(folder, os.W_OK)


def _named(path: str) -> str:
    return f"{path} (a link to {os.path.realpath(path)})" if os.path.islink(path) else path


def _difference(file: ClientFile) -> Iterator[str]:
    before, after = file.text_before.splitlines(), (file.text or "").splitlines()
    return difflib.unified_diff(before, after, file.path, file.path, lineterm="", n=1)


def _store(path: str, content: bytes | None) -> None:
    """A file that is a link stays one, and keeps its mode. A folder that held nothing else goes with its file."""
    real = os.path.realpath(path)
    if content is not None:
        files.write_file(real, content, mode=stat.S_IMODE(os.stat(real).st_mode) if os.path.exists(real) else 0o600)
        return
    files.remove(real)
    folder = os.path.dirname(path)
    with suppress(OSError):
        if os.path.basename(folder).startswith("."):
            os.rmdir(folder)
        elif os.path.basename(above := os.path.dirname(folder)).startswith("."):
            os.rmdir(folder)
            os.rmdir(above)
