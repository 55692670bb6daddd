import pytest

from tests.world import World, message

BODIES = {
    "dash": "the foo-bar flag broke",
    "apart": "bar none, foo fighters",
    "path": "see src/app.py line 3",
    "plus": "rewrite it in C++ please",
    "plain": "plan C is fine",
    "quote": 'a lone " mark',
    "accent": "meet at the Café Müller",
    "cjk": "请修复构建错误，日本語のテスト",
    "words": "NEAR the end OR NOT",
    "stem": "running tests 🚀",
}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("search"))
    world.atm("init", "dev", "builder")
    world.append("builder", *(message(text, name=name) for name, text in BODIES.items()))
    return world


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        *[("foo-bar", "dash"), ("foo bar", "apart dash"), ('"foo fighters"', "apart"), ("src/app.py", "path")],
        *[("app.py", "path"), ("C++", "plus"), ('"', "quote"), ('broke"', "dash"), ("cafe muller", "accent")],
        *[("CAFE\u0301", "accent"), ("错", "cjk"), ("构建", "cjk"), ("本語のテ", "cjk"), ("建构", "")],
        *[("NEAR", "words"), ("OR NOT", "words"), ("test?", "stem"), ("🚀", "stem"), ("*", ""), ("a:b ^( '", "")],
    ],
)
def test_whatever_is_typed_is_a_query(team, query, expected):
    assert sorted(each["name"] for each in team.json("search", query)["messages"]) == expected.split()


def test_ranking_filters_and_snippets(dev):
    dev.append("builder", message("filler " * 200 + "deploy once " + "filler " * 200))
    dev.append("reviewer", message("deploy deploy deploy", "builder", timestamp="2026-02-01T00:00:00Z"))
    best, other = dev.json("search", "deploy")["messages"]
    assert best["from"] == "builder" and "deploy once" in other["snippet"] and len(other["snippet"]) < 200
    dev.send("*", "deploy to everyone")
    for words, count in (([], 3), (["--from", "builder"], 1), (["--to", "builder"], 2), (["--limit", "1"], 1)):
        assert dev.json("search", "deploy", *words)["count"] == count
    assert dev.json("search", "deploy", "--since", "2026-02-15T00:00:00Z")["count"] == 2
    (dev.team() / "cache" / "search.db").write_bytes(b"junk" * 2000)
    assert dev.json("search", "deploy")["count"] == 3
