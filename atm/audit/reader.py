"""Reading the audit log across its rotated files, with no lock, while others write and rotate it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from atm.audit import audit_file
from atm.model import limits
from atm.store import files
from atm.store.layout import Root

_CHUNK = 256 * 1024
_LINE_BYTES = limits.MIB  # a longer line is no event; only enough of it is kept to fail as one


class AuditReader:
    """Files are known by inode and held open, so a rotation neither hides one nor shows it twice."""

    def __init__(self, root: Root) -> None:
        self._path = audit_file.path(root)
        self._open: dict[int, int] = {}  # inode: descriptor, oldest file first
        self._offsets: dict[int, int] = {}

    def __enter__(self) -> AuditReader:
        self._look()
        self._offsets = {inode: os.fstat(fd).st_size for inode, fd in self._open.items()}
        return self

    def __exit__(self, *_: object) -> None:
        for fd in self._open.values():
            os.close(fd)

    def earlier(self) -> Iterator[bytes]:
        """The lines that were there at the start, newest first."""
        for inode, fd in reversed(self._open.items()):
            end, rest = self._offsets[inode], b""
            while end:
                start = max(end - _CHUNK, 0)
                rest, *lines = (files.read_at(fd, end - start, start) + rest[:_LINE_BYTES]).split(b"\n")
                yield from reversed(lines)
                end = start
            yield rest

    def later(self) -> Iterator[bytes]:
        """The lines finished since the last call, oldest first. A slow writer may still add to a rotated file."""
        present = self._look()
        for inode, fd in list(self._open.items()):
            offset = self._offsets.get(inode, 0)
            offset = offset if offset <= os.fstat(fd).st_size else 0  # someone emptied it
            while chunk := files.read_at(fd, _LINE_BYTES, offset):
                taken = chunk.rfind(b"\n") + 1
                if not taken and len(chunk) < _LINE_BYTES:
                    break
                yield from chunk[:taken].split(b"\n")
                offset += taken or len(chunk)
            self._offsets[inode] = offset
            if inode not in present:
                os.close(self._open.pop(inode))
                del self._offsets[inode]

    def _look(self) -> set[int]:
        # Newest first: rotation moves files the same way, so it cannot slip one past.
        found: dict[int, int] = {}
        for age in range(audit_file.KEPT_FILES):
            try:
                fd = files.open_file(f"{self._path}.{age}" if age else self._path)
            except FileNotFoundError:
                continue
            inode = os.fstat(fd).st_ino
            if inode in found or inode in self._open:
                os.close(fd)
            found.setdefault(inode, self._open.get(inode, fd))
        self._open |= dict(reversed(found.items()))
        return set(found)
