"""What a released version stored opens whole. The homes here are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from atm.model import records, states
from tests.world import REPOSITORY

HOME = Path(__file__).with_name("homes") / "0.1" / ".atm"
LEAD = "team-lead@dev"


@pytest.fixture
def old(world):
    return opened(world, "0.1")


def opened(world, name):
    shutil.copytree(HOME.parent.with_name(name) / ".atm", world.root)
    for path in [world.root, *world.root.rglob("*")]:  # git keeps no permissions
        path.chmod(0o700 if path.is_dir() else 0o600)
    world.env["ATM_TEAM"] = "dev"
    return world


def stored(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_it_uses_every_record_type():
    found = {record["type"] for path in HOME.rglob("*.jsonl") for record in stored(path)}
    assert found == {"message", "compacted", "tombstone", *states.EVENTS}


def test_the_published_schema_describes_it():
    schema = json.loads((REPOSITORY / "config" / "record.schema.json").read_text())
    assert set(schema["$defs"]["message"]["properties"]) == {*records.REQUIRED[2:], *records.OPTIONAL}
    validator = Draft202012Validator(schema)
    for record in (record for path in HOME.glob("**/inboxes/*") for record in stored(path)):
        validator.validate(record)
        assert record["type"] == "compacted" or not validator.is_valid(record | {"message_id": "x", "ids": 1})


def test_every_message_opens_in_its_state(old):
    shown = {}
    for path in [*HOME.glob("teams/dev/inboxes/*"), *HOME.glob("relay/outbox/*/*/inboxes/*")]:
        for record in (each for each in stored(path) if each["type"] == "message"):
            found = old.json("show", record["message_id"])
            assert "warnings" not in found and found["message"]["text"] in (record["text"], "[retracted]")
            if record.get("kind") not in ("ack", "answer", "notice"):
                shown[record["text"].split("\n")[0], found["recipients"][0]["agent"]] = found["recipients"][0]["state"]
    builders = {
        **{"cleared": "read", "task to done": "done", "task to fail": "failed", "task to cancel": "retracted"},
        **{"task to reassign": "retracted", "task to retract": "retracted", "task to accept": "acknowledged"},
        **{"Which?": "answered", "expired": "expired", "overdue": "read", "made pending by reading": "read"},
        **{"Café 日本": "unread", "from another team": "unread"},
    }
    assert shown == {(text, "builder"): state for text, state in builders.items()} | {
        ("task to reassign", "reviewer"): "unread",
        ("refused", "nobody@dev:gpu1"): "failed",
        ("to another machine", "builder@dev:gpu1"): "acknowledged",
        ("still in the outbox", "builder@dev:gpu1"): "unread",
    }


def test_work_carries_on(old):
    alerts = [each for each in old.mail(LEAD) if "atmAlertKind" in each]
    assert [(task["task_id"], task["state"]) for task in old.json("tasks")["tasks"]] == [
        ("T-4", "assigned"),
        ("T-6", "accepted"),
    ]
    assert old.json("ack", "T-6", "On it", who="builder")["duplicate"]
    assert old.json("tasks", "done", "T-1", who="builder")["duplicate"]
    again = old.json("send", "builder", "collected", "--key", "old", who=LEAD, env={"ATM_RELAY__MACHINE": "laptop"})
    assert again["duplicate"]
    pending = [
        each["text"] for each in old.json("read", "--ack", who="builder")["messages"] if each["bucket"] == "pending_ack"
    ]
    assert pending == ["from another team", "made pending by reading", "overdue"]
    assert [each["kind"] for each in old.mail("tester@quality")] == ["ack"]
    assert [each for each in old.mail(LEAD) if "atmAlertKind" in each] == alerts
    assert old.json("doctor")["summary"]["error_count"] == 0
    shutil.rmtree(old.team("quality"))
    old.atm("teams", "restore", "quality")
    assert len(old.json("members", "--team", "quality")["members"]) == 2


def test_tasks_in_every_state_open_and_carry_on(world):
    old = opened(world, "0.1-tasks")
    listed = {(task["task_id"], task["assignee"]): task["state"] for task in old.json("tasks", "--all")["tasks"]}
    as_named = {(name, "builder"): name for name in ("assigned", "accepted", "done", "failed", "cancelled", "expired")}
    assert listed == as_named | {
        ("retracted", "builder"): "cancelled",
        ("reopened", "builder"): "assigned",
        ("moved", "builder"): "cancelled",
        ("moved", "reviewer"): "cancelled",
        ("moved", "tester"): "assigned",
    }
    assert old.json("wait", "done", who=LEAD)["answer"]["text"] == "Task done done: Green"
    old.atm("wait", "failed", who=LEAD, status=6)
    for name, who, text in (("moved", "tester", "More on moved"), ("reopened", "builder", "Round 2")):
        old.atm("wait", name, "--timeout", "0", who=LEAD, status=4)
        assert text in old.atm("read", who=who).stdout
        old.atm("tasks", "done", name, who=who)
        old.atm("wait", name, who=LEAD)


def test_a_board_opens_and_carries_on(world):
    old = opened(world, "0.2")
    kinds = {record["type"] for record in stored(old.team() / "board.jsonl")}
    assert kinds == {kind for kind in records.TYPES if kind.startswith("board_")}
    listed = {task["task_id"]: (task["state"], task["waiting_on"]) for task in old.json("tasks")["tasks"]}
    assert listed == {
        **{"mailed": ("accepted", []), "released": ("ready", []), None: ("assigned", [])},
        **{"behind": ("waiting", ["failed"]), "waiting": ("waiting", ["mailed"]), "overlaps": ("waiting", ["mailed"])},
    }
    assert old.json("show", "cancelled")["task"]["state"] == "cancelled"
    taken = old.json("tasks", "next", who="reviewer")["task"]
    assert "In a.py" in taken["text"] and "Not my field" in taken["text"] and taken["due_at"]
    assert old.json("tasks", "done", "mailed", "--next", who="builder")["next"]["task_id"] == "overlaps"
    assert old.mail("reviewer")[-1]["task_id"] == "waiting" and old.texts("human") == ["Ship it?"]
    assert [each["atmAlertKind"] for each in old.mail(LEAD) if "atmAlertKind" in each] == ["prerequisite_failed"]
    assert old.json("doctor")["summary"]["error_count"] == 0
