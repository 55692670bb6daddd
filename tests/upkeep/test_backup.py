import json
import os
import shutil
from pathlib import Path

import pytest

from tests.upkeep.support import cleared, kills, on_a_terminal, resetter
from tests.world import ATM, event, message, need, until

ACKER = """
from atm import Client
lead, builder = (Client(identity=name, team="dev") for name in ("team-lead", "builder"))
while True:
    builder.ack(lead.send("builder", "do it", requires_ack=True).message_id, "on it")
"""


def backup(world):
    return Path(world.json("teams", "backup", "dev")["backup_path"])


def members(world):
    return [each["name"] for each in world.json("members")["members"]]


@pytest.fixture
def busy(dev):
    """Mail in every state, and records that this atm does not know."""
    read, acked, task = message("read"), message("acked", requires_ack=True), message("task", task_id="T")
    dev.append("builder", read, acked, task, *cleared(message("cleared"), at="2999-01-01T00:00:00Z"), message("unread"))
    dev.append("builder", event("read", read["message_id"], seen="2026-04-01T00:00:00.000Z"))
    dev.append(
        "builder", event("ack", acked["message_id"], task["message_id"]), {"v": 1, "type": "pin"}, {"v": 2, "type": "x"}
    )
    return dev


def test_a_team_whose_folder_is_gone_comes_back_whole(busy):
    (busy.folder / "Cargo.lock").write_text("shared")
    busy.atm("init", "qa", "tester")
    busy.settings("")
    busy.send("reviewer", "see", "--file", busy.folder / "Cargo.lock", "--due", "1d")
    busy.send("tester@qa", "across")
    busy.atm("teams", "add-member", "dev", "gone")
    busy.atm("teams", "remove-member", "dev", "gone")
    busy.append("team-lead", b"junk\n")
    before = {path: data for path, data in busy.snapshot().items() if not path.endswith(".lock")}
    path = backup(busy)
    assert not (path / "cache").exists() and [each.name for each in path.rglob("*.lock")] == ["Cargo.lock"]
    shutil.rmtree(busy.team())
    planned = busy.json("teams", "restore", "dev", "--dry-run")
    assert not busy.team().exists()
    assert planned["would_restore_members"] == ["team-lead", "builder", "reviewer"]
    assert (planned["would_restore_tasks"], planned["would_restore_messages"]) == (1, 6)
    assert (
        busy.atm("teams", "restore", "DEV").stdout
        == f"Restored from: {path}\n  members=3 inboxes=4 tasks=1 messages=6\n"
    )
    assert busy.snapshot() == before
    assert [each.read_text() for each in busy.team().glob("share/*/Cargo.lock")] == ["shared"]


def test_restore_merges_and_a_repeat_adds_nothing(busy):
    shown = busy.mail("builder")
    backup(busy)
    busy.inbox("builder").write_bytes(b"".join(busy.inbox("builder").read_bytes().splitlines(keepends=True)[:2]))
    busy.send("builder", "newer")
    done = busy.json("teams", "restore", "dev")
    assert (done["inboxes_restored"], done["messages_restored"], done["tasks_restored"]) == (1, 3, 1)
    after = busy.mail("builder")
    assert [each for each in after if each["text"] != "newer"] == shown and len(after) == len(shown) + 1
    assert busy.records("builder")[-2:] == [{"v": 1, "type": "pin"}, {"v": 2, "type": "x"}]
    before = busy.snapshot()
    assert busy.json("teams", "restore", "dev")["inboxes_restored"] == 0
    assert busy.snapshot() == before


def test_newer_states_and_members_stay(busy):
    backup(busy)
    busy.atm("tasks", "done", "T", who="builder")
    busy.atm("teams", "add-member", "dev", "newcomer")
    busy.atm("teams", "remove-member", "dev", "reviewer")
    done = busy.json("teams", "restore", "dev")
    assert done["members_restored"] == 1 and "reviewer was removed" in done["warnings"][0]
    assert members(busy) == ["team-lead", "builder", "newcomer", "reviewer"]
    assert busy.json("tasks")["tasks"] == []


def test_what_gc_removed_stays_removed(dev):
    dev.send("builder", "plain")
    dev.send("builder", "keyed", "--key", "k")
    backup(dev)
    for words in (["read"], ["clear"], ["gc", "--older-than", "0"]):
        dev.atm(*words, who="builder")
    assert dev.json("teams", "restore", "dev")["inboxes_restored"] == 0
    shutil.rmtree(dev.team())
    dev.atm("teams", "restore", "dev")
    assert dev.json("send", "builder", "keyed", "--key", "k", who="team-lead")["duplicate"]
    assert dev.texts("builder") == []


