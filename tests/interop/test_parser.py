"""Whatever is in another tool's inbox, each entry becomes a valid record or a reported problem."""

import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from atm.interop import foreign_inbox
from atm.interop.foreign_message import Converter
from atm.model import records
from tests.interop.stores import an_id, at, entry, ulid
from tests.proof.effort import size

quick = settings(
    max_examples=size(40, 100), deadline=None, derandomize=True, database=None, suppress_health_check=HealthCheck
)

_KEYS = [*records.REQUIRED, *records.OPTIONAL, "read", "taskId", "pendingAckAt", "acknowledgedAt", "imported"]
_INNER = ["messageId", "sourceTeam", "fromIdentity", "taskId", "pendingAckAt", "acknowledgesMessageId"]
_LIKELY = [an_id(1), ulid(an_id(2)), "Z" * 26, at(1), "0001-01-01T00:00:00+23:59", "a@b", "a@b:c", "../x", "\ud800"]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | st.sampled_from(_LIKELY),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
fields = st.dictionaries(st.sampled_from(_KEYS).filter(lambda key: key not in ("text", "timestamp", "from")), values)
inner_fields = st.dictionaries(st.sampled_from(_INNER), values)
texts = st.lists(st.text(max_size=20) | st.just('x",\n{"from": "a", "text": "]"}'), min_size=1, max_size=4)


@quick
@given(st.text(), st.text(max_size=8) | st.sampled_from(_LIKELY), fields, inner_fields, values)
def test_no_optional_field_can_cost_the_message(text, sender, extra, inner, state):
    converter = Converter("dev", {f"legacy:{an_id(1)}": state})
    mail = converter.convert(entry(text, 1, sender, metadata={"atm": inner}) | extra)
    assert (mail.message["text"], mail.message["timestamp"]) == (text, at(1))
    assert not mail.message.keys() & {"key", "file", "expires_at", "due_at", "source_machine", "idle", "questions"}
    for record in [mail.message, *mail.events]:
        assert records.parse(records.encode(record)) == record


def written(bodies, layout):
    entries = [entry(text, second, metadata={"atm": {}}) for second, text in enumerate(bodies)]
    if layout == "lines":
        return entries, "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in entries).encode()
    return entries, json.dumps(entries, indent=layout, ensure_ascii=False).encode()


@quick
@given(texts, st.sampled_from(["lines", None, 2]), st.data())
def test_a_file_cut_anywhere_gives_its_whole_entries_and_says_so(bodies, layout, data):
    entries, content = written(bodies, layout)
    assert [each.value for each in foreign_inbox.entries(content)] == entries
    cut = content[: data.draw(st.integers(1, len(content.rstrip()) - 1))]
    found = list(foreign_inbox.entries(cut))
    whole = [each.value for each in found if not each.fault]
    assert whole == entries[: len(whole)]
    assert any(each.fault for each in found) or (layout == "lines" and cut.rstrip().endswith(b"}"))


@quick
@given(texts, st.sampled_from(["lines", None, 2]), st.binary(max_size=6), st.data())
def test_junk_anywhere_costs_at_most_its_own_entry(bodies, layout, junk, data):
    entries, content = written(bodies, layout)
    place = data.draw(st.integers(1, len(content)))
    found = list(foreign_inbox.entries(content[:place] + junk + content[place:]))
    assert sum(each not in [other.value for other in found] for each in entries) <= 1
    assert all(1 <= each.line <= content.count(b"\n") + junk.count(b"\n") + 1 for each in found)


def test_endless_nesting_and_endless_damage_are_reported():
    good = json.dumps(entry("kept")).encode()
    deep, kept = foreign_inbox.entries(b"[" * 100_000 + b",\n" + good + b"]")
    assert (deep.fault, kept.value["text"]) == ("nested too deep", "kept")
    assert "too much damage" in list(foreign_inbox.entries(b"[" + b'{"a",' * 100_000))[-1].fault
