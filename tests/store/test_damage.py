"""Damage stays local, and the index is only ever a cache."""

import json
import os
import shutil

import pytest

from tests.world import event, message

LEAD = "team-lead"


def line(**keys):
    return json.dumps(message("odd") | keys).encode() + b"\n"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"not json\n", "column 1"),
        (b"[1]\n", "not a JSON object"),
        (b'{"v":1,"type":"message","text":"caf\xe9"}\n', "not valid UTF-8"),
        (b"\0" * 300 + b"\n", "zeroed"),
        (line(message_id="7"), "not a UUID"),
        (line(text=5), '"text"'),
        (line(timestamp="2026-03-01T09:30:00"), "no time zone"),
        (line(**{"from": "../x"}), "not a valid name"),
        (line(requires_ack="yes"), "true or false"),
        (line(task_id="a\x1b"), "control"),
        (line(questions=[{"id": 1}]), "question 1"),
        (line(metadata={"x": float("nan")}), "NaN"),
        (line(v=2), "needs a newer atm"),
        (b'{"v":1,"type":"read","ids":"all"}\n', '"ids"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_costs_only_itself(dev, bad, cause):
    dev.append("builder", message("before"), bad, message("after"))
    run = dev.atm("read", "--json", who="builder")
    assert [each["text"] for each in run.json["messages"]] == ["after", "before"]
    assert f"{dev.inbox('builder')} (line 2:" in run.stderr and cause in run.stderr
    assert bad in dev.inbox("builder").read_bytes()


def test_a_torn_tail_is_reported_and_never_joins_the_next_record(dev):
    dev.append("builder", message("whole"), line()[:40])
    assert "line 2: cut short" in dev.atm("read", "--no-mark", who="builder").stderr
    dev.send("builder", "next")
    run = dev.atm("read", "--json", who="builder")
    assert [each["text"] for each in run.json["messages"]] == ["next", "whole"] and "line 2" in run.stderr


def test_another_programs_line_is_delivered_with_its_unknown_keys(dev):
    dev.append("builder", {"v": 1, "type": "weather"}, line(color="red", text="lone \ud800").rstrip())
    run = dev.atm("read", "--json", who="builder")
    [found] = run.json["messages"]
    assert (found["color"], found["text"], run.stderr) == ("red", "lone \ud800", "")
    assert dev.json("search", "lone")["count"] == 1 and dev.json("read", who="builder")["count"] == 0


def test_a_reused_id_is_reported_unless_it_is_a_plain_repeat(dev):
    first = message("first")
    dev.append("builder", first, first, first | {"text": "second"})
    run = dev.atm("read", "--json", who="builder")
    assert run.json["count"] == 1 and "1 line" in run.stderr and "line 3" in run.stderr


def test_idle_notices_collapse_to_the_newest_of_each_sender(dev):
    notice = [json.dumps({"type": "idle_notification", "from": "x", "n": number}) for number in range(3)]
    dev.append(LEAD, message(notice[0], "builder"), message(notice[1], "reviewer"), message(notice[2], "builder"))
    assert dev.texts(LEAD) == notice[1:]


@pytest.mark.parametrize("fault", ["deleted", "cut", "junk", "another log", "folder", "edited log", "restored log"])
def test_the_index_is_rebuilt(dev, fault):
    made = [message(f"m{number:03}") for number in range(200)]
    dev.append("builder", *made, event("read", *(each["message_id"] for each in made[:-1])))
    dev.append("reviewer", *(message(f"x{number:03}") for number in range(200)))
    old = dev.inbox("builder").read_bytes()
    dev.json("status")
    cache = dev.team() / "cache"
    index, expected = cache / "builder.index.db", "m199"
    if fault == "deleted":
        shutil.rmtree(cache)
    elif fault == "cut":
        os.truncate(index, index.stat().st_size // 2)
    elif fault == "junk":
        for path in cache.iterdir():
            path.write_bytes(b"junk" * 60)
    elif fault == "another log":
        for suffix in ("db", "tally"):
            shutil.copy(cache / f"reviewer.index.{suffix}", cache / f"builder.index.{suffix}")
    elif fault == "folder":
        index.unlink()
        index.mkdir()
    elif fault == "edited log":  # same inode, same length, same first and last line
        lines = old.splitlines(keepends=True)
        lines[100], lines[199] = lines[199], lines[100]
        dev.inbox("builder").write_bytes(b"".join(lines))
    else:
        dev.atm("read", who="builder")
        dev.json("status")
        dev.inbox("builder").write_bytes(old)
    result = dev.json("read", who="builder")
    assert [each["text"] for each in result["messages"]] == [expected]
    assert result["bucket_counts"] == {"unread": 1, "pending_ack": 0, "history": 199}


@pytest.mark.parametrize(
    "place", ["inboxes/builder.jsonl", "inboxes/builder.jsonl.lock", "inboxes", "config.json", "."]
)
def test_no_link_in_the_mail_root_is_followed(dev, place):
    dev.send("builder", "first")
    path, outside = dev.team() / place, dev.folder / "outside"
    path.rename(outside)
    path.symlink_to(outside)
    before = {each: each.read_bytes() for each in [outside, *outside.rglob("*")] if each.is_file()}
    assert "link" in dev.atm("send", "builder@dev", "hi", who="team-lead@dev", status=2).stderr
    assert {each: each.read_bytes() for each in before} == before


def test_a_pipe_is_no_inbox_and_never_looks_empty(dev):
    dev.inbox("builder").unlink()
    os.mkfifo(dev.inbox("builder"))
    dev.atm("send", "builder", "hi", who=LEAD, status=2)
    dev.atm("read", who="builder", status=2)
    assert [each["unread"] for each in dev.json("status")["members"]] == [0, None, 0]


def test_the_root_itself_may_be_a_link(dev):
    dev.root.rename(dev.folder / "elsewhere")
    dev.root.symlink_to(dev.folder / "elsewhere")
    dev.send("builder", "hi")
    assert dev.texts("builder") == ["hi"]


def test_a_deleted_inbox_does_not_pass_for_an_empty_one(dev):
    dev.inbox("reviewer").unlink()
    assert dev.atm("send", "reviewer", "a first message makes the file", who=LEAD).stderr == ""
    dev.atm("status")
    dev.inbox("reviewer").unlink()
    for words in (["read"], ["send", "reviewer", "hi"]):
        assert "reviewer.jsonl is missing" in dev.atm(*words, who="reviewer").stderr
