"""`--file`: a file in the sender's work tree is referred to, and any other is copied."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.model import limits
from atm.model.address import Address
from atm.model.errors import BadFile
from atm.model.light_typing import NamedTuple
from atm.model.text import utf8_size
from atm.settings.sources import work_tree
from atm.store import files, share


class Attachment(NamedTuple):
    path: str
    in_work_tree: bool
    content: bytes | None  # read only if some recipient needs a copy

    @property
    def identity(self) -> str:
        """What must be equal for a keyed repeat to be the same send."""
        return self.path if self.in_work_tree else share.reference(os.path.basename(self.path), self.content or b"")


def examine(caller: Caller, path: str, recipients: list[Address]) -> Attachment:
    if "\0" in path:
        raise BadFile("the file's name holds a NUL character")
    real = os.path.realpath(os.path.join(caller.cwd, os.path.expanduser(path)))
    utf8_size(real, "file's name")
    if not os.path.isfile(real):
        cause = "is not a regular file" if os.path.exists(real) else "does not exist"
        raise BadFile(f"--file {path} {cause}", "Name an existing file, or pipe the text in with --stdin.")
    top = work_tree(os.path.realpath(caller.cwd))
    inside = top is not None and real.startswith(top.rstrip(os.sep) + os.sep)
    if inside and not any(to.machine for to in recipients):
        return Attachment(real, True, None)
    try:
        return Attachment(real, inside, files.read_file(real, limits.FILE_BYTES, follow=True))
    except OSError as error:
        raise BadFile(f"cannot read {path}: {error.strerror}", "Check its permissions.") from None


def place(caller: Caller, file: Attachment, to: Address, *, dry_run: bool) -> tuple[str, str | None]:
    """The path that `to` should open, and the message's `file` key if that is a copy."""
    if file.content is None or (file.in_work_tree and not to.machine):
        return file.path, None
    team, name = caller.root.team(to.team, to.machine), os.path.basename(file.path).replace("\\", "_")
    reference = share.reference(name, file.content) if dry_run else share.put(team, name, file.content)
    return share.path(team, reference), reference


def mention(text: str | None, path: str) -> str:
    return (f"{text}\n\n" if text and text.strip() else "") + f"File reference: {path}"
