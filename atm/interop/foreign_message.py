"""A message as the Rust atm and Claude Code write it, turned into our records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from atm.model import records
from atm.model.address import Address, name_fault, parse_address, spelled
from atm.model.errors import BadAddress, OverLimit
from atm.model.ids import derived_id, whole_id
from atm.model.jsontext import Json
from atm.model.records import Record
from atm.model.times import parse_timestamp

OUR_ID = "atmMessageId"  # on an entry that we put in a Claude Code inbox
_NAMELESS = "unknown"
_KEPT = "imported"  # holds the fields whose name or value we cannot take as it is
_RESERVED = frozenset({*records.REQUIRED, *records.OPTIONAL, _KEPT})
_BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


class Mail(NamedTuple):
    message: Record
    events: list[Record]  # what has happened to it
    sent: int


class Converter:
    """For the entries of one file, in order. `states` is the inbox's sidecar, from the Rust atm 1.1."""

    def __init__(self, team: str, states: Json | None = None) -> None:
        self._team = team
        self._states = states or {}
        self._alike: Counter[str] = Counter()

    def convert(self, entry: object) -> Mail:
        """Raises ValueError with the cause."""
        if not isinstance(entry, dict):
            raise ValueError("not a JSON object")
        fields = _Fields(entry)
        shown_as, text, written = (fields.required(key) for key in ("from", "text", "timestamp"))
        sent = parse_timestamp(written)
        sender = _sender(shown_as, fields, self._team)
        message_id = fields.take("message_id", _id, "messageId") or fields.take(OUR_ID, _id)
        read, pending, acked = self._state(fields, message_id)
        task, parent = fields.take("taskId", _label, "taskId"), _parent(fields)
        asked = bool(task) or (pending is not None and (pending == sent or not read))
        asked = asked or _moment(fields.inner.get("pendingAckAt")) is not None
        message = records.message(
            message_id or self._derived_id(shown_as, str(sent), text, str(entry.get("msg_id"))),
            sender,
            sent,
            text,
            from_alias=None if shown_as.strip() in (sender.name, str(sender)) else _label(shown_as),
            summary=fields.take("summary", _text),
            requires_ack=asked or None,
            task_id=task,
            kind="ack" if parent and not asked else None,
            in_reply_to=parent,
            thread=parent,
            keep_id=True,
            metadata=fields.take("metadata", _object),
        )
        message = _checked(message | fields.rest() | {"timestamp": written})
        ids, events = [message["message_id"]], []
        if read and acked is None:
            # In the Rust atm, reading plain mail makes it need an ack.
            by_reading = pending is not None and not asked
            events.append(records.event("read", ids, sent if pending is None else pending, pending=by_reading or None))
        if acked is not None:
            events.append(records.event("ack", ids, acked))
        return Mail(message, events, sent)

    def _state(self, fields: _Fields, message_id: str | None) -> tuple[bool, int | None, int | None]:
        """Whether it was read, since when it has needed an ack, and when it got one."""
        read = fields.take("read", lambda value: value if isinstance(value, bool) else None)
        pending, acked = (fields.take(key, _moment, key) for key in ("pendingAckAt", "acknowledgedAt"))
        for key in (f"atm:{fields.inner.get('messageId')}", f"legacy:{message_id}"):
            if isinstance(later := self._states.get(key), dict):
                return (
                    later.get("read") is True,
                    _moment(later.get("pendingAckAt")),
                    _moment(later.get("acknowledgedAt")),
                )
        return bool(read), pending, acked

    def _derived_id(self, *content: str) -> str:
        """The same at every import. Entries that are alike in every way are told apart by their order."""
        first = derived_id("imported", *content)
        self._alike[first] += 1
        return first if self._alike[first] == 1 else derived_id(first, str(self._alike[first]))


class _Fields:
    """An entry's fields. Whatever is not taken is kept."""

    def __init__(self, entry: Json) -> None:
        self._left = {key: value for key, value in entry.items() if value is not None}
        if self._left.get("type") == "message":
            del self._left["type"]
        self.inner: Json = _object((_object(entry.get("metadata")) or {}).get("atm")) or {}

    def required(self, key: str) -> str:
        value = self._left.pop(key, None)
        if not isinstance(value, str):
            raise ValueError(f'"{key}" is missing or is not text')
        return value

    def take(self, key: str, convert: Callable[[Any], Any], inner_key: str = "") -> Any:
        """A usable value from the top level, where 1.0 has it, or else from metadata.atm, where 1.1 does."""
        value = convert(self._left.get(key))
        if value is None:
            return convert(self.inner.get(inner_key)) if inner_key else None
        del self._left[key]
        return value

    def rest(self) -> Json:
        unusable = _RESERVED | {"read", "taskId", "pendingAckAt", "acknowledgedAt", "acknowledgesMessageId"}
        kept = {key: value for key, value in self._left.items() if key in unusable}
        return {key: value for key, value in self._left.items() if key not in kept} | ({_KEPT: kept} if kept else {})


def _sender(shown_as: str, fields: _Fields, own_team: str) -> Address:
    """`from` may be an alias, and 1.0 let it be any text at all."""
    team = fields.take("source_team", _name, "sourceTeam") or own_team
    for text in (fields.inner.get("fromIdentity"), shown_as):
        try:
            address = parse_address(_text(text) or "")
        except BadAddress:
            continue
        if not address.machine:
            team = address.team or team
            return Address(address.name, spelled(team, [own_team]) or team)
    return Address(_NAMELESS, team)


def _parent(fields: _Fields) -> str | None:
    found: str | None = fields.take("acknowledgesMessageId", _id, "acknowledgesMessageId")
    return found


def _checked(message: Record) -> Record:
    """As it will read back, so that an import never writes a damaged line."""
    try:
        return records.parse(records.encode(message))
    except OverLimit as error:
        raise ValueError(str(error)) from None


def _id(value: object) -> str | None:
    """A UUID, or a ULID's 16 bytes written as one, which is how the Rust atm shows it."""
    ulid = (_text(value) or "").strip().upper()
    if len(ulid) != 26 or not set(ulid) <= set(_BASE32):
        return whole_id(value)
    return whole_id(f"{sum(_BASE32.index(char) << 5 * place for place, char in enumerate(ulid[::-1])):032x}")


def _moment(value: object) -> int | None:
    try:
        return parse_timestamp(value) if isinstance(value, str) else None
    except ValueError:
        return None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _object(value: object) -> Json | None:
    return value if isinstance(value, dict) else None


def _label(value: object) -> str | None:
    label = (_text(value) or "").strip()
    return label if label and label.isprintable() else None


def _name(value: object) -> str | None:
    name = _label(value)
    return None if name is None or name_fault(name) else name
