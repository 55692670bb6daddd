"""One run of a command that never outlives this process, and the end of its output."""

from __future__ import annotations

import codecs
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from atm.model.ids import new_id
from atm.model.text import visible
from atm.process import family

Echo = Callable[[str], object]

_TAIL_CHARS = 2000
_PIPE_BYTES = 1024 * 1024  # one read of this size empties a pipe
_TICK_SECONDS = 0.05
# Its input names the command, and ends when this process dies. One that lives kills the guard first.
_GUARD = 'read pid || exit; read never; exec "$@" "$pid"'


class NotStarted(Exception):
    """The message is the system's reason."""


class Command:
    def __init__(self, process: subprocess.Popen[bytes], echo: Echo | None) -> None:
        self._process, self._echo = process, echo
        self.stdout = self.stderr = self.both = ""  # the end of each
        self._ended, self._drained = threading.Event(), threading.Event()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def status(self) -> int | None:
        """None while it runs, and negative for a signal."""
        return self._process.poll()

    def last_words(self) -> str:
        """Agent clients print their answer on standard output, and progress and errors on standard error."""
        self.drain()
        text = self.stdout if self.status == 0 and self.stdout.strip() else self.both
        return f"...{text[-_TAIL_CHARS:]}".rstrip() if len(text) > _TAIL_CHARS else text.strip()

    def drain(self) -> None:
        """Once it has ended: wait until all that it printed is kept and echoed, however slowly the echo is read."""
        self._ended.set()
        self._drained.wait()

    def _read(self) -> None:
        """It goes on after the command's end, since a daemon that was left behind may keep a pipe open."""
        pipes = filter(None, (self._process.stdout, self._process.stderr))
        decoders = {each: codecs.getincrementaldecoder("utf-8")("replace") for each in pipes}
        try:
            while decoders:
                last_round = self._ended.is_set()
                parts = [(each, each.read(_PIPE_BYTES)) for each in select.select(decoders, [], [], _TICK_SECONDS)[0]]
                # If both wait, the longer has piled up, and the shorter was most likely printed after it.
                for pipe, data in sorted(parts, key=lambda part: -len(part[1])):
                    self._keep(decoders[pipe].decode(data, not data), is_stdout=pipe is self._process.stdout)
                    if not data:
                        del decoders[pipe]
                        pipe.close()
                if last_round:
                    self._drained.set()
        finally:
            self._drained.set()

    def _keep(self, text: str, *, is_stdout: bool) -> None:
        text = text.replace("\r\n", "\n")
        self.both = (self.both + text)[-_TAIL_CHARS - 1 :]
        if is_stdout:
            self.stdout = (self.stdout + text)[-_TAIL_CHARS - 1 :]
        else:
            self.stderr = (self.stderr + text)[-_TAIL_CHARS - 1 :]
        if self._echo and text:
            self._echo(visible(text))


@contextmanager
def running(
    words: Sequence[str],
    text: str,
    *,
    environ: Mapping[str, str],
    cwd: str,
    echo: Echo | None = None,
    locks: Sequence[int] = (),
) -> Iterator[Command]:
    """Start a command with `text` on its standard input. It has ended with all its children once the block has.

    Only a command that exits by itself may leave a daemon, which others may be using by then. The open files `locks`
    are inherited, so that after a crash of this process they are free only once the command has ended.
    """
    if sys.platform == "win32":
        raise NotStarted("Windows has no process groups")
    mark = new_id()
    with ExitStack() as stack:
        stdin = stack.enter_context(tempfile.TemporaryFile())  # not a pipe, since the command need not read it
        stdin.write(text.removesuffix("\n").encode(errors="replace") + b"\n")
        stdin.seek(0)
        guard = stack.enter_context(_guard(mark, locks))
        assert guard.stdin
        to_guard = guard.stdin.fileno()

        def name_the_command() -> None:
            """From the child, so that there is no moment at which it runs and the guard does not know of it."""
            os.write(to_guard, b"%d\n" % os.getpid())
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

        # Python drops what a signal's handler raises just after a fork, so Ctrl-C would be lost.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            process = subprocess.Popen(
                words,
                bufsize=0,
                cwd=cwd,
                env={**environ, family.COMMAND_VARIABLE: mark},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=locks,
                start_new_session=True,
                preexec_fn=name_the_command,
            )
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            guard.kill()
            raise NotStarted(error.strerror if isinstance(error, OSError) else error) from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        command = Command(process, echo)
        try:
            yield command
        finally:
            family.end_command(process.pid, mark if command.status is None else "")
            process.poll()
            guard.kill()  # only now: if a signal ends the block any sooner, the guard ends the command


def _guard(mark: str, locks: Sequence[int]) -> subprocess.Popen[bytes]:
    """A shell that ends the command once its input is closed, as it is when this process dies."""
    nowhere = subprocess.DEVNULL
    # -P: the project is writable from an agent's sandbox, so nothing may be imported from it.
    ender = [sys.executable, "-P", "-m", family.__name__, mark]
    return subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "sh", *ender],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=nowhere,
        stderr=nowhere,
        pass_fds=locks,
        start_new_session=True,
    )
