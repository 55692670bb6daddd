"""What is waiting to go to one machine: refusals, mail from its mirrors, and receipts.

A cursor moves only once the server has taken the envelope. A cursor that is lost, or that belongs
to a log since compacted, means starting that log again: the far inbox drops what it already has.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from atm.mail import attachment, receipts
from atm.mail.caller import Caller
from atm.model import envelope, limits, records
from atm.model.address import Address
from atm.model.envelope import Item
from atm.model.errors import AtmError, BadFile
from atm.model.ids import digest
from atm.model.records import Record
from atm.store import clock, files, senders, share, upkeep
from atm.store.log import Cursor, Line, Log
from atm.store.peer import Peer

REFUSALS = "refusals"  # the cursor of the refusals log; the others are named by address

_BATCH_BYTES = 256 * 1024
_BATCH_LINES = 500
_MOST_COPIES = 16  # of one shared file, under the names that `share.put` falls back on


class Batch(NamedTuple):
    """The next envelope, and where the cursors stand once it is published."""

    lines: list[bytes]
    message_ids: list[str]
    cursors: dict[str, Cursor]

    @property
    def full(self) -> bool:
        return len(self.lines) >= _BATCH_LINES or sum(map(len, self.lines)) >= _BATCH_BYTES


def add_mail(caller: Caller, batch: Batch, mirror: Address, cursor: Cursor) -> bool:
    """Add what local commands have appended to a mirror. True if the batch has room for more."""
    with upkeep.at_rest(caller.inbox(mirror)) as log:
        end, size = log.size, sum(map(len, batch.lines))
        for line, record in unpublished(log, cursor):
            if record is None or len(batch.lines) >= _BATCH_LINES or size >= _BATCH_BYTES:
                end = line.offset
                break
            if item := _item(caller, mirror, record):
                batch.lines.append(envelope.encode(item))
                size += len(batch.lines[-1])
                if record["type"] == "message":
                    batch.message_ids.append(record["message_id"])
        batch.cursors[str(mirror)] = log.cursor(end)
    return not batch.full


def add_refusals(batch: Batch, peer: Peer, cursor: Cursor) -> bool:
    with Log(peer.refusals_path) as log:
        end = cursor.offset if log.holds(cursor) else 0
        for line in log.lines(end):
            if batch.full or not line.whole:
                break
            batch.lines.extend(map(envelope.encode, peer.refusals_in(line)))
            end = line.end
        batch.cursors[REFUSALS] = log.cursor(end)
    return not batch.full


def add_receipts(caller: Caller, batch: Batch, machine: str, address: Address, cursor: Cursor, size: int) -> bool:
    """Add what has become of `machine`'s mail in a local inbox, as far as `size`."""
    inbox = caller.inbox(address)
    events: list[Record] = []
    with Log(inbox.path) as log:
        end, more = cursor.offset if log.holds(cursor) else 0, False
        for line in log.lines(end):
            more = len(events) >= _BATCH_LINES
            if more or line.end > size:
                break
            record = _record(line) if b'"ids"' in (line.data or b"") else None
            if record is None and not line.whole:
                break
            if record and record["type"] in envelope.RECEIPTS and not record.get("relayed"):
                events.append(record)
            end = line.end
        reached = log.cursor(end)
    sent_by = senders.machines_of(inbox, (each for event in events for each in event["ids"]))
    for event in events:
        if ids := [each for each in event["ids"] if sent_by.get(each) == machine]:
            batch.lines.append(envelope.encode(Item(address, event | {"ids": ids}, receipt=True)))
    batch.cursors[str(address)] = reached
    return not (more or batch.full)


def unpublished(log: Log, cursor: Cursor) -> Iterator[tuple[Line, Record | None]]:
    """The records of a mirror that have yet to cross. An unfinished last line comes with None."""
    start = cursor.offset if log.holds(cursor) else 0
    arrived = set() if start else _with_receipts(log)
    for line in log.lines(start):
        record = _record(line)
        if record is None:
            if not line.whole:
                yield line, None
        elif not record.get("relayed") and (
            record["message_id"] not in arrived
            if record["type"] == "message"
            else record["type"] in envelope.WITHDRAWALS
        ):
            yield line, record


def envelope_id(batch: Batch, data: bytes) -> str:
    """What the server drops repeats by: the first message's id, then a hash that no other machine can foresee."""
    return ".".join([*batch.message_ids[:1], digest(repr(batch.cursors), data)])


def _with_receipts(log: Log) -> set[str]:
    found = (_record(line) for line in log.lines() if b'"relayed"' in (line.data or b""))
    return {each for record in found if record and record["type"] in envelope.RECEIPTS for each in record["ids"]}


def _record(line: Line) -> Record | None:
    try:
        return line.record()
    except ValueError:
        return None  # `doctor` reports damage


def _item(caller: Caller, mirror: Address, record: Record) -> Item | None:
    if record["type"] != "message" or "file" not in record:
        return Item(mirror, record)
    try:
        content = _shared_file(caller, mirror, record["file"])
    except (AtmError, ValueError, OSError) as error:
        reason = f"its file could not be sent: {error}"
        receipts.apply(caller, mirror, [records.event("refused", [record["message_id"]], clock.now(), reason=reason)])
        return None
    before, found, _ = record["text"].rpartition(attachment.mention(None, ""))
    return Item(mirror, record | {"text": before.removesuffix("\n\n") if found else record["text"]}, content=content)


def _shared_file(caller: Caller, mirror: Address, reference: str) -> bytes:
    """Only content that hashes to its reference, which no agent can arrange for a file that it cannot read."""
    content = files.read_file(share.path(caller.root.team(mirror.team, mirror.machine), reference), limits.FILE_BYTES)
    name = reference.partition("/")[2]
    expected = share.reference(name, content or b"")
    for _ in range(_MOST_COPIES):
        if content is not None and expected == reference:
            return content
        expected = share.reference(name, expected.encode())
    raise BadFile(f"the copy of {name} in the outbox was changed or removed")
