"""A team folder of Claude Code: its roster, and its inboxes, which are JSON arrays behind a directory lock."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from atm.interop import rust_store
from atm.interop.foreign_message import OUR_ID
from atm.model import limits, questions
from atm.model.address import LEAD
from atm.model.errors import BadFile, Busy
from atm.model.jsontext import Json, parse_document, to_document
from atm.model.message import Message
from atm.model.text import one_line, shell_word
from atm.model.times import timestamp
from atm.render import present
from atm.store import clock, files
from atm.store.roster import Member, Roster

GUEST_OF = "atmTeam"  # on an entry that we added to Claude's roster
_STALE_SECONDS = 10  # Claude's own rule for a lock that was left behind
_EMPTY_BYTES = 3
_FRAME = re.compile(r"<(?=\s*/?\s*teammate-message)", re.IGNORECASE)


def teams_folders(home: str, environ: Mapping[str, str]) -> list[str]:
    """Claude Code pays no heed to ATM_HOME, so the user's own home is tried too."""
    homes = dict.fromkeys(filter(None, (environ.get("HOME") or environ.get("USERPROFILE"), home)))
    return list(dict.fromkeys(folder for each in homes for folder in rust_store.teams_folders(each, environ)[::-1]))


class ClaudeTeam:
    """The team as it stood when it was opened."""

    def __init__(self, folder: str, roster: Roster) -> None:
        self.folder, self.roster = folder, roster
        self.name = os.path.basename(folder)
        self.inboxes = os.path.join(folder, "inboxes")

    @classmethod
    def open(cls, folders: list[str], name: str) -> ClaudeTeam | None:
        """None once Claude has deleted it."""
        for folder in (os.path.join(each, name) for each in folders):
            if roster := rust_store.read_roster(folder):
                return cls(folder, roster)
        return None

    def is_rust_store(self) -> bool:
        """Whether the folder keeps the Rust atm's history, which a link would drain, and no session owns it."""
        if "leadProcess" in self.roster.document:
            return False
        names = [name for name in files.names_in(self.inboxes) if name.endswith(".json")]
        mail = (
            files.read_file(os.path.join(self.inboxes, name), rust_store.INBOX_BYTES, follow=True) for name in names
        )
        return any(key in (data or b"") for data in mail for key in (b'"source_team":', b'"sourceTeam":'))

    def runs(self, member: Member) -> bool:
        """Whether Claude started this member, as opposed to someone listing it by hand."""
        is_session = member.name == LEAD and "leadSessionId" in self.roster.document
        return GUEST_OF not in member.entry and (is_session or bool(member.entry.get("backendType")))

    def polls(self, member: Member) -> bool:
        """A lead looks at its inbox only once it has spawned a teammate."""
        return member.name != LEAD or any(self.runs(each) for each in self.roster.members.values() if each != member)

    def inbox_path(self, name: str) -> str:
        return os.path.join(self.inboxes, f"{name}.json")

    def has_mail(self, name: str) -> bool:
        try:
            return os.stat(self.inbox_path(name)).st_size > _EMPTY_BYTES
        except FileNotFoundError:
            return False

    def entries(self, name: str) -> list[Any] | None:
        """None if there is no such file. One that is not an array is refused, so that we never overwrite it."""
        path = self.inbox_path(name)
        data = files.read_file(path, rust_store.INBOX_BYTES, follow=True)
        if data is None:
            return None
        try:
            found = parse_document(data) if data.strip() else []
            if not isinstance(found, list):
                raise ValueError("not a JSON array")
        except ValueError as error:
            raise BadFile(f"{path}: {error}", "Correct that file, or move it away.") from None
        return found

    def edit_inbox(self, name: str, change: Callable[[list[Any]], list[Any]]) -> None:
        """`change` must be quick: SendMessage gives up on the lock within a second."""
        with suppress(FileExistsError):
            os.mkdir(self.inboxes, 0o700)  # never its parent: a team that Claude deleted stays deleted
        with _locked(self.inbox_path(name)):
            before = self.entries(name) or []
            if (after := change(before)) != before:
                _replace(self.inbox_path(name), after)

    def set_guests(self, team: str, names: list[str]) -> None:
        """List exactly these members of ours, since SendMessage refuses a name that is not listed."""
        if not any(_guest_changes(self.roster, names)):
            return
        path = os.path.join(self.folder, "config.json")
        with _locked(path):
            self.roster = roster = rust_store.read_roster(self.folder) or self.roster
            joining, leaving = _guest_changes(roster, names)
            for name in leaving:
                roster.remove(name)
            for name in joining:
                usual = {"joinedAt": clock.now(), "tmuxPaneId": "", "cwd": "", "subscriptions": []}
                roster.add({"agentId": f"{name}@{self.name}", "name": name, **usual, GUEST_OF: team})
            _replace(path, roster.document)


def our_id(entry: object) -> str | None:
    found = entry.get(OUR_ID) if isinstance(entry, dict) else None
    return found if isinstance(found, str) else None


def entry_for(message: Message) -> Json:
    """Our message as a native one. Its text can neither pass for a control message nor close Claude's frame."""
    to, text = message.to, message.text
    sender = message.sender.seen_from(to.team)
    if message.questions:
        text += f"\n{questions.render(message.questions, message.text)}"
    if text.lstrip().startswith("{"):
        text = f"Message from {sender}:\n{text}"
    # Teammates inherit the lead's ATM_IDENTITY, so a command must say who runs it.
    act_as = f"--as {shell_word(str(to))}"
    if owed := present.owed(message):
        text += f"\n\n(Sent with atm. Owed: {owed} {act_as})"
    elif sender != message.sender.name:
        text += f"\n\n(Sent with atm. To answer: atm reply {message.short_id} TEXT {act_as})"
    return {
        "from": sender,
        "text": _FRAME.sub("&lt;", text),
        "summary": one_line(message.summary),
        "timestamp": timestamp(message.sent_at),
        "read": False,
        OUR_ID: message.message_id,
    }


def _guest_changes(roster: Roster, names: list[str]) -> tuple[list[str], list[str]]:
    guests = [member.name for member in roster.members.values() if GUEST_OF in member.entry]
    return [name for name in names if not roster.find(name)], [name for name in guests if name not in names]


@contextmanager
def _locked(path: str) -> Iterator[None]:
    lock, deadline = f"{path}.lock", time.monotonic() + limits.LOCK_SECONDS
    while True:
        try:
            os.mkdir(lock)
            break
        except FileExistsError:
            with suppress(FileNotFoundError):
                if not os.path.isdir(lock) and os.path.lexists(lock):
                    raise BadFile(f"{lock} is a file left by the Rust atm, and blocks Claude too; remove it") from None
                if time.time() - os.stat(lock).st_mtime > _STALE_SECONDS:
                    os.rmdir(lock)
                    continue
            if time.monotonic() > deadline:
                raise Busy(f"timed out waiting for Claude Code's lock {lock}") from None
            time.sleep(0.01)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            os.rmdir(lock)


def _replace(path: str, document: object) -> None:
    """Claude reads without the lock, so the file changes in one step."""
    temporary = files.aside(path)
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(to_document(document))
        files.rename(temporary, path)
    finally:
        files.remove(temporary)
