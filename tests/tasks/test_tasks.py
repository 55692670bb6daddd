from tests.world import finish, message, until

LEAD = "team-lead"


def states(world, *words):
    return {
        (task["task_id"], task["assignee"]): task["state"] for task in world.json("tasks", "--all", *words)["tasks"]
    }


def alerts(world, name):
    return [each.get("task_id") for each in world.mail(name) if each.get("atmAlertKind") == "overdue"]


def test_a_day_of_five_members(world):
    world.atm("init", "dev", "ann", "bob", "cy", "dee")
    (world.project / ".atm.toml").unlink()
    morning = world.send("*", "Freeze at noon", "--requires-ack")
    for name in ("ann", "bob", "cy"):
        world.atm("read", "--ack", who=name)
    assert world.json("wait", morning, "--timeout", "0", who=LEAD, status=4)["missing"] == ["dee"]

    for task, name in (("T-1", "ann"), ("T-2", "bob"), ("T-4", "cy")):
        world.send(name, f"Work on {task}", "--task-id", task)
    world.send("dee", "Work on T-3", "--task-id", "T-3", "--due", "0", who="ann")
    waiter = world.start("wait", "T-3", "--for", "done", "--json", who="ann")
    for name in ("ann", "bob"):
        world.atm("read", "--ack", who=name)
    assert [task["task_id"] for task in world.json("tasks", "--overdue")["tasks"]] == ["T-3"]
    assert alerts(world, "ann") == alerts(world, LEAD) == ["T-3"]

    world.atm("tasks", "done", "T-1", "Merged", who="ann")
    world.atm("tasks", "fail", "T-2", "No disk", who="bob")
    assert "Merged" in world.json("wait", "T-1", who=LEAD)["answer"]["text"]
    assert "No disk" in world.json("wait", "T-2", who=LEAD, status=6)["answer"]["text"]
    world.atm("retract", "T-4", who=LEAD)

    due = world.json("tasks", "--overdue")["tasks"][0]["due_at"]
    world.atm("tasks", "reassign", "T-3", "bob", who=LEAD)
    [moved] = world.json("read", "--ack", who="bob")["messages"]
    assert (moved["text"], moved["due_at"], moved["from"]) == ("Work on T-3", due, "ann")
    assert "reassigned to bob" in world.texts("dee")[-1]
    assert "bob" in world.atm("tasks", "done", "T-3", who="dee", status=2).stderr
    world.atm("tasks", "done", "T-3", "Shipped", who="bob")
    assert "Shipped" in finish(waiter).json["answer"]["text"]
    assert alerts(world, "ann") == alerts(world, LEAD) == ["T-3"]

    question = world.json("ask", "cy", "Release?", "--timeout", "0", who=LEAD, status=4)["message_id"]
    world.atm("reply", question, "Yes", who="cy")
    assert world.json("wait", question, who=LEAD)["answer"]["text"] == "Yes"
    assert world.send("ann", "Released", "--key", "v1") == world.send("ann", "Released", "--key", "v1")
    assert world.texts("ann").count("Released") == 1
    assert states(world) == {
        **{("T-1", "ann"): "done", ("T-2", "bob"): "failed", ("T-4", "cy"): "cancelled"},
        **{("T-3", "dee"): "cancelled", ("T-3", "bob"): "done", (None, "cy"): "done"},
    }
    assert world.json("tasks")["tasks"] == []


def test_accepted_is_not_done_and_a_restarted_agent_finds_it(dev):
    dev.send("builder", "Line one\n" + "long " * 50 + "the end", "--task-id", "T-1")
    dev.atm("reply", "T-1", "Which branch?", who="builder")
    assert states(dev) == {("T-1", "builder"): "assigned"}
    assert dev.json("wait", "T-1", "--for", "answer", who=LEAD)["answer"]["text"] == "Which branch?"
    dev.atm("ack", "t-1", who="builder")
    assert states(dev, "--mine", "--as", "builder") == {("T-1", "builder"): "accepted"}
    assert states(dev, "--from", "reviewer") == {}
    assert "atm tasks done T-1" in dev.atm("read", who="builder").stdout
    assert "the end" in dev.atm("show", "T-1", who="builder").stdout
    dev.atm("wait", "T-1", "--timeout", "0", who=LEAD, status=4)


