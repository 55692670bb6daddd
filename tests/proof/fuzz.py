"""Fuzz targets. Each says whether its input was accepted, and raises only for a fault in atm.

`python -m tests.proof.fuzz TARGET CORPUS_FOLDER` runs one under atheris.
"""

import json
import os
import sys
from contextlib import nullcontext

RUNNING = __name__ == "__main__"
if RUNNING:
    import atheris

with atheris.instrument_imports(include=["atm"]) if RUNNING else nullcontext():
    from atm.agents import adapters
    from atm.cli import hook_reply
    from atm.interop import foreign_inbox, foreign_message
    from atm.model import limits, records, times
    from atm.model.address import Address, parse_address
    from atm.model.errors import Refused
    from atm.model.jsontext import to_document
    from atm.model.message import Message
    from atm.relay import envelope
    from atm.render import present


def address(data):
    try:
        parsed = parse_address(os.fsdecode(data))
    except Refused:
        return False
    assert parse_address(str(parsed)) == parsed and "/" not in str(parsed)
    return True


def duration(data):
    try:
        assert 0 <= times.parse_duration(os.fsdecode(data)) <= limits.DURATION_SECONDS
    except Refused:
        return False
    return True


def usable(record):
    """A record that was accepted can be stored again, and shown."""
    assert records.parse(records.encode(record)) == record
    if record["type"] == "message":
        records.idle_sender(record)
        shown = Message(record, Address("builder", "dev"), records.first_status(record))
        json.loads(to_document(shown.to_json()))
        header, *body = present.whole(shown, "dev", 0).split("\n")
        assert "\x1b" not in header and all(line.startswith("  ") and "\x1b" not in line for line in body)
    return True


def inbox_line(data):
    try:
        record = records.parse(data)
    except ValueError:
        return False
    return usable(record)


def imported_store(data):
    converter, accepted = foreign_message.Converter("dev"), False
    for entry in foreign_inbox.entries(data):
        try:
            mail = converter.convert(entry.value)
        except ValueError:
            continue
        accepted = all(map(usable, [mail.message, *mail.events]))
    return accepted


def hook_payload(data):
    try:
        payload = hook_reply._payload(data)
    except Refused:
        return False
    for adapter in adapters.every():
        assert isinstance(adapter.parse(payload).session, str)
    return True


def relay_envelope(data):
    items = [each for each in envelope.parse(data, "gpu1") if isinstance(each, envelope.Item)]
    for item in items:
        assert usable(item.record) and item.record.get("source_machine", "gpu1") == "gpu1"
    return bool(items)


ID = "7f3c2a9e-5b1d-4c6f-9a70-2e8d41b6c053"
WHEN = {"timestamp": "2026-03-01T09:30:00.123Z"}
MESSAGE = {"v": 1, "type": "message", "message_id": ID, "from": "a", "source_team": "dev", "text": "hi", **WHEN}
FULL = MESSAGE | {"task_id": "T", "due_at": "2026-03-01 10:00:00+01:00", "kind": "question", "thread": ID, "chain": 1}
FULL |= {"questions": [{"id": "a", "question": "b", "options": [{"label": "c"}]}], "from_alias": "x", "metadata": {}}
EVENT = {"v": 1, "type": "done", "ids": [ID], "by": "a@dev", "note": ID, **WHEN}
FOREIGN = {"from": "a", "text": "hi", "read": True, "taskId": "T", "pendingAckAt": WHEN["timestamp"], **WHEN}
FOREIGN_1_1 = FOREIGN | {"metadata": {"atm": {"messageId": "01ARZ3NDEKTSV4RRFFQ69G5FAV", "fromIdentity": "b@q"}}}


def seeds(*values):
    return [json.dumps(value).encode() for value in values]


TARGETS = {
    "address": (address, [b"builder@dev:gpu1"]),
    "duration": (duration, [b"1.5h"]),
    "inbox_line": (inbox_line, seeds(MESSAGE, FULL, EVENT)),
    "imported_store": (imported_store, seeds(FOREIGN, [FOREIGN, FOREIGN_1_1])),
    "hook_payload": (hook_payload, seeds({"hook_event_name": "Stop", "session_id": "s", "stop_hook_active": True})),
    "relay_envelope": (relay_envelope, seeds(FULL | {"to": "b@dev"}, EVENT | {"receipt_from": "b@dev"})),
}

if RUNNING:
    (target, corpus), folder = TARGETS[sys.argv[1]], sys.argv[2]
    os.makedirs(folder)
    for number, seed in enumerate(corpus):
        with open(os.path.join(folder, str(number)), "wb") as file:
            file.write(seed)
    atheris.Setup([sys.argv[0], folder, "-max_total_time=20", "-seed=1"], target)
    atheris.Fuzz()
