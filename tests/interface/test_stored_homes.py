"""What a released version stored opens whole. The homes here are never rewritten."""

import json
import shutil
import tomllib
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
    assert kinds == {"board_task", "board_plan", "board_held", "board_closed"}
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


# The home "0.2-board" has a task for each path through the board of 0.2.0, named for what happened to it, and two
# backups: one from before a `gc`, and one from before `late`. Then four commands were killed between their writes: a
# plan of `draft-1` and `draft-2`, and those of the tasks named `*-cut`.

HELD = {
    **{"accepted": ("accepted", "builder"), "assigned": ("assigned", "tester"), "moved": ("assigned", "tester")},
    **{"reopened": ("assigned", "reviewer"), "passed-on": ("assigned", "reviewer"), "mailed": ("accepted", "reviewer")},
    **{"hand-over-cut": ("assigned", "writer"), "behind-closed": ("assigned", "writer")},
}
QUEUED = {
    **dict.fromkeys(("ready", "released", "release-cut", "mailed-released"), ("ready",)),
    **dict.fromkeys(("waiting", "offered", "overlaps"), ("waiting", "accepted")),
    **{f"behind-{name}": ("waiting", name) for name in ("failed", "cancelled", "expired")},
    **{"behind-lost": ("waiting", "lost-failure"), "behind-mail": ("waiting", "mailed")},
}
ENDED = {
    **dict.fromkeys(["done", "collected", "mailed-done", "closed-cut", "late"], "done"),
    **dict.fromkeys(["cancelled", "stopped", "retracted"], "cancelled"),
    **{"failed": "failed", "lost-failure": "failed", "expired": "expired"},
}


@pytest.fixture
def board(world):
    world.env["ATM_IDENTITY"] = LEAD
    return opened(world, "0.2-board")


def standing(home):
    """Each open task's state, with its owner or what it waits on."""
    tasks = home.json("tasks")["tasks"]
    assert len({task["task_id"] for task in tasks}) == len(tasks)
    return {
        task["task_id"]: (task["state"], *([task["assignee"]] if task["assignee"] else task["waiting_on"]))
        for task in tasks
    }


def alerts_of(home):
    return [(each["atmAlertKind"], each["task_id"]) for each in home.mail(LEAD) if "atmAlertKind" in each]


def test_every_path_of_a_board_opens_as_it_was_left(board):
    assert standing(board) == HELD | QUEUED
    for name, state in ENDED.items():
        assert board.json("show", name)["task"]["state"] == state, name
        board.atm("wait", name, "--timeout", "0", status=0 if state == "done" else 6)
    for name in ("reopened", "moved", "released", "release-cut", "hand-over-cut"):
        board.atm("wait", name, "--timeout", "0", status=4)
    board.atm("show", "draft-1", status=3)
    report = board.atm("report", "--since", "2020-01-01T00:00:00Z").stdout
    for row in (
        "| done | Add the schema | done | reviewer |",
        "| closed-cut | Draw the logo | done | reviewer |",
        "| failed | Measure it | failed | reviewer |",
        "| accepted | Write the server | builder",
        *(f"| {note} |" for note in ("In schema.sql", "In logo.svg", "No machine", "Out of scope", "Half way")),
    ):
        assert row in report
    assert "Retracted on the board" not in report
    assert board.texts("writer") == ["Write the notes", "Print the logo"]
    assert "In logo.svg" in board.atm("show", "behind-closed").stdout
    told = sorted(name for kind, name in alerts_of(board) if kind == "prerequisite_failed")
    assert told == ["cancelled", "expired", "failed"]  # gc deleted the one about lost-failure
    assert board.json("doctor")["summary"]["error_count"] == 0


def test_every_path_of_a_board_carries_on(board):
    released = board.atm("tasks", "next", who="builder").stdout  # it gave up the two that are older
    assert "task mailed-released" in released and "No time" in released
    board.atm("read", "--ack", who="tester")
    released = board.atm("tasks", "next", who="tester").stdout
    assert all(words in released for words in ("Port the parser", "Keep the comments", "Not my field", "due in"))
    following = board.json("tasks", "done", "released", "--next", who="tester")["next"]
    assert following["task_id"] == "release-cut" and "Out of context" in following["text"]
    board.atm("tasks", "done", "accepted", "It listens", who="builder")
    board.atm("tasks", "done", "mailed", who="reviewer")
    board.atm("tasks", "release", "assigned", who="tester")
    board.atm("tasks", "reassign", "lost-failure", "builder")
    board.atm("tasks", "done", "lost-failure", who="builder")
    board.atm("tasks", "reassign", "failed", "builder")
    now = standing(board)
    assert now.pop("assigned")[-1] != "tester"
    unchanged = ("moved", "reopened", "passed-on", "hand-over-cut", "behind-closed", "behind-failed", "ready")
    assert now == {name: (HELD | QUEUED)[name] for name in (*unchanged, "behind-cancelled", "behind-expired")} | {
        **dict.fromkeys(["waiting", "behind-mail", "behind-lost"], ("assigned", "writer")),
        **{"moved": ("accepted", "tester"), "release-cut": ("accepted", "tester"), "offered": ("assigned", "tester")},
        **{"mailed-released": ("accepted", "builder"), "failed": ("assigned", "builder"), "overlaps": ("ready",)},
    }
    shown = board.atm("show", "waiting").stdout
    assert "In db/" in shown and "It listens" in shown


def test_a_board_is_the_same_after_gc_and_after_its_plan_is_added_again(board):
    plan = tomllib.loads((HOME.parent.with_name("0.2-board") / "plan.toml").read_text())
    again = "".join(
        "[[task]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in task.items())
        for task in plan["task"]
        if task["id"] != "reopened"  # 0.2.0 dropped what was planned for a task when mail reopened it
    )
    assert board.json("tasks", "add", "--plan", "-", input=again)["added"] == []
    told = alerts_of(board)
    for name in ("builder", "reviewer", "tester"):
        board.atm("clear", name)
    board.atm("gc", "--older-than", "0")
    assert standing(board) == HELD | QUEUED and alerts_of(board) == told
    assert "draft-1" not in (board.team() / "board.jsonl").read_text()
    board.atm("wait", "collected", "--timeout", "0")
    board.atm("wait", "failed", "--timeout", "0", status=6)


def test_the_backups_of_a_board_restore(board):
    older, newer = sorted((board.root / "backups" / "dev").glob("2*"))
    for backup in (older, newer):
        board.atm("teams", "restore", "dev", "--from", backup)
        assert standing(board) == HELD | QUEUED
    board.atm("show", "gone", status=3)
    shutil.rmtree(board.team())
    board.atm("teams", "restore", "dev")
    then = {"closed-cut": ("assigned", "reviewer"), "behind-closed": ("waiting", "closed-cut")}
    then |= {"release-cut": ("accepted", "builder")}
    assert standing(board) == {name: place for name, place in (HELD | QUEUED | then).items() if name != "hand-over-cut"}
    board.atm("tasks", "done", "closed-cut", who="reviewer")
    assert board.texts("writer") == ["Print the logo"]
