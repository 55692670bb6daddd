"""The envelope parser takes anything, and lets through only what an inbox can hold."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from atm.model import records
from atm.model.address import Address, name_fault
from atm.relay import envelope, subjects
from atm.relay.envelope import Item
from tests.proof.effort import size
from tests.world import event, message

QUICK = settings(max_examples=200, deadline=None, derandomize=True, database=None)
ID = "7f3c2a9e-5b1d-4c6f-9a70-2e8d41b6c053"
GOOD = json.dumps(message("good", to="builder@dev")).encode()
KEYS = sorted({*records.REQUIRED, *records.OPTIONAL, "to", "receipt_from", "content", "ids", "by", "note", "moved_to"})
TRICKS = [
    "",
    "..",
    "a/../b",
    "a@b:c",
    "a@b",
    "\ud800",
    "\0",
    "message",
    "read",
    ID,
    "0001-01-01T00:00:00+23:59",
    "QQ==",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20) | st.sampled_from(TRICKS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["atm", "id", "question"]), inner),
    max_leaves=5,
)
SEEDS = [
    message(to="builder@dev", message_id=ID),
    message(to="builder@dev", message_id=ID, file="abc/name", content="QQ=="),
    event("cancelled", ID, to="builder@dev", moved_to="other@dev"),
    event("done", ID, receipt_from="builder@dev", note=ID),
]
NAMES = st.text("abXY09-_.", min_size=1, max_size=8).filter(lambda name: not name_fault(name))


def check(line):
    *found, last = envelope.parse(line + b"\n" + GOOD, "gpu1")
    assert last.record["text"] == "good"
    for item in (each for each in found if isinstance(each, Item)):
        assert records.parse(records.encode(item.record)) == item.record
        assert not (name_fault(item.inbox.name) or name_fault(item.inbox.team) or item.inbox.machine)
        if item.record["type"] == "message":
            assert records.sender_of(item.record).machine == "gpu1" and "from_alias" not in item.record
            assert ("file" in item.record) == (item.content is not None)
        else:
            assert item.record["type"] in (envelope.RECEIPTS if item.receipt else envelope.WITHDRAWALS)
        assert list(envelope.parse(envelope.encode(item), "gpu1")) == [item]  # as when it is held


@QUICK
@given(st.binary(max_size=200))
def test_any_bytes(data):
    check(data)


@settings(QUICK, max_examples=size(200, 800))
@given(st.sampled_from(SEEDS), st.dictionaries(st.sampled_from(KEYS), VALUES, min_size=1, max_size=2))
def test_a_valid_line_with_any_changes(seed, changes):
    check(json.dumps(seed | changes).encode())


@QUICK
@given(st.text(), st.binary())
def test_text_and_files_arrive_exactly(text, content):
    record = message(text, file="abc/name")
    [item] = envelope.parse(envelope.encode(Item(Address("builder", "dev", "gpu1"), record, content=content)), "laptop")
    assert item == Item(Address("builder", "dev"), record | {"source_machine": "laptop"}, content=content)


@QUICK
@given(NAMES, NAMES)
def test_a_subject_has_three_plain_tokens_and_gives_back_its_sender(to, sender):
    subject = subjects.subject(to, sender)
    assert subject.count(".") == 2 and subjects.sender_of(subject, to) == sender.lower()
    assert subjects.sender_of(subject, f"{to}x") is None
