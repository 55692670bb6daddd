"""Private, durable files that never follow a link, and what to tell the user when they fail."""

from __future__ import annotations

import errno
import os
import stat
import sys

from atm.model import limits
from atm.model.errors import AtmError, BadFile, Failed, UnknownTeam

READ_ONLY = "ATM_MAILBOX_LOCK_READ_ONLY_FILESYSTEM"
_TEAMS = os.path.join(os.sep, ".atm", "teams")
_OUT_OF_FILES = (errno.EMFILE, errno.ENFILE)
# O_NONBLOCK lets us open a FIFO, see what it is and refuse it, without hanging.
_NO_WAIT = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)


def not_plain(path: str) -> BadFile:
    return BadFile(
        f"{path} is a link or not the kind of file that belongs there",
        "atm follows no link and reads no device in its mail root. Put the real file or folder there.",
    )


def open_file(path: str, flags: int = os.O_RDONLY) -> int:
    """Open a regular file in the mail root. With O_CREAT, missing folders are made too."""
    try:
        try:
            fd = os.open(path, flags | _NO_WAIT | _NO_FOLLOW, 0o600)
        except FileNotFoundError:
            if not flags & os.O_CREAT:
                raise
            _make_parent(path)
            fd = os.open(path, flags | _NO_WAIT | _NO_FOLLOW, 0o600)
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.EISDIR, errno.ENXIO):
            raise not_plain(path) from None
        raise
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        raise not_plain(path)
    return fd


def is_folder(path: str) -> bool:
    """Whether a folder in the mail root exists. Anything else in its place is refused."""
    try:
        mode = os.lstat(path).st_mode
    except FileNotFoundError:
        return False
    if not stat.S_ISDIR(mode):
        raise not_plain(path)
    return True


def make_folder(path: str) -> None:
    if os.path.isdir(path):
        return
    parent = _make_parent(path)
    try:
        os.mkdir(path, 0o700)
    except FileExistsError:
        if not os.path.isdir(path):
            raise
    sync_folder(parent)


def _make_parent(path: str) -> str:
    """A team's folder is made only on purpose: a lock or a cache must not bring back one that was just moved."""
    parent = os.path.dirname(path)
    if os.path.dirname(parent).endswith(_TEAMS) and not os.path.isdir(parent):
        raise UnknownTeam(f"{parent} was moved or removed", "See `atm teams` and `atm doctor`.")
    make_folder(parent)
    return parent


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def read_file(path: str, limit: int = limits.CONFIG_BYTES, *, follow: bool = False) -> bytes | None:
    """A whole file, or None if there is none. `follow` is for the user's own files, outside the root."""
    try:
        fd = os.open(path, os.O_RDONLY | _NO_WAIT) if follow else open_file(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        info = os.fstat(fd)
        if not stat.S_ISREG(info.st_mode):
            raise BadFile(f"{path} is not a regular file", "Name a file, not a folder, pipe or device.")
        if info.st_size > limit:
            raise BadFile(f"{path} is larger than {limit} bytes", "Use a smaller file.")
        return os.read(fd, info.st_size)
    finally:
        os.close(fd)


def stamp(path: str) -> list[int]:
    """What differs once a file has been written or replaced. Empty if there is none, and the same after JSON."""
    try:
        info = os.lstat(path)
    except OSError:
        return []
    return [info.st_size, info.st_mtime_ns, info.st_ino]


def changed_at(path: str) -> int:
    """In milliseconds, or 0 if there is no such file."""
    try:
        return os.lstat(path).st_mtime_ns // 1_000_000
    except FileNotFoundError:
        return 0


def read_at(fd: int, size: int, offset: int) -> bytes:
    if sys.platform == "win32":
        os.lseek(fd, offset, os.SEEK_SET)
        return os.read(fd, size)
    return os.pread(fd, size, offset)


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]


def sync(fd: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # A plain fsync on macOS stops at the drive's cache. Not every file system knows this call.
        try:
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
        except OSError:
            os.fsync(fd)
    else:
        os.fsync(fd)


def sync_folder(path: str) -> None:
    if sys.platform != "win32":
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)


def touch(path: str) -> bool:
    """Durably make an empty file unless one is there. Says whether it was made."""
    try:
        os.close(open_file(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    sync_folder(os.path.dirname(path))
    return True


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        return


def aside(path: str) -> str:
    """A fresh name beside `path` for a file that is not ready. A crash can leave one; `gc` sweeps them."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.tmp")


def write_file(path: str, data: bytes, *, replace: bool = True, durable: bool = True, mode: int = 0) -> bool:
    """Publish a whole file in one step. Without `replace`, an existing one wins and the result is False."""
    temporary = aside(path)
    try:
        fd = open_file(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            write_all(fd, data)
            if durable:
                sync(fd)
        finally:
            os.close(fd)
        if mode:
            os.chmod(temporary, mode)
        if replace:
            rename(temporary, path)
        else:
            try:
                os.link(temporary, path)
            except FileExistsError:
                return False
    except OSError as error:
        error.filename = path
        raise
    finally:
        if os.path.lexists(temporary):
            remove(temporary)
    if durable:
        sync_folder(os.path.dirname(path))
    return True


def rename(source: str, target: str) -> None:
    if sys.platform == "win32":
        import time

        # Windows refuses while a reader has the target open.
        for _ in range(50):
            try:
                return os.replace(source, target)
            except PermissionError:
                time.sleep(0.02)
    os.replace(source, target)


def explain(error: OSError, root: str) -> AtmError:
    cause = f"{error.filename or root}: {error.strerror or error}"
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return Failed(
            f"cannot use {cause}",
            f"atm must be able to write {root}. Check its permissions. In an agent's sandbox, use atm's MCP tools; "
            "`atm doctor` says what the sandbox lacks.",
            code=READ_ONLY,
        )
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Failed(f"cannot write {cause}", "Free some disk space (`atm clear`, `atm gc`) and try again.")
    if error.errno in _OUT_OF_FILES:
        return Failed(f"cannot use {cause}", "Make fewer calls at once, or raise the limit with `ulimit -n`.")
    return Failed(f"cannot use {cause}")


def unreadable(error: OSError, path: str, kind: type[AtmError]) -> AtmError:
    """For a file of the user's, which is to blame unless this process could open none."""
    if error.errno in _OUT_OF_FILES:
        return explain(error, path)
    return kind(f"cannot read {path}: {error.strerror}", "Check its permissions.")


def is_within(path: str, folder: str) -> bool:
    return f"{path}{os.sep}".startswith(folder.rstrip(os.sep) + os.sep)
