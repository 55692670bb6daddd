"""Every command gives one answer about a task, and none marks mail that it did not show."""

import json

import pytest

from tests.world import finish

LEAD = "team-lead"


@pytest.fixture
def dev(dev):
    dev.atm("teams", "add-member", "dev", "tester")
    return dev


def assign(world, text="Work", to="builder", who=LEAD):
    return world.send(to, text, "--task-id", "T-1", who=who)


def unread(world, name="builder"):
    return [each["text"] for each in world.mail(name) if not each["read"]]


def states(world):
    """What `tasks` and `show` each say of T-1."""
    listed = [task["state"] for task in world.json("tasks")["tasks"]]
    return listed, [each["task_state"] for each in world.json("show", "T-1")["recipients"]]


@pytest.mark.parametrize("verb", ["done", "fail"])
def test_closing_shows_newer_mail_first(dev, verb):
    assign(dev)
    dev.atm("read", "--ack", who="builder")
    assign(dev, "Stop, wrong cluster")
    with open("/dev/full", "w") as full:
        dev.atm("tasks", verb, "T-1", who="builder", status=5, stdout=full)
    assert unread(dev) == ["Stop, wrong cluster"]
    refused = dev.atm("tasks", verb, "T-1", who="builder", status=2)
    assert "  Stop, wrong cluster" in refused.stdout and "same command again" in refused.stderr
    assert states(dev) == (["accepted"], ["accepted"]) and unread(dev) == []
    assert not dev.json("tasks", verb, "T-1", who="builder")["duplicate"]


def test_newer_mail_reaches_json_and_python_too(dev):
    assign(dev)
    dev.atm("read", who="builder")
    assign(dev, "Stop")
    shown = dev.json("tasks", "done", "T-1", who="builder", status=2)
    assert (shown["error"]["code"], shown["messages"][0]["text"]) == ("ATM_TASK_HAS_UNREAD_MAIL", "Stop")
    assign(dev, "Stop again")
    code = "import atm\ntry: atm.Client('builder').done('T-1')\nexcept atm.Refused as e: print(e.messages[0].text)"
    assert dev.run_python(code) == "Stop again\n"
    assert unread(dev) == ["Stop again"]  # a caller that only catches the error has not seen it


def test_newer_mail_that_a_client_would_cut_is_left_for_read(dev):
    assign(dev)
    dev.atm("read", who="builder")
    assign(dev, "long " * 4000)
    assert "atm read" in dev.atm("tasks", "done", "T-1", who="builder", status=2).stderr
    assert len(unread(dev)) == 1


@pytest.mark.parametrize("words", [["ack", "T-1"], ["reply", "T-1", "Half way"]])
def test_ack_and_reply_leave_newer_mail_unread(dev, words):
    assign(dev)
    dev.atm("read", who="builder")
    assign(dev, "Stop")
    assert "still unread" in dev.atm(*words, who="builder").stderr
    assert unread(dev) == ["Stop"]


def test_what_was_never_read_is_printed_by_the_command_that_marks_it(dev):
    assign(dev, "Fix the build")
    assert "  Fix the build" in dev.atm("tasks", "done", "T-1", who="builder").stdout
    assert "  Confirm" in dev.atm("ack", dev.send("builder", "Confirm", "--requires-ack"), who="builder").stdout
    assert "  Why?" in dev.atm("reply", dev.send("builder", "Why?"), "Because", who="builder").stdout
    assert unread(dev) == []


def test_a_retry_does_not_take_a_reopened_task_and_show_keeps_its_rounds(dev):
    assign(dev, "The original")
    dev.atm("tasks", "done", "T-1", "First try", who="builder")
    assign(dev, "Round 2")
    dev.atm("ack", "T-1", who="builder", status=2)
    assert "Round 2" in dev.atm("tasks", "done", "T-1", "First try", who="builder", status=2).stdout
    assert states(dev) == (["assigned"], ["assigned"])
    shown = dev.atm("show", "T-1").stdout
    assert shown.index("The original") < shown.index("First try") < shown.index("Round 2")
    [earlier] = dev.json("show", "T-1")["earlier_rounds"]
    assert (earlier["text"], earlier["state"], earlier["note"]) == ("The original", "done", "First try")


@pytest.mark.parametrize("read_first", [False, True])
def test_an_ack_of_a_follow_up_accepts_the_task_everywhere(dev, read_first):
    first, more = assign(dev), assign(dev, "More")
    if read_first:
        dev.atm("read", who="builder")
    dev.atm("ack", more, who="builder")
    assert states(dev) == (["accepted"], ["accepted"])
    for wanted in ("T-1", first):
        dev.atm("wait", wanted, "--for", "ack", "--timeout", "0", who=LEAD)
    assert unread(dev) == ([] if read_first else ["Work"])


