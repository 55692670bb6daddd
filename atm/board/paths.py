"""The files and folders that a task says it will touch. They are advice to the board, and lock no file."""

from __future__ import annotations

import os
import posixpath
from bisect import bisect_left, insort
from collections.abc import Iterable

from atm.model import limits
from atm.model.errors import OverLimit, Refused

_PATH_CHARS = 1000


def check(paths: Iterable[str], top: str) -> list[str]:
    """Each path relative to the repository's root `top`, in one spelling."""
    clean: dict[str, None] = {}
    for typed in paths:
        path = typed.strip().replace("\\", "/")
        if not path or len(path) > _PATH_CHARS or not path.isprintable():
            raise Refused(f"{typed[:80]!r} is not a path", f"Use 1 to {_PATH_CHARS} printable characters.")
        if "*" in path or "?" in path:
            raise Refused(f"the path {typed!r} is a pattern", "Name the file, or the folder that holds the files.")
        if path.startswith(("/", "~/")):
            path = os.path.relpath(os.path.realpath(os.path.expanduser(path)), os.path.realpath(top))
        path = posixpath.normpath(path)
        if path.split("/")[0] == ".." or path[1:3] == ":/":
            raise Refused(f"the path {typed!r} is outside the repository", f"Write it relative to {top}.")
        clean[path] = None
    if len(clean) > limits.TASK_PATHS:
        raise OverLimit(f"{len(clean)} paths is more than {limits.TASK_PATHS}", "Name the folders that hold them.")
    return list(clean)


class HeldPaths:
    """Which task holds each path. Letter case is ignored, as macOS does."""

    def __init__(self) -> None:
        self._holder: dict[str, str] = {}
        self._sorted: list[str] = []  # so that those below a folder lie together

    def add(self, task_id: str, paths: Iterable[str]) -> None:
        for path in map(_as_folder, paths):
            insort(self._sorted, path)
            self._holder[path] = task_id

    def holders(self, paths: Iterable[str]) -> list[str]:
        """Tasks that hold one of these paths, or one above or below it."""
        found: list[str | None] = []
        for path in map(_as_folder, paths) if self._holder else ():
            found += [self._holder.get(path[: at + 1]) for at, char in enumerate(path) if char == "/"]
            at = bisect_left(self._sorted, path)
            found += [self._holder[each] for each in self._sorted[at : at + 1] if each.startswith(path)]
        return [task_id for task_id in dict.fromkeys(found) if task_id]


def _as_folder(path: str) -> str:
    return "/" if path == "." else f"/{path.casefold()}/"
