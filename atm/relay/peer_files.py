"""What the relay keeps about one other machine."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from atm.model.address import Address, check_name, name_fault
from atm.model.errors import BadFile
from atm.model.jsontext import to_line
from atm.model.light_typing import NamedTuple
from atm.relay import envelope, status_file
from atm.relay.envelope import Item
from atm.store import files
from atm.store.layout import Folder, Root, address_in, file_name
from atm.store.lock import Lock
from atm.store.log import Cursor, Line, Log

_UNFINISHED_KEPT = 4  # a machine sends one envelope at a time, so older ones were given up


class Place(NamedTuple):
    """How far a log has been published."""

    cursor: Cursor = Cursor()
    last_message: str = ""  # finds the place again in a mirror that has been compacted


def machines(root: Root) -> list[str]:
    """Every machine that we have written to, refused, or hold mail from."""
    names = {*root.outbox.names(), *root.folder("relay").folder("peers").names()}
    return sorted(name for name in names if not name_fault(name))


class Peer:
    def __init__(self, root: Root, machine: str) -> None:
        self.root = root
        self.machine = check_name(machine)
        self._folder = root.folder("relay").folder("peers").folder(machine)
        self._cursors_path = self._folder.file("cursors.json")
        self.refusals_path = self._folder.file("refusals.jsonl")

    def mirrors(self) -> dict[Address, str]:
        """Our copies of its inboxes, and their paths."""
        teams = self.root.outbox.folder(self.machine)
        names = [name for name in teams.names() if not name_fault(name) and os.path.isdir(teams.file(name))]
        return inboxes_of(self.root, names, self.machine)

    def places(self) -> dict[str, Place]:
        """The place in each log that it is sent. Losing them costs only repeats."""
        saved = status_file.read_notes(self._cursors_path)
        return {
            name: Place(Cursor(*value[:2]), value[2])
            for name, value in saved.items()
            if isinstance(value, list) and list(map(type, value)) == [int, str, str] and value[0] >= 0
        }

    def save_places(self, places: dict[str, Place]) -> None:
        flat = {name: [*place.cursor, place.last_message] for name, place in places.items()}
        files.write_file(self._cursors_path, to_line(flat), durable=False)

    def forget_places(self) -> None:
        files.remove(self._cursors_path)

    def refusals_lock(self) -> Lock:
        return Lock(f"{self.refusals_path}.lock")

    def add_refusals(self, lines: bytes) -> None:
        with self.refusals_lock(), Log(self.refusals_path, writable=True) as log:
            log.append(lines)

    def refusals_in(self, line: Line) -> list[Item]:
        found = envelope.parse(line.data or b"", self.machine)
        return [each for each in found if isinstance(each, Item) and each.record["type"] == "refused"]

    def add_part(self, name: str, number: int, count: int, data: bytes) -> bytes | None:
        """Durably keep one part of a large envelope. Returns the whole, once it is all here."""
        parts = self._folder.folder("parts")
        folder = parts.folder(name)
        files.write_file(folder.file(str(number)), data)
        others = sorted(set(parts.names()) - {name}, key=lambda each: -os.lstat(parts.file(each)).st_mtime_ns)
        for abandoned in others[_UNFINISHED_KEPT:]:
            self.drop_parts(abandoned)
        paths = [folder.file(each) for each in folder.names()]
        if sum(os.lstat(path).st_size for path in paths) > envelope.MOST_BYTES:
            self.drop_parts(name)
            raise ValueError(f"a transfer is larger than {envelope.MOST_BYTES} bytes")
        if len(paths) < count:
            return None
        return b"".join(files.read_file(folder.file(str(each)), envelope.MOST_BYTES) or b"" for each in range(count))

    def drop_parts(self, name: str) -> None:
        folder = self._folder.folder("parts").folder(name)
        for each in files.names_in(folder.path):
            files.remove(folder.file(each))
        os.rmdir(folder.path)

    def hold(self, inbox: Address, data: bytes) -> None:
        """Durably put an envelope at the back of the queue for an inbox that cannot be written now."""
        waiting = self.held(inbox)
        number = int(os.path.basename(waiting[-1])) + 1 if waiting else 0
        files.write_file(self._queue(inbox).file(f"{number:012}"), data)

    def held(self, inbox: Address) -> list[str]:
        queue = self._queue(inbox)
        return [queue.file(name) for name in queue.names() if name.isascii() and name.isdigit()]

    def queues(self) -> Iterator[tuple[Address, list[str]]]:
        for name in self._folder.folder("held").names():
            if (inbox := address_in(name)) and (paths := self.held(inbox)):
                yield inbox, paths

    def _queue(self, inbox: Address) -> Folder:
        return self._folder.folder("held").folder(file_name(inbox))


def inboxes_of(root: Root, teams: list[str], machine: str = "") -> dict[Address, str]:
    found: dict[Address, str] = {}
    for team_name in teams:
        with suppress(BadFile):  # a link in a team's place holds no mail, and must not stop the other teams'
            team = root.team(team_name, machine)
            found |= {team.address(name): team.inbox_path(name) for name in team.inbox_names()}
    return found
