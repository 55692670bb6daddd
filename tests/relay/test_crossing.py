"""Everything that works between two local members works between two machines."""

import random

from tests.world import finish, until

BUILDER = "builder@dev:gpu1"


def states(machine, wanted):
    return [(each["agent"], each["state"]) for each in machine.json("show", wanted)["recipients"]]


def test_a_task_its_ack_a_question_its_answer_and_a_file(net):
    net.secure()
    laptop, gpu1 = net.start().laptop, net.gpu1
    sent = laptop.json("send", "Builder@DEV:GPU1", "Train it", "--task-id", "T-1", who="team-lead")
    assert (sent["delivery"], sent.get("warnings")) == ("queued", None)
    [task] = gpu1.json("read", "--timeout", "60", "--ack", who="builder")["messages"]
    assert (task["from"], task["message_id"]) == ("team-lead@dev:laptop", sent["message_id"])
    acked = laptop.json("wait", "T-1", "--for", "ack", who="team-lead")
    assert (acked["answer"]["from"], acked["answer"]["kind"]) == (BUILDER, "ack")
    assert [(each["assignee"], each["state"]) for each in laptop.json("tasks")["tasks"]] == [(BUILDER, "accepted")]

    asking = gpu1.start(
        "ask", "team-lead@dev:laptop", "Which size?", "--option", "small", "--option", "big", who="builder"
    )
    question = laptop.gets("team-lead", "Which size?")
    assert [each["label"] for each in question["questions"][0]["options"]] == ["small", "big"]
    laptop.atm("reply", question["message_id"], "big, été", who="team-lead")
    assert "big, été" in finish(asking).stdout

    weights = gpu1.folder / "weights é.bin"
    weights.write_bytes(random.Random(1).randbytes(10 * 1024 * 1024))
    gpu1.send("team-lead@dev:laptop", "The weights", "--file", weights, who="builder")
    text, _, path = laptop.gets("team-lead", "The weights")["text"].partition("\n\nFile reference: ")
    assert text == "The weights" and path.startswith(str(laptop.team() / "share")) and path.endswith("/weights é.bin")
    assert (laptop.folder / path).read_bytes() == weights.read_bytes()

    waiting = laptop.start("wait", "T-1", who="team-lead")
    gpu1.atm("tasks", "done", "T-1", "loss 0.1", who="builder")
    assert "loss 0.1" in finish(waiting).stdout
    assert states(laptop, "T-1") == [(BUILDER, "done")]
    assert gpu1.messages("team-lead") == []  # the far team-lead is someone else
    assert laptop.stop_relay() == gpu1.stop_relay() == 0