def test_who_may_do_what(dev):
    dev.send("builder", "Work", "--task-id", "T-1", who="reviewer")
    dev.atm("teams", "add-member", "dev", "other")
    before = dev.snapshot()
    dev.atm("tasks", "done", "T-1", who=LEAD, status=2)
    dev.atm("tasks", "cancel", "T-1", who="builder", status=2)
    dev.atm("tasks", "reassign", "T-1", "other", who="other", status=2)
    dev.atm("tasks", "reassign", "T-1", "nobody", who=LEAD, status=3)
    dev.atm("tasks", "done", "T-9", who="builder", status=3)
    assert dev.snapshot() == before
    dev.atm("tasks", "cancel", "T-1", "Not needed", who=LEAD)
    assert "Not needed" in dev.texts("builder")[-1] and "cancelled" in dev.texts("reviewer")[-1]
    dev.atm("wait", "T-1", who="reviewer", status=6)


def test_repeats_add_nothing(dev):
    dev.send("builder", "Work", "--task-id", "T-1")
    for words, who in ((["reassign", "T-1", "reviewer"], LEAD), (["done", "T-1", "Note"], "reviewer")):
        assert not dev.json("tasks", *words, who=who)["duplicate"]
        before = dev.snapshot()
        assert dev.json("tasks", *words, who=who)["duplicate"]
        assert dev.snapshot() == before
    dev.atm("tasks", "fail", "T-1", who="reviewer", status=2)
    dev.atm("tasks", "cancel", "T-1", who=LEAD, status=2)


def test_further_mail_joins_a_task_or_reopens_it(dev):
    for text in ("First", "Also"):
        dev.send("builder", text, "--task-id", "T-1")
    assert len(states(dev)) == 1
    dev.atm("tasks", "done", "T-1", who="builder")
    assert dev.json("read", who="builder")["count"] == 0
    dev.send("builder", "Again", "--task-id", "T-1")
    assert states(dev) == {("T-1", "builder"): "assigned"}
    dev.atm("wait", "T-1", "--timeout", "0", who=LEAD, status=4)
    dev.atm("read", who="builder")
    dev.atm("tasks", "done", "T-1", who="builder")
    assert len(dev.mail(LEAD)) == 2


def test_a_wait_on_a_task_follows_mail_that_joins_or_leaves_it(dev):
    dev.send("builder", "First", "--task-id", "T-1")
    extra = dev.send("builder", "A mistake", "--task-id", "T-1")
    waiter = dev.start("wait", "T-1", "--json", who=LEAD)
    until(lambda: dev.json("status")["members"][0]["presence"] == "listening")
    dev.atm("retract", extra, who=LEAD)
    dev.atm("tasks", "done", "T-1", who="builder")
    assert finish(waiter).json["missing"] == []


def test_a_task_can_go_back_or_on_after_it_is_declined(dev):
    dev.send("builder", "Work", "--task-id", "T-1")
    dev.atm("tasks", "fail", "T-1", "Busy", who="builder")
    for name in ("reviewer", "builder"):
        dev.atm("tasks", "reassign", "T-1", name, who=LEAD)
        assert [task["assignee"] for task in dev.json("tasks")["tasks"]] == [name]
    dev.atm("read", who="builder")
    dev.atm("tasks", "done", "T-1", who="builder")
    dev.atm("wait", "T-1", who=LEAD)


def test_a_task_id_given_to_someone_new_is_waited_for_afresh(dev):
    dev.send("builder", "Work", "--task-id", "T-1")
    dev.atm("tasks", "fail", "T-1", who="builder")
    dev.send("reviewer", "Work, second try", "--task-id", "T-1")
    assert dev.json("wait", "T-1", "--timeout", "0", who=LEAD, status=4)["missing"] == ["reviewer"]


def test_retracting_a_reassigned_task_reaches_every_copy(dev):
    for task in ("T-1", "T-2"):
        first = dev.send("builder", "swordfish", "--task-id", task)
        dev.atm("tasks", "reassign", task, "reviewer", who=LEAD)
    for wanted in ("T-1", first):
        dev.atm("retract", wanted, who=LEAD)
    assert "swordfish" not in dev.texts("builder") + dev.texts("reviewer") and dev.json("tasks")["tasks"] == []


