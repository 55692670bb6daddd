"""What one relay sends another: inbox records, one on each line, each with the inbox that it concerns.

Nothing that comes in is trusted. A record is rebuilt from the keys that may cross, and the machine
that it came from is the caller's to say.
"""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator

from atm.model import limits, records
from atm.model.address import Address, parse_address
from atm.model.errors import AtmError
from atm.model.ids import whole_id
from atm.model.jsontext import Json, parse_line, to_line
from atm.model.light_typing import NamedTuple
from atm.model.records import Record
from atm.model.text import check_label, utf8_size

# Events go with the mail from its sender, or come back from its recipient.
WITHDRAWALS = frozenset({"retracted", "cancelled"})
RECEIPTS = frozenset({"read", "ack", "answered", "done", "failed", "cancelled", "expired", "refused"})
MOST_BYTES = 32 * limits.MIB  # a full batch, then the longest record with the largest file
REASON_CHARS = 1000

_MESSAGE_KEYS = {*records.REQUIRED, *records.OPTIONAL, "choice"} - {"from_alias", "source_machine", "keep_id"}
_EVENT_KEYS = {"v", "type", "ids", "timestamp", "by", "note", "reason", "moved_to", "pending", "summary"}
_KINDS = ("message", "question", "answer", "ack", "notice")
_FILE_NAME_BYTES = 255
_MOST_FILES = 100


class Item(NamedTuple):
    """`inbox` is on the receiving machine, or for a receipt on the sending one. It never names a machine."""

    inbox: Address
    record: Record
    receipt: bool = False
    content: bytes | None = None  # of the file that the message names
    more_content: tuple[bytes, ...] = ()  # of its `more_files`


class Rejected(NamedTuple):
    """A line that cannot be used. If it names a message and an inbox, its sender can be told."""

    reason: str
    inbox: Address | None = None
    message_id: str | None = None


def encode(item: Item) -> bytes:
    line = _crossing(item.record) | {"receipt_from" if item.receipt else "to": str(item.inbox._replace(machine=""))}
    if item.content is not None:
        line["content"] = base64.b64encode(item.content).decode()
    if item.more_content:
        line["more_content"] = [base64.b64encode(each).decode() for each in item.more_content]
    return to_line(line)


def parse(data: bytes, machine: str) -> Iterator[Item | Rejected]:
    """The lines of an envelope that `machine` is known to have sent. A bad one costs only itself."""
    for line in io.BytesIO(data):
        if not line.strip():
            continue
        inbox = message_id = None
        try:
            value = parse_line(line)
            if not isinstance(value, dict):
                raise ValueError("not a JSON object")
            receipt = "to" not in value
            inbox = _inbox(value.get("receipt_from" if receipt else "to"))
            message_id = None if receipt else whole_id(value.get("message_id"))
            yield _item(value, inbox, receipt, machine)
        except (ValueError, OverflowError, AtmError) as error:
            yield Rejected(str(error)[:REASON_CHARS], inbox, message_id)


def _crossing(record: Json) -> Json:
    keys = _MESSAGE_KEYS if record.get("type") == "message" else _EVENT_KEYS
    return {key: value for key, value in record.items() if key in keys}


def _inbox(text: object) -> Address:
    address = parse_address(text.lower()) if isinstance(text, str) else None
    if address is None or address.machine or not address.team:
        raise ValueError("it names no inbox")
    return address


def _item(value: Json, inbox: Address, receipt: bool, machine: str) -> Item:
    record = _crossing(records.check(_crossing(value)))
    kind = record["type"]
    if kind == "message" and not receipt:
        _check_message(record, machine)
        if not (references := records.files_of(record)):
            return Item(inbox, record)
        more = value.get("more_content", [])
        if not isinstance(more, list) or len(more) != len(references) - 1 or len(references) > _MOST_FILES:
            raise ValueError("its files and their contents do not match")
        first, *others = map(_content, references, [value.get("content"), *more])
        if len(first) + sum(map(len, others)) > limits.FILE_BYTES:
            raise ValueError(f"the files are larger than {limits.FILE_BYTES} bytes in all")
        return Item(inbox, record, content=first, more_content=tuple(others))
    if kind not in (RECEIPTS if receipt else WITHDRAWALS):
        raise ValueError(f"a {kind[:40]!r} record does not cross in this direction")
    _check_event(record)
    return Item(inbox, record, receipt)


def _check_message(record: Record, machine: str) -> None:
    # Remote addresses are kept in lower case, so that a member has one mirror however it is typed.
    record.update({key: record[key].lower() for key in ("from", "source_team")}, source_machine=machine)
    if record.get("kind", "message") not in _KINDS:
        raise ValueError(f'"kind" is not one of {", ".join(_KINDS)}')
    if not 0 <= record.get("chain", 0) <= limits.COUNT:
        raise ValueError('"chain" is not a count')
    if len(record.get("summary", "")) > limits.SUMMARY_CHARS:
        raise ValueError(f"the summary is longer than {limits.SUMMARY_CHARS} characters")
    for key in record.keys() & {"text", "summary"}:
        utf8_size(record[key], key)
    utf8_size("".join(record.get("task_context", [])), "task_context")
    for key in record.keys() & {"task_id", "key"}:
        check_label(record[key], key)
    record.get("metadata", {}).pop("atm", None)  # it says who the sender really is


def _check_event(record: Record) -> None:
    for key in record.keys() & {"by", "moved_to"}:
        address = parse_address(record[key])
        if not address.team:
            raise ValueError(f'"{key}" names no team')
        record[key] = str(address)
    if "note" in record:
        record["note"] = whole_id(record["note"])
        if record["note"] is None:
            raise ValueError('"note" is not a UUID')
    for key in record.keys() & {"reason", "summary"}:
        record[key] = str(record[key])[:REASON_CHARS].encode(errors="replace").decode()
    if record.get("pending") is not True:
        record.pop("pending", None)


def _content(reference: str, encoded: object) -> bytes:
    name = reference.partition("/")[2]
    if name in ("", ".", "..") or set(name) & set("/\\\0") or utf8_size(name, "file's name") > _FILE_NAME_BYTES:
        raise ValueError(f"{name[:80]!r} cannot be the name of a file")
    if not isinstance(encoded, str):
        raise ValueError("the file's content is missing")
    content = base64.b64decode(encoded, validate=True)
    if len(content) > limits.FILE_BYTES:
        raise ValueError(f"the file is larger than {limits.FILE_BYTES} bytes")
    return content