@pytest.mark.parametrize("ending", ["retract", "cancel"])
def test_a_task_that_is_moved_and_withdrawn_at_once_ends_everywhere(dev, ending):
    script = f"""
import threading, atm
lead = atm.Client("team-lead")
def attempt(call, *words):
    barrier.wait()
    try: call(*words)
    except atm.Refused as error: assert call == lead.reassign, error
for number in range(25):
    task, barrier = f"T-{{number}}", threading.Barrier(2)
    lead.send("builder", "Work", task_id=task)
    calls = [(lead.reassign, task, "reviewer"), (lead.{ending}, task)]
    racers = [threading.Thread(target=attempt, args=each) for each in calls]
    [each.start() for each in racers], [each.join() for each in racers]
print(len(lead.tasks()))
"""
    run = finish(dev.python(script))
    assert (run.stdout, run.stderr) == ("0\n", "")


def test_a_retraction_fails_once_the_new_owner_has_finished(dev):
    first = assign(dev)
    dev.atm("tasks", "reassign", "T-1", "reviewer", who=LEAD)
    dev.atm("tasks", "done", "T-1", who="reviewer")
    assert "already done" in dev.atm("retract", first, who=LEAD, status=2).stderr


@pytest.mark.parametrize(
    "earlier_sender,earlier_to", [("tester", "reviewer"), (LEAD, "reviewer"), (LEAD, "reviewer,tester")]
)
def test_an_earlier_failure_under_the_same_id_does_not_decide_a_wait(dev, earlier_sender, earlier_to):
    assign(dev, to=earlier_to, who=earlier_sender)
    for name in earlier_to.split(","):
        dev.atm("tasks", "fail", "T-1", who=name)
    assign(dev)
    dev.atm("ack", "T-1", who="builder")
    dev.atm("wait", "T-1", "--for", "ack", who=LEAD)
    dev.atm("tasks", "done", "T-1", who="builder")
    dev.atm("wait", "T-1", who=LEAD)


def test_a_task_is_followed_past_an_owner_who_collected_its_mail(dev):
    first = assign(dev)
    for name in ("reviewer", "tester"):
        dev.atm("tasks", "reassign", "T-1", name, who=LEAD)
    for words in (["read"], ["clear"], ["gc", "--older-than", "0"]):
        dev.atm(*words, who="reviewer")
    assert "Work" not in dev.inbox("reviewer").read_text()
    dev.atm("tasks", "done", "T-1", who="tester")
    for wanted in ("T-1", first):
        dev.atm("wait", wanted, who=LEAD)


def test_a_failed_task_given_back_says_try_again(dev):
    assign(dev)
    dev.atm("tasks", "fail", "T-1", "No disk", who="builder")
    dev.atm("tasks", "reassign", "T-1", "builder", "There is disk now", who=LEAD)
    shown = dev.atm("read", "--ack", who="builder").stdout
    assert "try again" in shown and "There is disk now" in shown and "stop work" not in shown
    dev.atm("tasks", "done", "T-1", who="builder")
    dev.atm("wait", "T-1", who=LEAD)


def test_a_moved_task_arrives_as_one_with_its_history(dev):
    assign(dev)
    assign(dev, "Also the docs")
    dev.atm("read", "--ack", who="builder")
    dev.atm("reply", "T-1", "Parser half written", who="builder")
    dev.atm("tasks", "reassign", "T-1", "reviewer", who=LEAD)
    shown = dev.atm("read", who="reviewer").stdout
    assert (shown.count(", task T-1"), shown.count(", more on task T-1"), shown.count("Owed:")) == (1, 1, 1)
    assert "builder had this task before (accepted), and last said: Parser half written" in shown
    dev.atm("ack", shown.split("Owed: atm ack ")[1].split()[0], who="reviewer")
    assert dev.json("read", who="reviewer")["count"] == 0


def test_a_send_says_when_it_joins_an_open_task(dev):
    words = ["send", "builder", "Work", "--task-id", "T-1"]
    assert "joins" not in dev.atm(*words, who=LEAD).stdout
    assert "joins the open task T-1" in dev.atm(*words, who="tester").stdout
    assert dev.json(*words, who=LEAD)["joined"]
    dev.atm("tasks", "done", "T-1", who="builder")
    assert "joined" not in dev.json(*words, who=LEAD)


def test_text_in_an_ack_is_always_delivered(dev):
    assign(dev)
    asked = dev.json("ack", "T-1", "Which branch?", who="builder")["reply_message_id"]
    answered = dev.json("ack", asked, "Use main", who=LEAD)["reply_message_id"]
    assert unread(dev) == ["Use main"]
    assert dev.json("ack", answered, who="builder")["reply_message_id"] is None


def test_a_post_send_hook_is_told_the_task_of_an_ack(dev):
    assign(dev)
    dev.settings('[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["sh", "-c", "printenv ATM_POST_SEND > sent"]')
    dev.atm("ack", "T-1", who="builder")
    assert json.loads((dev.project / "sent").read_text())["task_id"] == "T-1"


def test_a_closed_task_leaves_no_alarm(dev):
    for number, words in enumerate((["tasks", "done"], ["tasks", "cancel"], ["retract"])):
        dev.send("builder", "Work", "--task-id", f"T-{number}", "--due", "1h", "--ttl", "2h")
        dev.atm(*words, f"T-{number}", who="builder" if number == 0 else LEAD)
    assert list((dev.team() / "due").iterdir()) == []