def test_a_task_is_done_only_when_every_assignee_is(dev):
    dev.atm("teams", "add-member", "dev", "other")
    dev.send("builder,reviewer", "Work", "--task-id", "T-1")
    dev.send("builder", "A hint", "--task-id", "T-1", who="other")
    dev.atm("tasks", "done", "T-1", who="builder")
    assert dev.json("wait", "T-1", "--timeout", "0", who="other", status=4)["missing"] == ["reviewer"]
    dev.atm("tasks", "fail", "T-1", who="reviewer")
    dev.atm("wait", "T-1", who=LEAD, status=6)
    dev.atm("clear", "reviewer")
    dev.atm("gc", "--older-than", "0")
    assert "1 of the 2 copies" in dev.atm("wait", "T-1", who=LEAD, status=6).stderr


def test_two_assignees_merged_into_one_can_finish(dev):
    dev.send("*", "Work", "--task-id", "T-1")
    dev.atm("tasks", "reassign", "T-1", "reviewer", who=LEAD)
    dev.atm("tasks", "done", "T-1", who="reviewer")
    dev.atm("wait", "T-1", who=LEAD)


def test_no_ack_or_alert_quotes_a_body_that_may_be_retracted(dev):
    dev.send("builder", "swordfish", "--task-id", "T-1", "--due", "0", who="reviewer")
    dev.atm("read", "--ack", who="builder")
    dev.atm("tasks", "cancel", "T-1", who=LEAD)
    assert "task T-1, cancelled" in dev.atm("read", "--all", who="builder").stdout
    dev.atm("retract", "T-1", who="reviewer")
    assert len(dev.mail("reviewer")) == 3 and dev.json("search", "swordfish")["count"] == 0


def test_a_keyed_follow_up_can_be_retried(dev):
    dev.send("builder", "Work", "--task-id", "T-1")
    words = ["builder", "More", "--re", "T-1", "--task-id", "T-1", "--key", "k"]
    assert dev.send(*words) == dev.send(*words)


def test_mail_taken_in_time_does_not_expire_under_its_reader(dev):
    dev.run_python("""
import time
from atm import Client
lead, builder = Client("team-lead"), Client("builder")
for ttl in (0.3, 2, 15):  # the first that this machine is fast enough for
    lead.send("builder", "Work", task_id=f"T-{ttl}", ttl=ttl)
    with builder.claim(ack=True) as messages:
        time.sleep(ttl)
        lead.status()
    if messages:
        break
assert builder.done(f"T-{ttl}").state == "done"
""")


def test_one_unreadable_inbox_stops_nobody_elses_work(dev):
    dev.send("builder", "Work", "--task-id", "T-1")
    dev.inbox("reviewer").unlink()
    dev.inbox("reviewer").mkdir()
    for words in (["tasks"], ["show", "T-1"], ["search", "work"], ["tasks", "cancel", "T-1"]):
        run = dev.atm(*words, who=LEAD)
        assert "T-1" in run.stdout and "reviewer@dev was left out" in run.stderr


def test_one_of_several_assignees_must_be_picked(dev):
    dev.send("*", "Everyone", "--task-id", "T-1")
    assert "builder, reviewer" in dev.atm("tasks", "cancel", "T-1", who=LEAD, status=2).stderr
    dev.atm("tasks", "cancel", "T-1", "--assignee", "reviewer", who=LEAD)
    assert states(dev) == {("T-1", "builder"): "assigned", ("T-1", "reviewer"): "cancelled"}
    dev.atm("tasks", "done", "T-1", who="builder")
    assert dev.json("tasks", "cancel", "T-1", who=LEAD)["duplicate"]


def test_racing_lookers_raise_one_alert_each_and_only_for_what_is_open(dev):
    late = {"due_at": "2020-01-01T00:00:00Z"}
    dev.send("builder", "In time", "--task-id", "T-0", "--due", "1h")
    dev.append("builder", message("Late", "reviewer", task_id="T-1", **late), message("No ack", **late))
    for looker in [dev.start(word, who="builder") for word in ("status", "tasks", "read") * 2]:
        finish(looker)
    assert (alerts(dev, "reviewer"), alerts(dev, LEAD)) == (["T-1"], ["T-1", None])


def test_a_deadline_wakes_a_waiting_lead_even_across_teams(dev):
    dev.atm("init", "quality", "tester")
    waiter = dev.start("read", "--timeout", "2m", "--json", who="team-lead@dev")
    dev.send("tester@quality", "Soon", "--task-id", "T-1", "--due", "0.5", who="team-lead@dev")
    assert finish(waiter).json["messages"][0]["atmAlertKind"] == "overdue"
    assert [task["assignee"] for task in dev.json("tasks", "--team", "dev")["tasks"]] == ["tester@quality"]
