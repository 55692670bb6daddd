"""One member's inbox: its log, its locks and its index."""

from __future__ import annotations

import os
from collections.abc import Sequence

from atm.model import limits, records
from atm.model.errors import OverLimit, Refused
from atm.model.jsontext import to_line
from atm.model.light_typing import TYPE_CHECKING
from atm.model.records import Record
from atm.store import files, tally
from atm.store.layout import Team
from atm.store.lock import Evicted, Lock, is_held
from atm.store.log import Cursor, Log
from atm.store.tally import Tally

if TYPE_CHECKING:
    from atm.model.message import Message
    from atm.store.index import Index
    from atm.store.log_index import Damage


class Inbox:
    def __init__(self, team: Team, name: str, evicted: Evicted | None = None) -> None:
        self.team = team
        self.address = team.address(name)
        self.path = team.inbox_path(name)
        self._evicted = evicted
        self._index: Index | None = None

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.path)

    @property
    def is_empty(self) -> bool:
        return not self.exists or os.lstat(self.path).st_size == 0

    @property
    def was_indexed(self) -> bool:
        return os.path.lexists(self._tally_path)

    def create(self) -> bool:
        return files.touch(self.path)

    @property
    def index(self) -> Index:
        if self._index is None:
            from atm.store.index import Index  # a plain send never loads SQLite

            self._index = Index(self.path, self._cache_stem, self.address)
        return self._index

    def close(self) -> None:
        """Let go of the index file. A team may have more inboxes than a process may have files."""
        if self._index:
            self._index.database.close()
        self._index = None

    def append_lock(self) -> Lock:
        return Lock(f"{self.path}.lock", evicted=self._evicted)

    def claim_lock(self, wait: float = limits.LOCK_SECONDS) -> Lock:
        """Held by a consumer from choosing mail to marking it. Senders never take it."""
        return Lock(f"{self.path}.claim", wait=wait)

    def state_lock(self) -> Lock:
        """Held from checking a message's state to recording its next, so two endings cannot both win."""
        return Lock(f"{self.path}.settle")

    def append(self, *events: Record) -> None:
        """Durably add records that are harmless to repeat. With none, only syncs."""
        data = b"".join(map(records.encode, events))
        with self.append_lock(), Log(self.path, writable=True) as log:
            log.append(data)

    def add(
        self,
        messages: Sequence[Record],
        also: Sequence[Record] = (),
        *,
        once: bool = False,
        max_open: int = 0,
    ) -> list[bool]:
        """Store messages, then `also`, in one durable write. Says of each message whether it was new.

        With `once`, an id that is already here is passed over. Whatever needs the index happens
        before the lock is taken; under it, only the lines that arrived since are looked at.
        """
        lines = [records.encode(message) for message in messages]
        tail = b"".join(map(records.encode, also))
        counts = None
        while True:
            stored, cursor = self.index.stored(_names(messages)) if once else ({}, Cursor())
            with self.append_lock(), Log(self.path, writable=True) as log:
                if once:
                    if not log.holds(cursor):
                        continue  # `gc` got in between
                    stored |= _stored_after(log, cursor, messages)
                fresh = [self._is_new(message, stored) for message in messages]
                if self._has_room(log, counts, sum(fresh), max_open):
                    # Synced even when nothing is new: the first try may have died before its fsync.
                    log.append(b"".join(line for line, new in zip(lines, fresh, strict=True) if new) + tail)
                    return fresh
            counts = self.tally()

    def holds(self, message: Record) -> bool:
        """Whether `add(once=True)` would pass this message over."""
        stored, cursor = self.index.stored(_names([message]))
        with Log(self.path) as log:
            stored |= _stored_after(log, cursor, [message]) if log.holds(cursor) else {}
        return not self._is_new(message, stored)

    def check_room(self, max_open: int) -> None:
        if max_open and self.tally().open >= max_open:
            raise self._full(max_open)

    def tally(self) -> Tally:
        with Log(self.path) as log:
            saved = tally.load(self._tally_path, log) if log.size else Tally()
        return saved if saved.offset == log.size else self.index.tally()

    def message(self, message_id: str) -> Message | None:
        from atm.store.index import Query

        return next(self.index.select(Query(prefix=message_id)), None)

    def has_open_task(self, task_id: str) -> bool:
        with Log(self.path) as log:
            saved = tally.load(self._tally_path, log)
            short_tail = log.size - saved.offset < limits.MIB
            if not saved.owed and short_tail and b'"task_id"' not in log.read(saved.offset, log.size):
                return False  # the usual case, without loading SQLite
        from atm.store.index import Query

        return self.index.count(Query("open_task", task=task_id, last_rounds=1)) > 0

    def damage(self, limit: int = 100) -> list[Damage]:
        found, torn = self.index.damage(limit)
        # An unfinished last line may be a send in progress.
        if torn and (is_held(f"{self.path}.lock") or os.path.getsize(self.path) != found[-1].stop):
            found.pop()
        return found

    @property
    def _cache_stem(self) -> str:
        return self.team.folder("cache").file(f"{self.address.name}.index")

    @property
    def _tally_path(self) -> str:
        return f"{self._cache_stem}.tally"

    def _is_new(self, message: Record, stored: dict[str, str]) -> bool:
        message_id = message["message_id"]
        if message_id in stored:
            return False
        if (key := records.key_of(message)) in stored:
            raise Refused(
                f"key {message['key']!r} already sent other content to {self.address} ({stored[key]})",
                "Use a new --key for a new message.",
                code="ATM_KEY_CONFLICT",
            )
        stored[message_id] = message_id
        return True

    def _has_room(self, log: Log, counts: Tally | None, adding: int, max_open: int) -> bool:
        """Raises when the inbox is full. False means: count afresh, outside the lock, and ask again."""
        if not (max_open and adding) or Tally().most_open(log.size) + adding <= max_open:
            return True
        if tally.load(self._tally_path, log).most_open(log.size) + adding <= max_open:
            return True
        if counts is None or not log.holds(counts.cursor):
            return False
        arrived = sum(b'"message_id"' in (line.data or b"") for line in log.lines(counts.offset))
        if counts.open + arrived + adding > max_open:
            raise self._full(max_open)
        return True

    def _full(self, max_open: int) -> OverLimit:
        return OverLimit(
            f"the inbox of {self.address} is full: max_open allows {max_open} unread or pending messages",
            f"Wait until {self.address.name} has run `atm read --ack`, or raise max_open under [atm.limits].",
            code="ATM_INBOX_FULL",
        )


def _names(messages: Sequence[Record]) -> list[str]:
    return [name for each in messages for name in (each["message_id"], records.key_of(each)) if name]


def _stored_after(log: Log, cursor: Cursor, messages: Sequence[Record]) -> dict[str, str]:
    """The ids and keys of `messages` among the lines that the index has not taken yet."""
    needles = [to_line(each[key]).strip() for each in messages for key in ("message_id", "key") if key in each]
    stored: dict[str, str] = {}
    if log.size - cursor.offset < limits.MIB:
        tail = log.read(cursor.offset, log.size)
        needles = [needle for needle in needles if needle in tail]
    for line in log.lines(cursor.offset) if needles else ():
        if any(needle in (line.data or b"") for needle in needles):
            try:
                record = line.record()
            except ValueError:
                continue
            if record["type"] in ("message", "tombstone"):
                stored |= dict.fromkeys(_names([record]), str(record["message_id"]))
    return stored