def test_a_backup_made_while_mail_flows_has_the_reply_of_every_ack(dev):
    dev.append("reviewer", *(message("x" * 100_000) for _ in range(100)))  # copied between the other two
    dev.python(ACKER)
    until(lambda: dev.inbox("team-lead").stat().st_size)
    for path in [backup(dev) for _ in range(4)]:
        builder, lead = (
            [json.loads(line) for line in (path / "inboxes" / f"{name}.jsonl").read_bytes().splitlines()]
            for name in ("builder", "team-lead")
        )
        sent = {each["message_id"] for each in builder if each["type"] == "message"}
        acked = {each["ids"][0] for each in builder if each["type"] == "ack"}
        assert acked <= {each["in_reply_to"] for each in lead} <= sent


@pytest.mark.parametrize("loss", ["folder", "content"])
def test_a_killed_restore_is_finished_by_the_next(busy, loss):
    shown = busy.mail("builder")
    backup(busy)
    shutil.rmtree(busy.team()) if loss == "folder" else busy.inbox("builder").write_bytes(b"")
    for _ in kills(busy, ["teams", "restore", "dev"], ["fsync"], resetter(busy)):
        busy.atm("teams", "restore", "dev")
        assert busy.mail("builder") == shown
        assert not (busy.team() / "restore.unfinished").exists()


def test_a_killed_backup_is_never_restored_from(busy):
    first = backup(busy)
    next(kills(busy, ["teams", "backup", "dev"], ["/^rename"], lambda: None))
    assert busy.json("teams", "restore", "dev")["backup_path"] == str(first)
    second = backup(busy)
    assert sorted(first.parent.iterdir()) == [first, second]


def test_a_backup_of_the_rust_atm(world):
    path = world.home / ".claude/teams/.backups/dev/20260301T093000000000001Z"
    (path / "inboxes").mkdir(parents=True)
    (path / "config.json").write_text(json.dumps({"members": ["team-lead", {"name": "builder"}]}))
    mail = {"from": "team-lead", "timestamp": "2026-03-01T09:00:00Z", "message_id": message()["message_id"]}
    lines = [mail | {"text": "old", "read": True}, mail | {"text": "new", "read": False, "message_id": None}]
    (path / "inboxes" / "builder.json").write_text("\n".join([*map(json.dumps, lines), "{broken"]))
    done = world.json("teams", "restore", "dev")
    assert (done["members_restored"], done["messages_restored"]) == (2, 2)
    assert "builder.json, line 3" in done["warnings"][0]
    assert {each["text"]: each["bucket"] for each in world.mail("builder")} == {"old": "history", "new": "unread"}
    assert world.json("teams", "restore", "dev", "--from", path)["messages_restored"] == 0


def test_a_damaged_backup_gives_what_it_has_and_says_so(busy):
    file = backup(busy) / "inboxes" / "builder.jsonl"
    file.write_bytes(file.read_bytes()[:300])
    busy.inbox("builder").write_bytes(b"")
    said = busy.atm("teams", "restore", "dev").stderr
    assert "has changed since the backup" in said and "the first at line 2" in said
    assert busy.texts("builder") == ["read"]


def test_refusals_write_nothing(dev):
    assert "has no backup" in dev.atm("teams", "restore", "dev", status=3).stderr
    path, before = backup(dev), dev.snapshot()
    dev.atm("teams", "backup", "nope", status=3)
    dev.atm("teams", "restore", "nope", status=3)
    dev.atm("teams", "restore", "dev", "--from", "nowhere", status=3)
    assert "is not a backup" in dev.atm("teams", "restore", "dev", "--from", ".", status=2).stderr
    assert "a backup of team 'dev'" in dev.atm("teams", "restore", "qa", "--from", path, status=2).stderr
    assert dev.snapshot() == before


def test_long_work_shows_progress_only_on_a_terminal(dev):
    """A Meter stays silent at first, so the work is slowed from outside instead of made large."""
    dev.append("builder", message())
    strace = need(shutil.which("strace"), "strace")
    slowly = [strace, "-o", os.devnull, "-P", dev.inbox("builder"), "-e", "inject=pread64:delay_exit=300000"]
    assert "Backing up builder@dev: 100%" in on_a_terminal(dev, [*slowly, ATM, "teams", "backup", "dev"])
    assert dev.atm("teams", "backup", "dev", prefix=slowly).stderr == ""
