"""Editing JSON in place: any change gives the wanted meaning, and the comments around it stay."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from atm.agents.setup import jsonc
from tests.proof.effort import size

WORDS = st.sampled_from(["a", "b", "// no", "/* no */", 'q"]', "é", ""])
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)
DOCUMENTS = st.dictionaries(WORDS, VALUES, max_size=4)


@settings(deadline=None, database=None, max_examples=size(100, 300))
@given(DOCUMENTS, DOCUMENTS, st.sampled_from([None, 2, "\t"]), st.sampled_from(["\n", " // c,]\n", " /* } */\r\n"]))
def test_any_edit_gives_the_wanted_meaning(before, wanted, indent, line_end):
    text = "// top\n" + json.dumps(before, indent=indent).replace("\n", line_end)
    after = jsonc.edited(text, wanted)
    assert jsonc.parse(after) == wanted and after.startswith("// top")


def test_adding_and_taking_out_again_leaves_the_text_as_it_was():
    text = '/* mine */ {\n  "url": "http://x", // why\n  "list": [1,2],\n  "none": [],\n  "n": 1.50 // last\n}'
    before = jsonc.parse(text)
    after = jsonc.edited(text, before | {"list": [1, 2, 3], "none": [{"a": 1}], "new": {"b": [1]}})
    assert '"n": 1.50, // last\n  "new": {\n    "b": [' in after
    assert jsonc.edited(after, before) == text
