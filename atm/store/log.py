"""An append-only file of lines: the one append, and a bounded way to read it back."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from atm.model import limits, records
from atm.model.ids import checksum, digest
from atm.model.light_typing import NamedTuple
from atm.model.records import Record
from atm.store import files

_CHUNK = 256 * 1024
_EDGE = 256


class Cursor(NamedTuple):
    """A place in one particular log. Inodes and lengths recur, so the mark covers content too."""

    offset: int = 0
    mark: str = ""


class Line(NamedTuple):
    offset: int
    end: int
    data: bytes | None  # None when it is longer than any record may be
    whole: bool  # it ends in LF

    def record(self) -> Record:
        """Raises ValueError for a damaged line."""
        if self.data is None:
            raise ValueError(f"longer than {limits.LINE_BYTES} bytes")
        return records.parse(self.data)

    @property
    def blank(self) -> bool:
        return self.data is not None and not self.data.removeprefix(b"\xef\xbb\xbf").strip()


class Log:
    """The file as it was when opened. It stays readable even if `gc` replaces it. Missing is empty."""

    def __init__(self, path: str, *, writable: bool = False) -> None:
        self.path = path
        self.size = self._inode = 0
        try:
            self._fd = files.open_file(path, os.O_RDWR | os.O_APPEND | os.O_CREAT if writable else os.O_RDONLY)
        except FileNotFoundError:
            if writable:
                raise
            self._fd = -1
        else:
            info = os.fstat(self._fd)
            self.size, self._inode = info.st_size, info.st_ino

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def append(self, data: bytes) -> None:
        """Add whole lines durably, or nothing. The caller holds the lock. With no data, only syncs."""
        try:
            if not self.size:
                # Before the first byte, so that a non-empty file is always one whose name is durable.
                files.sync_folder(os.path.dirname(self.path))
            elif data and self.read(self.size - 1, self.size) != b"\n":
                data = b"\n" + data  # a torn tail costs its own line, not ours
            files.write_all(self._fd, data)
            files.sync(self._fd)
        except BaseException as error:
            with suppress(OSError):
                os.ftruncate(self._fd, self.size)
            if isinstance(error, OSError):
                error.filename = self.path
            raise
        self.size += len(data)

    def read(self, start: int, end: int) -> bytes:
        return files.read_at(self._fd, end - start, start) if end > start else b""

    def lines(self, start: int = 0) -> Iterator[Line]:
        """Every line from `start`, split on LF alone, in bounded memory."""
        parts: list[bytes] = []
        position = start
        while chunk := self.read(position, min(position + _CHUNK, self.size)):
            *ended, rest = chunk.split(b"\n")
            for piece in ended:
                position += len(piece) + 1
                if position - start > limits.LINE_BYTES:
                    yield Line(start, position, None, True)
                else:
                    yield Line(start, position, b"".join([*parts, piece]) if parts else piece, True)
                start, parts = position, []
            position += len(rest)
            parts = [*parts, rest] if position - start <= limits.LINE_BYTES else []
        if position > start:
            yield Line(start, position, b"".join(parts) if parts else None, False)

    def cursor(self, offset: int) -> Cursor:
        """A place for a cache to remember."""
        sums = b".".join(map(checksum, self._edges(offset))).decode()
        return Cursor(offset, f"{self._inode}.{sums}" if offset else "")

    def lasting_cursor(self, offset: int) -> Cursor:
        """A place that is stored for good, and that decides what has been sent."""
        return Cursor(offset, digest(str(self._inode), *self._edges(offset)) if offset else "")

    def holds(self, cursor: Cursor) -> bool:
        """Whether `cursor` was taken from this log, rather than one that it replaced."""
        take = self.cursor if "." in cursor.mark else self.lasting_cursor
        return cursor.offset <= self.size and take(cursor.offset) == cursor

    def _edges(self, offset: int) -> tuple[bytes, bytes]:
        # The head holds the first id, or the generation that `gc` wrote.
        return self.read(0, min(_EDGE, offset)), self.read(max(offset - _EDGE, 0), offset)
