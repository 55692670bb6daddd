"""`--file`: a file in the sender's work tree is referred to, and any other is copied."""

from __future__ import annotations

import os
from collections.abc import Sequence

from atm.caller import Caller
from atm.mail.named_file import permitted_path
from atm.model import limits, records
from atm.model.address import Address
from atm.model.errors import BadFile, OverLimit
from atm.model.ids import digest
from atm.model.jsontext import Json
from atm.model.text import utf8_size
from atm.settings.sources import work_tree
from atm.store import files, share
from atm.store.layout import Team

_MOST_FILES = 100


class _File:
    """It is read and hashed once, and copied once for each team, however many members get it."""

    def __init__(self, path: str, *, by_path: bool, content: bytes | None) -> None:
        self.path = path
        self.by_path = by_path
        self.content = content  # read only if some recipient needs a copy
        self._digest = "" if content is None else digest(content)
        self._copies: dict[str, str] = {}  # by team folder

    @property
    def identity(self) -> str:
        return self.path if self.by_path else share.reference(os.path.basename(self.path), self._digest)

    def reference_in(self, team: Team, *, store: bool) -> str:
        name = os.path.basename(self.path).replace("\\", "_")
        if store and team.path not in self._copies:
            self._copies[team.path] = share.put(team, name, self.content or b"", self._digest)
        return self._copies.get(team.path) or share.reference(name, self._digest)


class Attachment:
    """The files of one message."""

    def __init__(self, attached: list[_File]) -> None:
        self._files = attached

    @property
    def identity(self) -> str:
        """What must be equal for a keyed repeat to be the same send."""
        return "\0".join(file.identity for file in self._files)

    def keys_for(self, caller: Caller, to: Address, text: str | None, *, store: bool) -> Json:
        """The `text` of the message for `to`, and the keys that name its copies. Only `store` makes the copies."""
        team, references = caller.root.team(to.team, to.machine), []
        for file in self._files:
            if file.content is None or (file.by_path and not to.machine):
                text = mention(text, file.path)
            else:
                references.append(file.reference_in(team, store=store))
                text = mention(text, share.path(team, references[-1]))
        return {"text": text} | records.file_keys(references)


def examine(caller: Caller, paths: Sequence[str], recipients: list[Address], *, copy: bool = False) -> Attachment:
    """With `copy`, even a file in the work tree is copied."""
    if len(paths) > _MOST_FILES:
        raise OverLimit(f"{len(paths)} files is more than {_MOST_FILES}", "Attach an archive of them.")
    top, remote = work_tree(os.path.realpath(caller.cwd)), any(to.machine for to in recipients)
    attached, size = [], 0
    for real, path in {permitted_path(caller, path, "--file"): path for path in paths}.items():
        utf8_size(real, "file's name")
        if not os.path.isfile(real):
            cause = "is not a regular file" if os.path.exists(real) else "does not exist"
            raise BadFile(f"--file {path} {cause}", "Name an existing file, or pipe the text in with --stdin.")
        by_path = not copy and top is not None and real.startswith(top.rstrip(os.sep) + os.sep)
        try:
            content = None if by_path and not remote else files.read_file(real, limits.FILE_BYTES, follow=True)
        except OSError as error:
            raise files.unreadable(error, path, BadFile) from None
        if (size := size + len(content or b"")) > limits.FILE_BYTES:
            raise OverLimit(f"the files to copy are more than {limits.FILE_BYTES} bytes in all", "Send them apart.")
        attached.append(_File(real, by_path=by_path, content=content))
    return Attachment(attached)


def mention(text: str | None, path: str) -> str:
    return (f"{text}\n\n" if text and text.strip() else "") + f"File reference: {path}"
