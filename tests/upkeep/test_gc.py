import json
import os
from pathlib import Path

from tests.upkeep.support import cleared, history, kills, resetter
from tests.world import event, finish, message, until

SENDER = """
import sys
from atm import Client
client = Client(identity=sys.argv[1], team="dev")
for number in range(150):
    client.send("builder", f"{sys.argv[1]} {number}")
"""


def test_only_mail_past_retention_goes_and_all_else_stays_in_order(dev):
    gone, recent, kept = message("gone"), message("recent"), message("kept", colour="red", summary=None)
    unknown, newer = {"v": 1, "type": "pinned", "ids": [gone["message_id"]]}, {"v": 2, "type": "message"}
    both = event("read", gone["message_id"], kept["message_id"], session="s1")
    watermark = event("read", gone["message_id"], seen="2026-04-01T00:00:00.000Z")
    waiting = cleared(recent, at="2999-01-01T00:00:00Z")
    dev.append("builder", gone, kept, unknown, both, newer, *cleared(gone), watermark, *waiting)
    shown, before = dev.mail("builder"), dev.snapshot()
    assert dev.json("gc", "--dry-run")["removed_total"] == 1
    assert dev.snapshot() == before
    assert dev.json("gc")["removed_total"] == 1
    header, *rest = dev.records("builder")
    assert header["type"] == "compacted"
    assert rest == [kept, unknown, both | {"ids": [kept["message_id"]]}, newer, *waiting, watermark | {"ids": []}]
    assert dev.mail("builder") == shown
    before = dev.snapshot()
    assert dev.json("gc")["removed_total"] == 0
    assert dev.snapshot() == before


def test_a_retry_does_not_bring_removed_mail_back(dev):
    dev.send("builder", "once", "--key", "k")
    dev.atm("read", who="builder")
    dev.atm("clear", who="builder")
    assert dev.json("gc")["removed_total"] == 0
    assert dev.json("gc", "--older-than", "0")["removed_total"] == 1
    assert b"once" not in dev.inbox("builder").read_bytes()
    assert dev.json("send", "builder", "once", "--key", "k", who="team-lead")["duplicate"]
    dev.atm("send", "builder", "other", "--key", "k", who="team-lead", status=2)
    assert dev.texts("builder") == []


def test_tombstones_are_for_mail_that_could_come_again(dev):
    derived = message(message_id="00000000-0000-8000-8000-000000000000")
    lasting = [derived, message(keep_id=True), message(source_machine="gpu1")]
    dev.append("builder", *cleared(message(), *lasting))
    dev.atm("gc")
    assert [each["message_id"] for each in dev.records("builder")[1:]] == [each["message_id"] for each in lasting]


def test_a_task_goes_whole_or_not_at_all(dev):
    first, follow_up, other = message(task_id="T"), message(task_id="t"), message(task_id="U")
    dev.append("builder", first, follow_up, other, event("retracted", follow_up["message_id"]))
    done = [first["message_id"], other["message_id"]]
    dev.append("builder", event("done", *done), event("cleared", *done, timestamp="2001-01-01T00:00:00Z"))
    assert dev.json("gc")["removed_total"] == 1
    assert [(each["task_id"], each["state"]) for each in dev.json("tasks", "--all")["tasks"]] == [("T", "done")]


def test_an_idle_notice_that_was_hidden_stays_hidden(dev):
    dev.append("builder", message(idle=True), *cleared(message(idle=True, timestamp="2999-01-01T00:00:00Z")))
    dev.atm("gc")
    assert dev.texts("builder") == []


def test_damaged_lines_move_to_quarantine(dev):
    good = message("good")
    twin = json.dumps(good | {"text": "same id"}).encode() + b"\n"
    damage = [b"\xff junk\n", twin, b"x" * (9 << 20) + b"\n", b'{"v":1,"type":"mess']
    dev.append("builder", good, *damage[:2], message("later"), *damage[2:])
    done = dev.json("gc")
    assert done["quarantined_total"] == 4
    assert [Path(each).read_bytes() for each in done["quarantine_files"]] == [b"".join(damage)]
    assert [each.get("text") for each in dev.records("builder")] == [None, "good", "later"]


def test_a_shared_file_goes_with_the_last_mail_that_names_it(dev):
    (dev.folder / "plan.txt").write_text("the plan")
    dev.send("builder,reviewer", "see", "--file", dev.folder / "plan.txt")
    [shared] = (dev.team() / "share").glob("*/*")
    os.utime(shared, (1, 1))
    for name, stays in (("builder", True), ("reviewer", False)):
        dev.atm("read", who=name)
        dev.atm("clear", name)
        dev.atm("gc", "--older-than", "0")
        assert shared.parent.exists() == stays


def test_spare_files_go_only_once_they_are_old(dev):
    names = ("share/aa/new", "share/bb/old", ".config.json.0123456789ab.tmp", "inboxes/.old.0123456789ab.tmp")
    paths = [dev.team() / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x")
        if "old" in path.name:
            os.utime(path, (1, 1))
    assert dev.json("gc")["files_removed"] == 2
    assert [path.exists() for path in paths] == [True, False, True, False]


def test_one_bad_inbox_does_not_stop_the_rest(dev):
    dev.inbox("builder").unlink()
    dev.inbox("builder").symlink_to(dev.folder / "elsewhere")
    dev.append("reviewer", *cleared(message()))
    assert "builder.jsonl is a link" in dev.atm("gc", status=5).stderr
    assert len(dev.records("reviewer")) == 1


def test_racing_runs_lose_nothing_from_senders(dev):
    dev.append("builder", *history(3000))
    senders = [dev.python(SENDER, name) for name in ("team-lead", "reviewer")]
    until(lambda: b"reviewer 0" in dev.inbox("builder").read_bytes())
    runs = [dev.start("gc", "--json") for _ in range(2)]
    assert sorted(finish(each).json["removed_total"] for each in runs) == [0, 3000]
    for each in senders:
        finish(each)
    texts = dev.texts("builder")
    for name in ("team-lead", "reviewer"):
        assert [each for each in texts if each.startswith(name)] == [f"{name} {number}" for number in range(150)]


def test_a_waiter_outlasts_it(dev):
    dev.append("builder", *history(500))
    waiter = dev.start("read", "--timeout", "100", "--json", who="builder")
    until(lambda: list(dev.team().glob("presence/builder/listen.*")))
    assert dev.json("gc")["removed_total"] == 500
    dev.send("builder", "after")
    assert [each["text"] for each in finish(waiter).json["messages"]] == ["after"]


def test_killed_at_any_step_it_loses_nothing(dev):
    dev.append("builder", *cleared(message("gone")), b"junk\n", message("kept"))
    for _ in kills(dev, ["gc"], ["fsync", "/^rename"], resetter(dev)):
        assert dev.texts("builder") == ["kept"]
        dev.atm("gc")
        assert [each.get("text") for each in dev.records("builder")] == [None, "kept"]
        assert [each.read_bytes() for each in dev.team().glob("quarantine/*.txt")] == [b"junk\n"]
        assert not list(dev.team().glob("inboxes/.*"))
