"""The records of a log, format 1. docs/store.md is the specification."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from atm.model import limits
from atm.model.address import Address, check_name, name_fault, parse_address
from atm.model.errors import OverLimit, Refused
from atm.model.ids import whole_id
from atm.model.jsontext import Json, parse_line, to_line
from atm.model.states import DONE, EVENTS, UNSUCCESSFUL, Status
from atm.model.times import parse_timestamp, timestamp

FORMAT = 1
Record = Json

# The optional keys of a message, and their types.
OPTIONAL: dict[str, type] = {
    "from_alias": str,
    "source_machine": str,
    "requires_ack": bool,
    "task_id": str,
    "summary": str,
    "kind": str,
    "in_reply_to": str,
    "thread": str,
    "chain": int,
    "copies": int,
    "first_id": str,
    "questions": list,
    "expires_at": str,
    "due_at": str,
    "key": str,
    "keep_id": bool,
    "file": str,
    "more_files": list,
    "wake": bool,
    "idle": bool,
    "notify_when_idle": bool,
    "metadata": dict,
    "task_context": list,
    "from_board": bool,
    "reviewing": bool,
    "words_from": int,
    "edit": bool,
}
REQUIRED = ("v", "type", "message_id", "from", "source_team", "timestamp", "text")
_TYPE_NAMES = {str: "text", bool: "true or false", int: "a number", list: "a list", dict: "an object"}
_TIMES = ("timestamp", "expires_at", "due_at")
# The board's keys, besides the facts that its steps set.
_BOARD_KEYS: dict[str, type] = {
    **dict.fromkeys(("after", "for", "was_for", "not_for"), list),
    **dict.fromkeys(("plan", "content", "added_as", "cause", "who", "why"), str),
    **dict.fromkeys(("due", "priority"), int),
}
_MEMBER_LISTS = ("for", "was_for", "not_for", "gave_up", "authors", "reviewers", "declined")
_MEMBER_KEYS = ("by", "who", "only_to", "prefer", "author", "reviewer", "bench")


class NewerFormat(ValueError):
    """Not damage: the line must be kept as it is for the atm that can read it."""


def message(message_id: str, sender: Address, now: int, text: str, **optional: object) -> Record:
    """A message record. Optional keys that are None are left out."""
    optional["source_machine"] = sender.machine or None
    required = (FORMAT, "message", message_id, sender.name, sender.team, timestamp(now), text)
    return dict(zip(REQUIRED, required, strict=True)) | _given(optional)


def event(kind: str, ids: Iterable[str], now: int, **details: object) -> Record:
    """A record that changes the state of messages, such as `read` or `done`."""
    return {"v": FORMAT, "type": kind, "ids": list(ids), "timestamp": timestamp(now)} | _given(details)


def board(kind: str, task_id: str | None, now: int, **details: object) -> Record:
    """A record of the board, other than a task."""
    return {"v": FORMAT, "type": kind, "timestamp": timestamp(now)} | _given({"task_id": task_id, **details})


def encode(record: Record) -> bytes:
    line = to_line(record)
    if len(line) > limits.LINE_BYTES:
        raise OverLimit(f"the record is longer than {limits.LINE_BYTES} bytes", "Shorten the message.")
    return line


def parse(line: bytes) -> Record:
    """One inbox line as a checked record. Raises ValueError with the cause."""
    return check(parse_line(line))


def check(value: object) -> Record:
    """Validate a record, and bring other programs' spellings to ours. Unknown keys and types pass."""
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    record = _given(value)
    version, kind = record.get("v"), record.get("type")
    if type(version) is not int or version < 1 or not isinstance(kind, str):
        raise ValueError('"v" or "type" is missing or of the wrong type')
    if version > FORMAT:
        raise NewerFormat(f"format {version} needs a newer atm")
    kind = record["type"] = kind.strip().lower()
    if kind in TYPES:
        TYPES[kind](record)
    return record


def sender_of(record: Record) -> Address:
    return Address(record["from"], record["source_team"], record.get("source_machine", ""))


