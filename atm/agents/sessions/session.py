"""One client session's files: what its hooks found, its state, and its waker's lock and report."""

from __future__ import annotations

import os
from contextlib import suppress

from atm.agents.hooks import hook_shortcut
from atm.agents.hooks.hook_shortcut import GONE
from atm.model.errors import BadFile
from atm.model.ids import digest
from atm.model.jsontext import parse_line, to_line
from atm.model.light_typing import NamedTuple, TypeVar
from atm.store import clock, files
from atm.store.layout import Folder, Root
from atm.store.lock import is_held

_UNWATCHED_MILLIS = 30 * 60_000  # how long a hook's word stands when no waker can vouch for the client
_KEPT_MILLIS = 30 * 86_400_000


class SessionInfo(NamedTuple):
    """What the last full hook found. Agents can write this file, so nothing in it is ever run, written to or shown."""

    client: str = ""
    member: str = ""
    process: str = ""  # the client's, if a waker watches it
    route: str = ""  # how it can be woken, if at all
    introduced: bool = False
    announced: list[str] = []  # unread messages that were too long to deliver
    headless: bool = False
    waker: int = 0  # its pid
    reason: str = ""  # for the states ASKING and FAILED
    unconfirmed: bool = False  # the last reply may have been dropped
    introduction_unconfirmed: bool = False
    record: str = ""  # the client's own file of what the model was given, if a reply can be displaced
    in_subagent: bool = False  # a subagent is at work whose events look like the session's own
    # The rest is for the quiet check.
    surroundings: list[str] = []
    stamps: dict[str, list[int]] = {}
    inbox: str = ""
    held: bool = False
    due_folder: str = ""
    next_due: int = 0
    linked: bool = False  # no hook may be skipped: mail can arrive through another tool's files, or it is paused
    unread: bool = True
    waking: bool = True
    duties: bool = True  # a reminder or an idle notice may be owed when the turn ends


class Activity(NamedTuple):
    state: str = GONE
    ends: int = 0  # turn ends in a row
    seen: int = 0  # when a hook last ran


class WakeReport(NamedTuple):
    """A waker's last word."""

    size: int = 0  # of the inbox that it had seen
    problem: str = ""  # why it did not nudge


Shape = TypeVar("Shape", SessionInfo, WakeReport)


def safe_id(session: str) -> str:
    return session if hook_shortcut.is_plain_id(session) else digest(session)


class Session:
    def __init__(self, root: Root, session: str) -> None:
        self.id = safe_id(session)
        self._stem = root.folder(hook_shortcut.SESSIONS).file(self.id)
        self.lock_path = f"{self._stem}.lock"
        self.bell_path = f"{self._stem}.bell"

    def info(self) -> SessionInfo:
        return self._load("json", SessionInfo)

    def report(self) -> WakeReport:
        return self._load("nudge", WakeReport)

    def save(self, value: SessionInfo | WakeReport) -> None:
        kind = "json" if isinstance(value, SessionInfo) else "nudge"
        files.write_file(f"{self._stem}.{kind}", to_line(value._asdict()), durable=False)

    def activity(self) -> Activity:
        try:
            fd = files.open_file(f"{self._stem}.state")
        except (FileNotFoundError, BadFile):
            return Activity()
        try:
            return Activity(*hook_shortcut.read_state(fd), os.fstat(fd).st_mtime_ns // 1_000_000)
        finally:
            os.close(fd)

    def set_state(self, state: str, ends: int = 0) -> None:
        fd = files.open_file(f"{self._stem}.state", os.O_WRONLY | os.O_CREAT)
        try:
            hook_shortcut.write_state(fd, state, ends)
        finally:
            os.close(fd)

    def ring(self) -> None:
        """Change the file that the client watches."""
        files.write_file(self.bell_path, b"%d" % clock.now(), durable=False)

    def subagents(self) -> list[str]:
        """One file for each that is at work. Their hooks can run at once, so a count could be lost."""
        place, stem = os.path.split(self._stem)
        return [os.path.join(place, name) for name in files.names_in(place) if name.startswith(f"{stem}.subagent.")]

    def add_subagent(self) -> None:
        files.touch(f"{self._stem}.subagent.{os.urandom(6).hex()}")

    def end_subagent(self) -> None:
        for path in self.subagents():
            with suppress(FileNotFoundError):
                return os.unlink(path)

    def watched(self) -> bool:
        """Its waker runs, which proves that the client does."""
        return is_held(self.lock_path)

    def running(self, info: SessionInfo, activity: Activity) -> bool:
        if activity.state == GONE:
            return False
        return self.watched() if info.process else abs(clock.now() - activity.seen) < _UNWATCHED_MILLIS

    def _load(self, kind: str, shape: type[Shape]) -> Shape:
        """A damaged file counts as none: the next full hook writes it again."""
        with suppress(BadFile, ValueError, TypeError):
            found = shape(**parse_line(files.read_file(f"{self._stem}.{kind}") or b"{}"))
            if list(map(type, found)) == list(map(type, shape())):
                return found
        return shape()


class LiveSession(NamedTuple):
    session: Session
    info: SessionInfo
    activity: Activity


def all_sessions(root: Root) -> list[Session]:
    names = root.folder(hook_shortcut.SESSIONS).names()
    return [Session(root, name.removesuffix(".state")) for name in names if name.endswith(".state")]


def remove_quiet_marks(root: Root) -> None:
    """Have every client's next tool hook look for itself."""
    folder = root.folder(hook_shortcut.SESSIONS)
    for name in folder.names():
        if name.endswith(hook_shortcut.QUIET):
            files.remove(folder.file(name))


def record_failure(root: Root, client: str, cause: str) -> None:
    """Keep a client's latest hook failure for `doctor`, whatever the log level."""
    if os.path.isdir(root.path):
        data = cause[:1000].encode(errors="replace")
        files.write_file(root.folder(hook_shortcut.SESSIONS).file(f"{client}.failure"), data, durable=False)


def failures(root: Root) -> list[tuple[str, int, str]]:
    """The file, time and cause of each."""
    folder = root.folder(hook_shortcut.SESSIONS)
    paths = [folder.file(name) for name in folder.names() if name.endswith(".failure")]
    return [(path, files.changed_at(path), (files.read_file(path) or b"").decode(errors="replace")) for path in paths]


def sweep(root: Root) -> None:
    """Forget sessions that no hook has run in for a month."""
    folder, joined = root.folder(hook_shortcut.SESSIONS), root.folder(hook_shortcut.JOINED)
    sessions = [each for each in all_sessions(root) if not _old(folder, f"{each.id}.state") or each.watched()]
    kept = {each.id for each in sessions}
    kept |= {each.info().process for each in sessions} if joined.names() else set()
    for place in (folder, joined):
        for name in place.names():
            if name not in kept and name.partition(".")[0] not in kept and _old(place, name):
                files.remove(place.file(name))


def _old(folder: Folder, name: str) -> bool:
    return clock.now() - files.changed_at(folder.file(name)) > _KEPT_MILLIS
