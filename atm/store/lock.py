"""The pid lockfile.

The kernel lock decides who holds it; the pid is there for people. A pid probe would be wrong in a
sandbox, and the file is never unlinked because two takers could then lock two different files.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from atm.model import limits
from atm.model.errors import Busy, Failed
from atm.store import files

if sys.platform != "win32":
    import fcntl

Evicted = Callable[[str, str], None]


class Lock:
    """`with Lock(path):` runs its body only as the holder. `evicted(path, pid)` hears of a stale pid."""

    def __init__(self, path: str, *, wait: float = limits.LOCK_SECONDS, evicted: Evicted | None = None) -> None:
        self.path = path
        self._wait = wait
        self._evicted = evicted

    def __enter__(self) -> Lock:
        self._fd = files.open_file(self.path, os.O_RDWR | os.O_CREAT)
        self._taker = os.getpid()
        self._release: Callable[[], None] | None = None
        try:
            if not self._try_once():
                self._wait_for_it()
            self._stale = _pid_in(self._fd)
            self._write(b"%d\n" % os.getpid())
        except BaseException:
            self._unlock()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if os.getpid() != self._taker:
            os.close(self._fd)  # a forked child leaves the block: the lock is still its parent's
            return
        self._write(b"")
        self._unlock()
        if self._stale and self._evicted:
            self._evicted(self.path, self._stale)

    def fileno(self) -> int:
        """A child that inherits this keeps the lock if its holder dies."""
        return self._fd

    def _try_once(self) -> bool:
        """The common case, without the cost of importing portalocker."""
        if sys.platform != "win32":
            try:
                fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                if not self._wait:
                    raise self._busy() from None
            except OSError as error:
                raise self._cannot_lock(error) from None
        return False

    def _wait_for_it(self) -> None:
        import portalocker

        from atm.store import clock  # here, since a quiet hook loads this module

        lock = portalocker.Lock(self.path, "r+b", timeout=0, opener=lambda *_: os.dup(self._fd))
        deadline = time.monotonic() + self._wait
        while self._release is None:
            try:
                lock.acquire()
                self._release = lock.release
            except portalocker.AlreadyLocked:
                if time.monotonic() >= deadline:
                    raise self._busy() from None
                clock.pause(0.004)  # not portalocker's own sleep: the holder may be a call on this very thread
            except portalocker.LockException as error:
                raise self._cannot_lock(error) from None

    def _write(self, pid: bytes) -> None:
        try:
            if self._stale or not pid:
                os.ftruncate(self._fd, 0)
            if pid:
                os.lseek(self._fd, 0, os.SEEK_SET)
                os.write(self._fd, pid)
        except OSError:
            return  # on a full disk the lock still works, and `gc` needs it to free space

    def _unlock(self) -> None:
        try:
            if self._release:
                self._release()
        finally:
            _let_go(self._fd)

    def _busy(self) -> Busy:
        pid = _pid_in(self._fd) or "unknown"
        return Busy(f"timed out waiting for mailbox lock on {self.path} (held by pid {pid})")

    def _cannot_lock(self, error: Exception) -> Failed:
        return Failed(
            f"cannot lock {self.path}: {error}",
            "Set ATM_HOME to a folder on a file system that supports flock.",
            code="ATM_MAILBOX_LOCK_FAILED",
        )


@contextmanager
def folder_lock(path: str) -> Iterator[None]:
    """For a folder that is not atm's own, so it writes nothing there. It waits until the holder is done."""
    fd = os.open(path, os.O_RDONLY)
    try:
        if sys.platform != "win32":
            fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        _let_go(fd)


def is_held(path: str) -> bool:
    """Whether a live process holds this lock. Writes nothing, and two lookers do not see each other."""
    try:
        fd = files.open_file(path)
    except FileNotFoundError:
        return False
    try:
        if sys.platform == "win32":
            import portalocker

            try:
                portalocker.lock(fd, portalocker.LOCK_SH | portalocker.LOCK_NB)
            except portalocker.AlreadyLocked:
                return True
        else:
            fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        _let_go(fd)
    return False


def _let_go(fd: int) -> None:
    """Closing alone would leave the lock with any child that was forked meanwhile."""
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(fd, fcntl.LOCK_UN)
    os.close(fd)


def _pid_in(fd: int) -> str:
    try:
        return files.read_at(fd, 20, 0).decode("ascii", "replace").strip()
    except OSError:
        return ""
