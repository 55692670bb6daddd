"""`--file`: a file in the sender's work tree is referred to, and any other is copied."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.mail.named_file import permitted_path
from atm.model import limits
from atm.model.address import Address
from atm.model.errors import BadFile
from atm.model.ids import digest
from atm.model.jsontext import Json
from atm.model.text import utf8_size
from atm.settings.sources import work_tree
from atm.store import files, share


class Attachment:
    """It is read and hashed once, and copied once for each team, however many members get it."""

    def __init__(self, path: str, *, in_work_tree: bool, content: bytes | None) -> None:
        self._path = path
        self._in_work_tree = in_work_tree
        self._content = content  # read only if some recipient needs a copy
        self._digest = "" if content is None else digest(content)
        self._copies: dict[str, str] = {}  # by team folder

    @property
    def identity(self) -> str:
        """What must be equal for a keyed repeat to be the same send."""
        return self._path if self._in_work_tree else share.reference(os.path.basename(self._path), self._digest)

    def keys_for(self, caller: Caller, to: Address, text: str | None, *, store: bool) -> Json:
        """The `text` of the message for `to`, and its `file` if that is a copy. Only `store` makes the copy."""
        if self._content is None or (self._in_work_tree and not to.machine):
            return {"text": mention(text, self._path)}
        team, name = caller.root.team(to.team, to.machine), os.path.basename(self._path).replace("\\", "_")
        if store and team.path not in self._copies:
            self._copies[team.path] = share.put(team, name, self._content, self._digest)
        reference = self._copies.get(team.path) or share.reference(name, self._digest)
        return {"text": mention(text, share.path(team, reference)), "file": reference}


def examine(caller: Caller, path: str, recipients: list[Address]) -> Attachment:
    real = permitted_path(caller, path, "--file")
    utf8_size(real, "file's name")
    if not os.path.isfile(real):
        cause = "is not a regular file" if os.path.exists(real) else "does not exist"
        raise BadFile(f"--file {path} {cause}", "Name an existing file, or pipe the text in with --stdin.")
    top = work_tree(os.path.realpath(caller.cwd))
    inside = top is not None and real.startswith(top.rstrip(os.sep) + os.sep)
    if inside and not any(to.machine for to in recipients):
        return Attachment(real, in_work_tree=True, content=None)
    try:
        return Attachment(real, in_work_tree=inside, content=files.read_file(real, limits.FILE_BYTES, follow=True))
    except OSError as error:
        raise BadFile(f"cannot read {path}: {error.strerror}", "Check its permissions.") from None


def mention(text: str | None, path: str) -> str:
    return (f"{text}\n\n" if text and text.strip() else "") + f"File reference: {path}"