def key_of(record: Record) -> str | None:
    """What makes two keyed sends to one inbox the same send."""
    return f"{sender_of(record).key} {record['key']}" if "key" in record else None


def files_of(record: Record) -> list[str]:
    """The shared files that a message names."""
    return [each["file"] for each in (record, *record.get("more_files", ())) if "file" in each]


def file_keys(references: list[str]) -> Json:
    """Each is the value of a `file` key, which is what the `gc` of every version looks for."""
    first, *more = [{"file": each} for each in references] or [{}]
    return {**first, "more_files": more} if more else first


def first_status(record: Record) -> Status:
    kind = record.get("kind", "message")
    if kind in ("ack", "notice"):
        return Status()
    role = "task" if "task_id" in record else "question" if kind == "question" else ""
    needs_ack = role or record.get("requires_ack") or "due_at" in record
    return Status(role=role, pending_at=record["timestamp"] if needs_ack else None)


def moves(ending: Record) -> bool:
    """Whether the record that ended a task's round sent the task on, to another member or to the board."""
    return "moved_to" in ending or ending.get("released") is True


def idle_sender(record: Record) -> str | None:
    """Who this message reports as idle: ours say so in a key, Claude Code's in a JSON body."""
    if record.get("idle"):
        return sender_of(record).key
    text: str = record["text"]
    if "idle_notification" not in text or not first_status(record)._replace(state="read").settled:
        return None
    try:
        body = parse_line(text.encode())
    except ValueError:
        return None
    if not isinstance(body, dict) or body.get("type") != "idle_notification":
        return None
    sender, about = sender_of(record), str(body.get("from", record["from"]))
    # One sender may report on several members.
    return sender.key if about.lower() == sender.name.lower() else f"{sender.key} {about.lower()!a}"


def _check_message(record: Record) -> None:
    record["message_id"] = _id(record.get("message_id"), "message_id")
    if not isinstance(record.get("text"), str):
        raise ValueError('"text" is missing or is not text')
    _check_sender(record)
    _check_optional(record)
    for key in _TIMES:
        if key in record or key == "timestamp":
            _check_time(record, key)


def _check_tombstone(record: Record) -> None:
    record["message_id"] = _id(record.get("message_id"), "message_id")
    _check_optional(record)
    if "key" in record:
        _check_sender(record)


def _check_board_plan(record: Record) -> None:
    record["plan"] = _id(record.get("plan"), "plan")


def _check_board_record(record: Record) -> None:
    from atm.model.entry import FACTS, SPECS  # a send never reads the board

    _check_time(record, "timestamp")
    _check_types(record, FACTS | _BOARD_KEYS)
    review = record.get("review", False)
    if type(review) not in (bool, list):
        raise ValueError('"review" is not true, false or a list')
    lists = {key: record.get(key, []) for key in (*_MEMBER_LISTS, "after", "skip", "paths")}
    texts = [record.get("task_id"), *(each for values in lists.values() for each in values)]
    if not all(isinstance(each, str) and each and each.isprintable() for each in texts):
        raise ValueError("a task id, a name or a path is missing or is not printable text")
    for key in ("context", "worktree_notes", "conflicts"):
        if not all(isinstance(each, str) for each in record.get(key, [])):
            raise ValueError(f'"{key}" is not a list of texts')
    names = [each for key in _MEMBER_LISTS for each in lists[key]] + ([] if type(review) is bool else review)
    for key in record.keys() & {"owners", "written"}:
        record[key] = {name: _id(each, key) for name, each in record[key].items()}
        names += record[key]
    _check_addresses([*names, *filter(None, map(record.get, _MEMBER_KEYS))])
    if record["type"] in SPECS:
        _check_message(record)
    elif "message_id" in record:
        record["message_id"] = _id(record["message_id"], "message_id")
    for each in [*record.get("follow_ups", []), *filter(None, [record.get("opening")])]:
        if not isinstance(each, dict):
            raise ValueError('"follow_ups" is not a list of messages')
        _check_message(each)
    if record.get("due_at"):
        _check_time(record, "due_at")
    if any(record.get(key, "").strip("0123456789abcdef") for key in ("work", "commit")):
        raise ValueError("a commit is not named by its hash")
    if record["type"] == "board_held" and "owners" not in record:
        raise ValueError('"owners" is missing')
    if record["type"] == "board_closed" and record.get("state") not in (DONE, *UNSUCCESSFUL):
        raise ValueError('"state" is not one in which a task ends')


