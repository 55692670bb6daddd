"""The relay beside upkeep, edits and retries."""

import shutil
from pathlib import Path

from tests.world import until

LEAD = "team-lead"
BUILDER = "builder@dev:gpu1"


def test_gc_keeps_mail_until_its_receipts_have_left(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    laptop.send(BUILDER, "Train it", "--task-id", "T-1")
    gpu1.gets("builder", "Train it")
    gpu1.stop_relay()
    gpu1.atm("tasks", "done", "T-1", who="builder")
    gpu1.atm("clear", who="builder")
    assert "receipts" in gpu1.atm("gc", "--older-than", "0").stderr
    gpu1.start_relay()
    laptop.atm("wait", "T-1", who=LEAD)
    until(lambda: gpu1.json("gc", "--older-than", "0")["removed_total"])


def test_a_backup_holds_mail_that_is_still_in_the_outbox(net):
    laptop, gpu1 = net.laptop, net.gpu1
    (laptop.folder / "data").write_text("rows")
    laptop.send(BUILDER, "Unsent", "--task-id", "T-1", "--file", laptop.folder / "data")
    saved = shutil.move(laptop.json("teams", "backup", "dev")["backup_path"], laptop.folder / "saved")
    shutil.rmtree(laptop.root)
    laptop.atm("teams", "restore", "dev", "--from", saved)
    assert [task["assignee"] for task in laptop.json("tasks")["tasks"]] == [BUILDER]
    net.start()
    assert Path(gpu1.gets("builder", "Unsent")["text"].rpartition(": ")[2]).read_text() == "rows"


def test_a_broken_roster_holds_mail_and_a_lost_grant_still_allows_a_retraction(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    config = gpu1.team() / "config.json"
    good = config.read_bytes()
    config.write_text("{")
    laptop.send(BUILDER, "Patient", "--task-id", "T-1")
    gpu1.says("config.json")
    config.write_bytes(good)
    gpu1.gets("builder", "Patient")
    gpu1.configure(net.server.url, {"laptop": []})
    laptop.atm("retract", "T-1", who=LEAD)
    until(lambda: gpu1.texts("builder") == ["[retracted]"])


def test_a_keyed_repeat_of_refused_mail_is_refused(net):
    laptop = net.start().laptop
    words = ["send", "nobody@dev:gpu1", "hi", "--key", "k"]
    laptop.atm(*words, "--wait", "read", who=LEAD, status=6)
    assert "new --key" in laptop.atm(*words, who=LEAD, status=2).stderr


def test_a_file_follows_a_task_that_both_machines_reassign(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    (laptop.folder / "data").write_text("rows")
    laptop.send(BUILDER, "Train it", "--task-id", "T-1", "--file", laptop.folder / "data")
    gpu1.gets("builder", "Train it")
    gpu1.atm("tasks", "reassign", "T-1", LEAD, who=LEAD)
    until(lambda: [task["assignee"] for task in laptop.json("tasks")["tasks"]] == ["team-lead@dev:gpu1"])
    gpu1.atm("teams", "add-member", "dev", "third")
    laptop.atm("tasks", "reassign", "T-1", "third@dev:gpu1", who=LEAD)
    assert gpu1.gets("third", "Train it")["text"].rpartition(": ")[2].startswith(str(gpu1.root))
