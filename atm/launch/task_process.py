"""One run of a worker's command: a process group that never outlives the worker, and the end of its output."""

from __future__ import annotations

import codecs
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from atm.model.errors import Failed, Refused
from atm.model.text import visible
from atm.store import files

if sys.platform != "win32":
    import fcntl

Echo = Callable[[str], object]

_NOTE_CHARS = 2000
_GRACE_SECONDS = 5  # between SIGTERM and SIGKILL
# Its input names the group, and ends when the worker dies. A worker that lives kills the guard first.
_GUARD = f"""read group || exit; read never
kill -s TERM -- "-$group"; waited=0
while [ $waited -lt {_GRACE_SECONDS} ]; do kill -s 0 -- "-$group" || exit; sleep 1; waited=$((waited + 1)); done
kill -s KILL -- "-$group"
"""


class TaskProcess:
    def __init__(self, process: subprocess.Popen[bytes], echo: Echo | None) -> None:
        self._process, self._echo = process, echo
        self._stdout = self._both = ""  # the end of each
        self._keeping = threading.Lock()
        self._readers = [
            threading.Thread(target=self._read, args=[stream], daemon=True)
            for stream in (process.stdout, process.stderr)
        ]
        for reader in self._readers:
            reader.start()

    @property
    def status(self) -> int | None:
        """None while it runs, and negative for a signal."""
        return self._process.poll()

    def last_words(self) -> str:
        """Agent clients print their answer on standard output, and progress and errors on standard error."""
        text = self._stdout if self.status == 0 and self._stdout.strip() else self._both
        return f"...{text[-_NOTE_CHARS:]}".rstrip() if len(text) > _NOTE_CHARS else text.strip()

    def end(self) -> None:
        """End the command, and whatever it left running in its group."""
        try:
            self._signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
        finally:
            if sys.platform != "win32":
                self._signal(signal.SIGKILL)
            self._process.wait()
        for reader in self._readers:
            reader.join(1)  # a daemon that left the group may keep the pipe open

    def _signal(self, number: int) -> None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)

    def _read(self, stream: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with stream:
            while data := stream.read(65536):
                text = decoder.decode(data).replace("\r\n", "\n")
                with self._keeping:
                    self._both = (self._both + text)[-_NOTE_CHARS - 1 :]
                    if stream is self._process.stdout:
                        self._stdout = (self._stdout + text)[-_NOTE_CHARS - 1 :]
                if self._echo:
                    self._echo(visible(text))


@contextmanager
def running(
    command: Sequence[str], text: str, *, environ: Mapping[str, str], cwd: str, lock_path: str, echo: Echo | None
) -> Iterator[TaskProcess]:
    """Start `command` with `text` on its standard input. Its group has ended once the block has."""
    with ExitStack() as stack:
        lock = stack.enter_context(_alone(lock_path))
        stdin = stack.enter_context(tempfile.TemporaryFile())  # not a pipe, since the command need not read it
        stdin.write(text.removesuffix("\n").encode(errors="replace") + b"\n")
        stdin.seek(0)
        guard = stack.enter_context(_guard(lock))
        assert guard.stdin
        to_guard = guard.stdin.fileno()

        def name_the_group() -> None:
            """From the child, so that there is no moment at which it runs and the guard does not know of it."""
            os.write(to_guard, b"%d\n" % os.getpid())

        try:
            process = subprocess.Popen(
                command,
                bufsize=0,
                cwd=cwd,
                env=environ,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[lock],
                start_new_session=True,
                preexec_fn=name_the_group,
            )
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            raise Refused(
                f"cannot run {command[0]!r}: {error.strerror if isinstance(error, OSError) else error}",
                "Its task is still open. Correct the command and start the worker again, or use `atm tasks release`.",
            ) from None
        started = TaskProcess(process, echo)
        try:
            yield started
        finally:
            started.end()
            guard.kill()  # only now: if a signal ends the block any sooner, the guard ends the group


def _guard(lock: int) -> subprocess.Popen[bytes]:
    """A shell that ends the command's group once its input is closed, as it is when this process dies."""
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(
        ["/bin/sh", "-c", _GUARD],
        bufsize=0,
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=nowhere,
        stderr=nowhere,
        pass_fds=[lock],
        start_new_session=True,
    )


@contextmanager
def _alone(path: str) -> Iterator[int]:
    """A lock that the command and its guard inherit. After a crash it is free only once they have ended."""
    fd = files.open_file(path, os.O_RDWR | os.O_CREAT)
    try:
        deadline = time.monotonic() + 2 * _GRACE_SECONDS
        while not _take(fd):
            if time.monotonic() > deadline:
                raise Failed(
                    "the command of an earlier worker under this name is still running",
                    f"End the process that has {path} open, or remove that file. Then start the worker again.",
                )
            time.sleep(0.05)
        try:
            yield fd
        finally:
            if sys.platform != "win32":
                fcntl.flock(fd, fcntl.LOCK_UN)  # also for a daemon that the command left behind
    finally:
        os.close(fd)


def _take(fd: int) -> bool:
    if sys.platform != "win32":
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
