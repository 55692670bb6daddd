"""What is waiting to go to one machine: refusals, mail from its mirrors, and receipts.

The place in a log moves only once the server has taken the envelope. A place that is lost means
starting that log again: the far inbox drops what it already has.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

from atm.caller import Caller
from atm.mail import attachment
from atm.model import limits, records
from atm.model.address import Address
from atm.model.errors import AtmError, BadFile
from atm.model.ids import digest
from atm.model.records import Record
from atm.relay import envelope, receipts, senders
from atm.relay.envelope import Item
from atm.relay.peer_files import Peer, Place
from atm.store import clock, files, share
from atm.store.log import Line, Log
from atm.upkeep import rewriting

REFUSALS = "refusals"  # names the place in the refusals log; the others are named by address

_BATCH_BYTES = 96 * 1024
_MOST_COPIES = 16  # of one shared file, under the names that `share.put` falls back on


class Batch:
    """The next envelope, and the place in each log once it is published."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.count = 0
        self.places: dict[str, Place] = {}
        self._first_message: list[str] = []

    def add(self, item: Item) -> None:
        self.data += envelope.encode(item)
        self.count += 1
        if item.record["type"] == "message" and not self._first_message:
            self._first_message = [item.record["message_id"]]

    @property
    def full(self) -> bool:
        return len(self.data) >= _BATCH_BYTES

    @property
    def id(self) -> str:
        """What the server drops repeats by: the first message's id, then a hash that no other machine can foresee."""
        return ".".join([*self._first_message, digest(repr(self.places), bytes(self.data))])


def add_mail(caller: Caller, batch: Batch, mirror: Address, place: Place) -> bool:
    """Add what local commands have appended to a mirror. True if the batch has room for more."""
    with rewriting.at_rest(caller.inbox(mirror)) as log:
        end, last = log.size, place.last_message
        for line, record in unpublished(log, place):
            if record is None or batch.full:
                end = line.offset
                break
            if item := _item(caller, mirror, record):
                batch.add(item)
            last = record["message_id"] if record["type"] == "message" else last
        batch.places[str(mirror)] = Place(log.lasting_cursor(end), last)
    return not batch.full


def add_refusals(batch: Batch, peer: Peer, place: Place) -> bool:
    with Log(peer.refusals_path) as log:
        end = place.cursor.offset if log.holds(place.cursor) else 0
        for line in log.lines(end):
            if batch.full or not line.whole:
                break
            for item in peer.refusals_in(line):
                batch.add(item)
            end = line.end
        batch.places[REFUSALS] = Place(log.lasting_cursor(end))
    return not batch.full


def add_receipts(caller: Caller, batch: Batch, machine: str, address: Address, place: Place, size: int) -> bool:
    """Add what has become of `machine`'s mail in a local inbox, as far as `size`."""
    inbox = caller.inbox(address)
    end, log = place.cursor.offset, Log(inbox.path)
    if not (end and log.holds(place.cursor)):
        log.close()
        end, log = senders.first_from(inbox, machine)  # years of local mail need not be read
    events: list[Record] = []
    room = _BATCH_BYTES
    with log:
        for line in log.lines(end):
            if room <= 0 or line.end > size:
                break
            record = _record(line) if b'"ids"' in (line.data or b"") else None
            if record is None and not line.whole:
                break
            if record and record["type"] in envelope.RECEIPTS and not record.get("relayed"):
                events.append(record)
                room -= line.end - line.offset
            end = line.end
        reached = Place(log.lasting_cursor(end))
    sent_by = senders.machines_of(inbox, (each for event in events for each in event["ids"]))
    for event in events:
        if ids := [each for each in event["ids"] if sent_by.get(each) == machine]:
            batch.add(Item(address, event | {"ids": ids}, receipt=True))
    batch.places[str(address)] = reached
    return room > 0 and not batch.full


def owes_receipts(caller: Caller, machine: str, address: Address) -> bool:
    """Whether `machine` has yet to hear what became of its mail in this inbox."""
    place = Peer(caller.root, machine).places().get(str(address), Place())
    while True:
        finished = add_receipts(caller, batch := Batch(), machine, address, place, sys.maxsize)
        if batch.count or finished:
            return batch.count > 0
        place = batch.places[str(address)]


def unpublished(log: Log, place: Place) -> Iterator[tuple[Line, Record | None]]:
    """The records of a mirror that have yet to cross. An unfinished last line comes with None."""
    start = place.cursor.offset if log.holds(place.cursor) else _after(log, place.last_message)
    arrived = set() if start else _with_receipts(log)
    for line in log.lines(start):
        record = _record(line)
        if record is None:
            if not line.whole:
                yield line, None
        elif record["type"] == "message":
            if record["message_id"] not in arrived and record["message_id"] != record.get("arrived_as"):
                yield line, record
        elif record["type"] in envelope.WITHDRAWALS and not record.get("relayed"):
            yield line, record


def _after(log: Log, message_id: str) -> int:
    """Where this message ends, or 0 if it is gone. Compaction keeps the order of what it keeps."""
    for line, record in _containing(log, message_id) if message_id else ():
        if record["type"] == "message" and record["message_id"] == message_id:
            return line.end
    return 0


def _with_receipts(log: Log) -> set[str]:
    events = (record for _, record in _containing(log, '"relayed"') if record["type"] in envelope.RECEIPTS)
    return {each for event in events if event.get("relayed") for each in event["ids"]}


def _containing(log: Log, text: str) -> Iterator[tuple[Line, Record]]:
    needle = text.encode(errors="replace")
    for line in log.lines():
        if needle in (line.data or b"") and (record := _record(line)):
            yield line, record


def _record(line: Line) -> Record | None:
    try:
        return line.record()
    except ValueError:
        return None  # `doctor` reports damage


def _item(caller: Caller, mirror: Address, record: Record) -> Item | None:
    if record["type"] != "message" or "file" not in record:
        return Item(mirror, record)
    try:
        first, *more = contents = [_shared_file(caller, mirror, each) for each in records.files_of(record)]
    except (AtmError, ValueError, OSError) as error:
        reason = f"its file could not be sent: {error}"
        receipts.apply(caller, mirror, [records.event("refused", [record["message_id"]], clock.now(), reason=reason)])
        return None
    text = record["text"]
    for _ in contents:
        before, found, _path = text.rpartition(attachment.mention(None, ""))
        text = before.removesuffix("\n\n") if found else text
    return Item(mirror, record | {"text": text}, content=first, more_content=tuple(more))


def _shared_file(caller: Caller, mirror: Address, reference: str) -> bytes:
    """Only content that hashes to its reference, which no agent can arrange for a file that it cannot read."""
    content = files.read_file(share.path(caller.root.team(mirror.team, mirror.machine), reference), limits.FILE_BYTES)
    name = reference.partition("/")[2]
    expected = share.reference(name, digest(content or b""))
    for _ in range(_MOST_COPIES):
        if content is not None and expected == reference:
            return content
        expected = share.reference(name, digest(expected))
    raise BadFile(f"the copy of {name} in the outbox was changed or removed")
