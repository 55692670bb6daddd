"""Past a limit, the refusal is clear and needs little memory."""

import json
import resource

import pytest

from tests.world import message

LEAD = "team-lead"
CAPPED = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))}
DEEP = "[" * 100_000 + "]" * 100_000


def test_an_endless_stdin(dev):
    with open("/dev/zero", "rb") as endless:
        assert (
            "max_body_bytes"
            in dev.atm("send", "builder", "--stdin", who=LEAD, stdin=endless, status=2, **CAPPED).stderr
        )
    with open("/dev/zero", "rb") as endless:
        assert dev.atm("hook", "claude", who="builder", stdin=endless, **CAPPED).stdout == ""


def test_a_gigabyte_line_costs_only_itself(dev):
    dev.append("builder", message("before"))
    with dev.inbox("builder").open("r+b") as file:
        file.truncate(1 << 30)  # sparse, so the test needs no disk
    dev.send("builder", "after", **CAPPED)
    run = dev.atm("read", "--json", who="builder", **CAPPED)
    assert [each["text"] for each in run.json["messages"]] == ["after", "before"] and "longer than" in run.stderr


@pytest.mark.parametrize("depth", [65, 900, 100_000])
def test_deep_json_in_an_inbox(dev, depth):
    deep = json.dumps(message(metadata={"x": "@"})).replace('"@"', "[" * depth + "]" * depth)
    dev.append("builder", deep.encode() + b"\n", message("fine"))
    run = dev.atm("read", "--json", who="builder", **CAPPED)
    assert run.json["count"] == 1 and "nested more than 64" in run.stderr


def test_deep_or_huge_files(dev):
    path = dev.folder / "input"
    path.write_text(DEEP)
    assert "nested" in dev.atm("ask", "builder", "?", "--questions", path, who=LEAD, status=2, **CAPPED).stderr
    with path.open("r+b") as file:
        file.truncate(1 << 30)
    for words in (["send", "builder", "--file"], ["ask", "builder", "?", "--questions"]):
        assert "larger than" in dev.atm(*words, path, who=LEAD, status=2, **CAPPED).stderr
        assert "regular file" in dev.atm(*words, "/dev/zero", who=LEAD, status=2, **CAPPED).stderr
    (dev.team() / "config.json").write_text(DEEP)
    assert "nested" in dev.atm("members", status=2, **CAPPED).stderr


@pytest.mark.parametrize("number", ["9" * 5000, "1e999", "inf", "nan", "٣"], ids=lambda value: value[:5])
def test_a_huge_or_odd_number_is_an_error(dev, number):
    for words in (["read", "--timeout"], ["read", "--limit"], ["read", "--since"], ["clear", "--older-than"]):
        dev.atm(*words, number, who="builder", status=2)


def test_deep_paths_take_linear_space(dev):
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (96 << 20, 96 << 20))}
    for name in "abcd":
        paths = ",".join(f"{name}{number}{'/x' * 495}" for number in range(100))
        dev.atm("tasks", "add", name, "--for", "builder", "--paths", paths, who=LEAD, **small)
    dev.atm("tasks", "add", "e", "--paths", "d99", who=LEAD, **small)
    assert dev.atm("read", who="reviewer", **small).stderr == ""
    assert dev.json("show", "e", **small)["task"]["waiting_on"] == ["d"]


def test_too_many_recipients(dev):
    (dev.team() / "config.json").write_text(json.dumps({"members": [LEAD, *(f"w{n}" for n in range(1001))]}))
    assert "1001 recipients" in dev.atm("send", "*", "hi", who=LEAD, status=2).stderr


def test_a_large_team_needs_few_open_files(dev):
    (dev.team() / "config.json").write_text(json.dumps({"members": [LEAD, *(f"w{n}" for n in range(100))]}))
    few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))}
    dev.send("*", "roll call", "--task-id", "T-1", "--key", "k", **few)
    for words in (["status"], ["tasks"], ["show", "T-1", "--thread"], ["search", "roll"], ["retract", "T-1"]):
        assert dev.atm(*words, who=LEAD, **few).stderr == ""