def test_retracting_cancelling_failing_and_reassigning(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    wrong = laptop.send(BUILDER, "Delete everything")
    for task in ("T-1", "T-2", "T-3"):
        laptop.send(BUILDER, f"Work on {task}", "--task-id", task)
    laptop.atm("retract", wrong, "typo", who="team-lead")
    laptop.atm("tasks", "cancel", "T-1", who="team-lead")
    gpu1.gets("builder", "T-1 was cancelled")
    assert "Delete everything" not in gpu1.atm("read", who="builder").stdout
    assert [each["task_id"] for each in gpu1.json("tasks")["tasks"]] == ["T-2", "T-3"]

    gpu1.atm("tasks", "fail", "T-2", "no disk", who="builder")
    assert "no disk" in laptop.atm("wait", "T-2", who="team-lead", status=6).stdout

    # The far lead hands it on, and the wait here follows it.
    waiting = laptop.start("wait", "T-3", who="team-lead")
    gpu1.atm("tasks", "reassign", "T-3", "team-lead", who="team-lead")
    gpu1.atm("tasks", "done", "T-3", "did it myself", who="team-lead")
    assert "did it myself" in finish(waiting).stdout
    assert len(gpu1.messages("team-lead")) == 1

    # A task that has moved there can still be moved from here.
    laptop.send(BUILDER, "Work on T-4", "--task-id", "T-4")
    gpu1.gets("builder", "Work on T-4")
    gpu1.atm("tasks", "reassign", "T-4", "team-lead", who="team-lead")
    until(lambda: [each["assignee"] for each in laptop.json("tasks")["tasks"]] == ["team-lead@dev:gpu1"])
    laptop.atm("tasks", "reassign", "T-4", BUILDER, who="team-lead")
    until(lambda: [each["assignee"] for each in gpu1.json("tasks")["tasks"]] == ["builder"])
    gpu1.atm("read", who="builder")
    gpu1.atm("tasks", "done", "T-4", who="builder")
    laptop.atm("wait", "T-4", who="team-lead")


def test_a_task_withdrawn_during_an_outage_ends_wherever_the_far_lead_moved_it(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    gpu1.atm("teams", "add-member", "dev", "tester")
    for task in ("T-1", "T-2"):
        laptop.send(BUILDER, f"Work on {task}", "--task-id", task)
    gpu1.gets("builder", "Work on T-2")
    gpu1.stop_relay()
    for task in ("T-1", "T-2"):
        gpu1.atm("tasks", "reassign", task, "tester", who="team-lead")
    laptop.atm("retract", "T-1", who="team-lead")
    laptop.atm("tasks", "cancel", "T-2", who="team-lead")
    gpu1.start_relay()
    gpu1.gets("tester", "retracted task T-1")
    gpu1.gets("tester", "T-2 was cancelled")
    assert gpu1.json("tasks")["tasks"] == laptop.json("tasks")["tasks"] == []
    assert "Work on T-1" not in gpu1.texts("tester") + gpu1.texts("builder")


def test_a_remote_task_waits_on_the_board_and_its_receipt_releases_the_next(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    for name, member, after in (("data", "reviewer", ""), ("train", BUILDER, "data"), ("report", "reviewer", "train")):
        laptop.atm("tasks", "add", name, f"Do {name}", "--for", member, "--after", after, who="team-lead")
    assert not laptop.mirror(BUILDER).exists()
    laptop.atm("tasks", "done", "data", "In /data", who="reviewer")
    assert gpu1.gets("builder", "Do train")["task_context"] == ["After data, done by reviewer@dev: In /data"]
    gpu1.atm("tasks", "done", "train", "Loss 0.1", who="builder")
    assert laptop.gets("reviewer", "Do report")["task_context"] == [f"After train, done by {BUILDER}: Loss 0.1"]


def test_a_remote_task_that_is_released_ends_there_and_goes_on_here(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    laptop.atm("tasks", "add", "train", "Do train", "--for", BUILDER, who="team-lead")
    laptop.atm("tasks", "add", "report", "Do report", "--after", "train", who="team-lead")
    gpu1.gets("builder", "Do train")
    gpu1.atm("tasks", "release", "train", who="builder", status=2)
    laptop.atm("tasks", "release", "train", "Too slow", who="team-lead")
    until(lambda: gpu1.json("tasks")["tasks"] == [])
    assert "Too slow" in laptop.json("tasks", "next", who="reviewer")["task"]["text"]
    assert laptop.json("tasks", "done", "train", "--next", who="reviewer")["next"]["task_id"] == "report"


def test_a_broadcast_reaches_remote_members_and_each_ack_comes_back(net):
    laptop, gpu1, gpu2 = net.laptop, net.gpu1, net.add("gpu.2", "builder")
    gpu2.configure(net.server.url, {"laptop": ["dev"]})
    laptop.configure(net.server.url, {"gpu1": ["dev"], "gpu.2": ["dev"]})
    laptop.atm("teams", "add-member", "dev", "builder", "--machine", "gpu1")
    laptop.settings('[atm.aliases]\nspare = "builder@dev:gpu.2"')
    net.start()
    # A script is on no roster, and still gets its acks.
    sent = laptop.send("*,spare", "Stand-up", "--requires-ack", who="script")
    for machine in (gpu1, gpu2):
        machine.atm("read", "--timeout", "60", "--ack", who="builder")
    until(lambda: len(laptop.messages("script")) == 2)
    assert {each["source_machine"] for each in laptop.messages("script")} == {"gpu1", "gpu.2"}
    until(lambda: [state for _, state in states(laptop, sent)].count("acknowledged") == 2)
    refused = gpu1.atm("send", "script@dev:laptop", "New mail", "--wait", "read", who="builder", status=6)
    assert "was not found" in refused.stdout


def test_a_late_receipt_corrects_an_expiry_and_a_true_one_is_reported_once(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    laptop.send(BUILDER, "Too late", "--task-id", "T-1", "--ttl", "0.001")
    gpu1.gets("builder", "Too late")
    assert gpu1.json("read", who="builder")["messages"] == []
    laptop.gets("team-lead", "expired unread")
    laptop.atm("wait", "T-1", who="team-lead", status=6)

    in_time = laptop.send(BUILDER, "In time", "--task-id", "T-2", "--ttl", "1h")
    gpu1.gets("builder", "In time")
    laptop.stop_relay()
    gpu1.atm("ack", "T-2", who="builder")
    with laptop.mirror(BUILDER).open("a") as mirror:  # what a sweep writes an hour on
        mirror.write(f'{{"v":1,"type":"expired","ids":["{in_time}"],"timestamp":"2030-01-01T00:00:00Z"}}\n')
    assert states(laptop, "T-2") == [(BUILDER, "expired")]
    laptop.start_relay()
    until(lambda: states(laptop, "T-2") == [(BUILDER, "acknowledged")])
    assert sum("expired unread" in each["text"] for each in laptop.messages("team-lead")) == 1


def test_hooks_run_on_arrival_but_a_projects_only_once_trusted(net):
    laptop, gpu1 = net.laptop, net.gpu1
    gpu1.settings('[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["sh", "-c", "echo $ATM_POST_SEND >> seen"]')
    net.start()
    laptop.send(BUILDER, "one")
    gpu1.says("atm trust")
    gpu1.atm("trust")
    second = laptop.send(BUILDER, "two")
    seen = gpu1.project / "seen"
    [line] = until(lambda: seen.exists() and seen.read_text().splitlines())
    assert second in line and "team-lead@dev:laptop" in line
