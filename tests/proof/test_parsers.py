"""Whatever a parser is given, it returns something usable or refuses in its own words."""

import json
import os
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atm.model import records, search_terms, times
from atm.model.address import parse_address
from atm.model.errors import Refused
from tests.proof import fuzz
from tests.proof.effort import SOAK, size
from tests.world import REPOSITORY, event, finish, message

seeded = settings(max_examples=size(200, 5000), derandomize=True, deadline=None, database=None)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


@seeded
@given(st.text("aZ9-_.@:/\\ *\0é", max_size=12) | st.text())
def test_an_address_never_leaves_its_folder(text):
    try:
        address = parse_address(text)
    except Refused:
        return
    assert parse_address(str(address)) == address
    for part in filter(None, address):
        assert os.path.dirname(os.path.normpath(f"/root/{part}")) == "/root"


@seeded
@given(st.integers(0, 3650), st.sampled_from([("", 1), ("s", 1), ("M", 60), ("h", 3600), (" d", 86400)]), st.text())
def test_durations(number, unit, other):
    assert times.parse_duration(f" {number}{unit[0]}") == number * unit[1]
    fuzz.duration(other.encode())


@seeded
@given(st.datetimes(datetime(1971, 1, 1), datetime(9000, 1, 1)), st.integers(-1439, 1439), st.sampled_from("Tt "))
def test_timestamps(moment, minutes, separator):
    moment = moment.replace(microsecond=moment.microsecond // 1000 * 1000, tzinfo=UTC)
    text = moment.astimezone(timezone(timedelta(minutes=minutes))).isoformat(separator)
    assert times.timestamp(times.parse_timestamp(text)) == moment.isoformat(timespec="milliseconds")[:-6] + "Z"


@seeded
@given(
    st.sampled_from(
        [message(message_id="0" * 32), event("read", "0" * 32), event("done"), {"v": 1, "type": "tombstone"}]
    ),
    st.dictionaries(
        st.sampled_from([*records.REQUIRED, *records.OPTIONAL, "ids", "seen", "note"]), anything, max_size=2
    ),
    st.binary(),
)
def test_inbox_lines(record, changes, junk):
    fuzz.inbox_line(json.dumps(record | changes).encode())
    fuzz.inbox_line(junk)


@seeded
@given(st.text(st.characters(codec="utf-8"), min_size=1).filter(str.strip))
def test_no_query_is_a_syntax_error(query):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE t USING fts5(text)")
        match = " ".join(f'"{search_terms.spaced(term)}"' for term in search_terms.terms(query))
        assert db.execute("SELECT * FROM t WHERE t MATCH ?", (match,)).fetchall() == []


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_fuzzing(world, target):
    for seed in fuzz.TARGETS[target][1]:
        assert fuzz.TARGETS[target][0](seed), "a seed must be accepted, or the fuzzer explores only refusals"
    if SOAK:
        command = [sys.executable, "-m", "tests.proof.fuzz", target, world.folder / "corpus"]
        run = finish(world.spawn(command, env={"PYTHONPATH": str(REPOSITORY)}))
        print(target, run.stderr.splitlines()[-1])
