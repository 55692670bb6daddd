"""The one way to run git. It runs no hook, since a relative core.hooksPath leads to files that an agent may edit."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from atm.model.errors import Failed
from atm.model.text import one_line

SECONDS = 600  # enough to check out a large repository

# git sets the first of these for its own hooks, and they would make every folder answer for one repository.
_NOT_INHERITED = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE"),
    *("GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CONFIG", "GIT_EXTERNAL_DIFF", "GIT_DIFF_OPTS"),
    *("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
)
_NOBODY_TO_ASK = {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true", "LANGUAGE": "en"}
# Before 2.36, core.fsmonitor=false would name a program.
_SETTINGS: tuple[str, ...] = (
    "-c",
    f"core.hooksPath={os.devnull}",
    "-c",
    "core.fsmonitor=",
    "-c",
    "submodule.recurse=false",
)
_SETTINGS += ("-c", "gc.auto=0", "-c", "maintenance.auto=false")  # these would leave a process running
_SETTINGS += ("-c", "core.ignoreStat=false")  # with it git overlooks edits


class GitFailed(Failed):
    code = "ATM_GIT_FAILED"
    recovery = "Deal with that, and try again."


class Done(NamedTuple):
    status: int
    output: bytes
    reason: str  # the end of its standard error, on one line

    @property
    def text(self) -> str:
        return os.fsdecode(self.output).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """Of output that was asked for with -z."""
        return os.fsdecode(self.output).split("\0")[:-1]


class Git(NamedTuple):
    """git in one folder. With `git_dir`, that folder is the top of the work tree and its own `.git` is not read."""

    folder: str
    environ: Mapping[str, str]
    git_dir: str | None = None
    index_file: str | None = None  # a file to use in place of the work tree's own
    locks: tuple[int, ...] = ()  # open files that git inherits, since it goes on if atm is killed

    def run(
        self,
        *words: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Container[int] | None = (0,),
        seconds: float = SECONDS,
    ) -> Done:
        """Raises GitFailed, with git's own reason, unless the exit status is in `ok`. None accepts any."""
        named = [f"--git-dir={self.git_dir}", f"--work-tree={self.folder}"] if self.git_dir else []
        index = {"GIT_INDEX_FILE": self.index_file} if self.index_file else {}
        verb = next((word for word in words if not word.startswith("-") and "=" not in word), "")
        try:
            process = subprocess.Popen(
                ["git", "-C", self.folder, *named, *_SETTINGS, *words],
                env={**without_repository(self.environ), **_NOBODY_TO_ASK, **index, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=self.locks,
            )
        except OSError as error:
            raise GitFailed(f"cannot run git: {error.strerror}", "Install it, or put it on PATH.") from None
        with process:
            try:
                output, errors = process.communicate(stdin, seconds)
            except BaseException as error:  # an interrupt too
                _end(process)
                if isinstance(error, subprocess.TimeoutExpired):
                    raise GitFailed(f"git {verb} did not finish in {seconds:g}s in {self.folder}") from None
                raise
        done = Done(process.returncode, output, one_line(errors.decode(errors="replace"))[-600:])
        if ok is not None and done.status not in ok:
            raise GitFailed(f"git {verb} failed in {self.folder}: {done.reason or f'exit status {done.status}'}")
        return done

    def text(self, *words: str) -> str:
        return self.run(*words).text

    def ask(self, *words: str) -> str | None:
        """For a quick question. None if git says no, fails or is missing."""
        try:
            return self.run(*words, seconds=30).text
        except GitFailed:
            return None


def as_input(paths: Iterable[str]) -> bytes:
    """For a command that reads paths with -z."""
    return b"".join(os.fsencode(each) + b"\0" for each in paths)


def without_repository(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in _NOT_INHERITED}


def _end(process: subprocess.Popen[bytes]) -> None:
    """With the filters that it started. SIGTERM comes first, because git then removes its lock files."""
    if sys.platform == "win32":
        process.kill()
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(5)