def _check_addresses(names: Iterable[object]) -> None:
    for name in map(str, names):
        try:
            check_name(parse_address(name).team)
        except Refused:
            raise ValueError(f"{name[:80]!r} is not NAME@TEAM") from None


def _check_types(record: Record, types: dict[str, type]) -> None:
    for key in record.keys() & types.keys():
        if type(record[key]) is not types[key]:
            raise ValueError(f'"{key}" is not {_TYPE_NAMES[types[key]]}')


def _check_sender(record: Record) -> None:
    for key in ("from", "source_team", *(record.keys() & {"source_machine"})):
        name = record.get(key)
        if not isinstance(name, str):
            raise ValueError(f'"{key}" is missing or is not text')
        record[key] = name = name.strip()
        if fault := name_fault(name):
            raise ValueError(f'"{key}" is not a valid name: {fault}')


def _check_optional(record: Record) -> None:
    _check_types(record, OPTIONAL)
    for key in record.keys() & OPTIONAL.keys():
        value = record[key]
        if key in ("in_reply_to", "thread", "first_id"):
            record[key] = _id(value, key)
        elif key in ("task_id", "key", "kind", "from_alias"):
            record[key] = value.strip().lower() if key == "kind" else value.strip()
            if not record[key].isprintable():
                raise ValueError(f'"{key}" holds control characters')
            if not record[key]:
                del record[key]
        elif key == "task_context" and not all(isinstance(each, str) for each in value):
            raise ValueError(f'"{key}" is not a list of texts')
        elif key == "more_files" and not all(isinstance(x, dict) and isinstance(x.get("file"), str) for x in value):
            raise ValueError(f'"{key}" is not a list of objects that each name a file')
        elif key == "questions" and value:
            from atm.model.questions import check_questions

            try:
                record[key] = check_questions(value)
            except Refused as error:
                raise ValueError(str(error)) from None


def _check_event(record: Record) -> None:
    if not isinstance(record.get("ids"), list):
        raise ValueError('"ids" is missing or is not a list')
    record["ids"] = [_id(each, "ids") for each in record["ids"]]
    _check_time(record, "timestamp")
    if "seen" in record:
        _check_time(record, "seen")
    for key in ("by", "note", "reason", "moved_to", "moved_as", "only_to", "summary"):
        if not isinstance(record.get(key, ""), str):
            raise ValueError(f'"{key}" is not text')


def _check_time(record: Record, key: str) -> None:
    value = record.get(key)
    if not isinstance(value, str):
        raise ValueError(f'"{key}" is missing or is not text')
    try:
        moment = parse_timestamp(value)
    except ValueError as error:
        raise ValueError(f'"{key}": {error}') from None
    if not (value.isascii() and value[-1] == "Z" and value[4:11:3] == "--T"):
        record[key] = timestamp(moment)


def _id(value: object, key: str) -> str:
    if found := whole_id(value):
        return found
    raise ValueError(f'"{key}" is missing or is not a UUID')


def _given(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def wakes(message: Record) -> bool:
    """Whether this message is worth a turn of its own. An idle notice is only if it was asked for."""
    return bool(message.get("wake", idle_sender(message) is None))


# Every record type that atm acts on, and its check. A log's `Fold` takes the types that belong in it.
TYPES: dict[str, Callable[[Record], None]] = {
    "message": _check_message,
    "tombstone": _check_tombstone,
    **dict.fromkeys(EVENTS, _check_event),
    "board_plan": _check_board_plan,
    **dict.fromkeys(("board_task", "board_edit", "board_queued", "board_held"), _check_board_record),
    **dict.fromkeys(("board_landing", "board_closed", "board_note"), _check_board_record),
}
