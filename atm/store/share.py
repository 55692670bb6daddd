"""A team's shared files. Each lies in a folder named for its content, so none overwrites another."""

from __future__ import annotations

import os
from contextlib import suppress

from atm.model.ids import digest
from atm.store import files
from atm.store.layout import Team


def reference(name: str, content_digest: str) -> str:
    """What a message's `file` key holds: the file's place under share/."""
    return f"{content_digest[:16]}/{name}"


def path(team: Team, reference: str) -> str:
    """Raises ValueError for a reference that leads anywhere else."""
    folder, _, name = reference.partition("/")
    if not folder.isalnum() or name in ("", ".", "..") or any(char in name for char in "/\\\0"):
        raise ValueError(f"{reference[:80]!r} does not name an attachment")
    return team.folder("share").folder(folder).file(name)


def put(team: Team, name: str, content: bytes, content_digest: str | None = None) -> str:
    """Store the file durably, and return its reference."""
    place = reference(name, content_digest or digest(content))
    while True:
        target = path(team, place)
        with suppress(FileNotFoundError):  # `gc` is removing an unused earlier copy: try again
            if files.write_file(target, content, replace=False):
                return place
            if os.lstat(target).st_size == len(content) and files.read_file(target, len(content)) == content:
                os.utime(target)  # tells `gc` that it is in use again
                return place
            place = reference(name, digest(place))  # someone edited the earlier copy, and it stays theirs
