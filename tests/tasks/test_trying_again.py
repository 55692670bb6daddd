"""A task that is released, reassigned or added again keeps its place in the plan, and the advice for it works."""

import os
import re
import shlex

import pytest

from tests.tasks.test_board import LEAD, add, alerts, board, take
from tests.tasks.test_board_edges import collect


def follow(world, advice, after):
    """Run the atm command that comes after these words."""
    command = re.search(rf"{after}:? atm (.*?)(\. |$)", advice, re.M)[1]
    return world.atm(*shlex.split(command), who=LEAD)


def fail(world, name, who="builder"):
    assert take(world, who)["task_id"] == name
    world.atm("tasks", "fail", name, "No disk", who=who)


def test_a_failed_task_that_is_reassigned_waits_for_its_paths(dev):
    add(dev, "x", "--paths", "src")
    add(dev, "y", "--paths", "src/f.py")
    fail(dev, "x")
    take(dev, "reviewer")
    for repeat in (False, True):
        moved = dev.json("tasks", "reassign", "x", "builder", "Use /data", who=LEAD)
        assert (moved["state"], moved["assignee"], moved["duplicate"]) == ("waiting", "builder", repeat)
    assert board(dev) == {"x": ("waiting", None), "y": ("accepted", "reviewer")}
    dev.atm("tasks", "done", "y", who="reviewer")
    assert board(dev) == {"x": ("assigned", "builder")} and "stop work" not in "".join(dev.texts("builder"))
    text = take(dev)["text"]
    assert "(failed), and last said: No disk" in text and text.count("Use /data") == 1


@pytest.mark.parametrize("reopened", [False, True])
def test_a_failed_task_that_is_reassigned_waits_for_its_prerequisites(dev, reopened):
    add(dev, "a", "--for", "builder")
    add(dev, "b", "--after", "a", "--for", "builder")
    dev.atm("tasks", "done", "a", who="builder")
    fail(dev, "b")
    if reopened:
        dev.send("builder", "Redo", "--task-id", "a")
    assert dev.json("tasks", "reassign", "b", "reviewer", who=LEAD)["state"] == ("waiting" if reopened else "assigned")
    assert board(dev)["b"] == (("waiting", None) if reopened else ("assigned", "reviewer"))


@pytest.mark.parametrize("collected", [False, True])
def test_a_released_task_does_not_wait_on_what_has_since_come_to_wait_on_it(dev, collected):
    add(dev, "impl", "--for", "builder")
    add(dev, "review", "--after", "impl")
    dev.atm("tasks", "done", "impl", "--next", who="builder")
    add(dev, "notes", "--after", "review")
    add(dev, "impl", "Fix what the review finds", "--after", "notes")
    if collected:
        dev.atm("tasks", "fail", "review", who="builder")
        collect(dev, "builder")
    dev.atm("tasks", "release", "review", who=LEAD)
    assert take(dev, "reviewer")["task_id"] == "review"


def test_gc_keeps_a_failed_task_for_as_long_as_its_mail(dev):
    add(dev, "x", "--paths", "src")
    fail(dev, "x")
    collect(dev)
    dev.atm("tasks", "release", "x", who=LEAD)
    assert take(dev, "reviewer")["paths"] == ["src"]
    dev.atm("tasks", "fail", "x", who="reviewer")
    for _ in range(2):
        collect(dev, "builder", "reviewer")
    assert not dev.json("tasks", "--all")["tasks"]


def test_repeating_a_plan_does_not_undo_a_cancel(dev):
    plan = 'task = [{id = "migrate"}, {id = "drop", after = "migrate"}]'
    add(dev, "--plan", "-", input=plan)
    dev.atm("tasks", "cancel", "drop", who=LEAD)
    again = add(dev, "--plan", "-", input=plan)
    assert again["added"] == [] and board(dev) == {"migrate": ("ready", None)}
    follow(dev, again["warnings"][0], "To try again")
    assert board(dev)["drop"] == ("waiting", None)


def test_a_plan_that_was_cancelled_whole_can_be_added_again(dev):
    plan = 'task = [{id = "a"}, {id = "b", after = "a"}]'
    add(dev, "--plan", "-", input=plan)
    for name in "ba":
        dev.atm("tasks", "cancel", name, who=LEAD)
    assert add(dev, "--plan", "-", input=plan)["added"] == ["a", "b"]


def test_a_task_for_everyone_is_the_same_task_after_a_member_joins(dev):
    add(dev, "a", "--for", "*")
    take(dev)
    dev.atm("tasks", "done", "a", who="builder")
    dev.atm("teams", "add-member", "dev", "tester")
    assert add(dev, "a", "--for", "*")["added"] == [] and board(dev) == {}


@pytest.mark.parametrize("source", ["alert", "release", "reassign"])
def test_the_advice_for_a_cancelled_task_keeps_its_place_in_the_plan(dev, source):
    add(dev, "a")
    add(dev, "b", "--after", "a", "--paths", "my src", "--for", "reviewer", "--due", "30m")
    add(dev, "c", "--after", "b")
    dev.atm("tasks", "cancel", "b", who=LEAD)
    if source == "alert":
        advice = alerts(dev)[0]["text"]
    else:
        advice = dev.atm("tasks", source, "b", *["builder"] * (source == "reassign"), who=LEAD, status=2).stderr
    follow(dev, advice, "To try again")
    task = dev.json("show", "b")["task"]
    assert (task["waiting_on"], task["for"], task["paths"]) == (["a"], ["reviewer"], ["my src"])
    take(dev)
    dev.atm("tasks", "done", "a", who="builder")
    assert take(dev, "reviewer")["due_at"]


def test_with_one_worker_the_advice_for_a_failed_task_gives_it_back(world):
    world.atm("init", "dev", "builder")
    add(world, "a")
    add(world, "b", "--after", "a")
    fail(world, "a")
    follow(world, alerts(world)[0]["text"], "To try again")
    assert take(world)["task_id"] == "a"


def test_nobody_waits_behind_a_task_that_nobody_may_take(world):
    world.atm("init", "dev", "builder")
    add(world, "a")
    add(world, "b", "--after", "a")
    fail(world, "a")
    assert "atm tasks reassign a NAME" in world.json("tasks", "release", "a", who=LEAD)["warnings"][0]
    world.atm("tasks", "next", who="builder", status=3)
    world.atm("work", "builder", "--drain", "--", "true", timeout=60)


def test_a_release_says_when_none_of_the_named_members_is_left(dev):
    add(dev, "a", "--for", "builder")
    assert "any other member" in dev.json("tasks", "release", "a", who=LEAD)["warnings"][0]


def test_a_broadcast_that_all_failed_can_be_released(dev):
    dev.atm("teams", "add-member", "dev", "tester")
    dev.atm("send", "builder,reviewer", "Upgrade", "--task-id", "a", who=LEAD)
    add(dev, "b", "--after", "a")
    assert "tasks reassign a NAME --assignee" in dev.atm("tasks", "release", "a", who=LEAD, status=2).stderr
    for name in ("builder", "reviewer"):
        dev.atm("tasks", "fail", "a", who=name)
    follow(dev, alerts(dev)[0]["text"], "To try again")
    take(dev, "tester")
    assert dev.json("tasks", "done", "a", "--next", who="tester")["next"]["task_id"] == "b"


@pytest.mark.parametrize("words", [["release", "b"], ["reassign", "b", "builder"]])
def test_a_note_for_a_task_that_stays_where_it_is_reaches_its_owner_once(dev, words):
    add(dev, "a", "--for", "reviewer")
    add(dev, "b", "--after", "a", "--for", "builder")
    for _ in range(2):
        dev.atm("tasks", *words, "Mind the cache", who=LEAD)
    dev.atm("tasks", "done", "a", who="reviewer")
    assert take(dev)["text"].count("Mind the cache") == 1


@pytest.mark.parametrize("taken_first", [False, True])
def test_a_follow_up_can_be_retracted_after_a_release(dev, taken_first):
    add(dev, "a")
    take(dev)
    secret, _ = (dev.send("builder", text, "--task-id", "a") for text in ("SECRET", "KEPT"))
    dev.atm("tasks", "release", "a", who=LEAD)
    assert "SECRET" in dev.atm("show", "a").stdout
    if taken_first:
        take(dev, "reviewer")
    dev.atm("retract", secret, who=LEAD)
    shown = dev.atm("show", "a", "--thread").stdout + ("" if taken_first else take(dev, "reviewer")["text"])
    assert "SECRET" not in shown and "KEPT" in shown and board(dev) == {"a": ("accepted", "reviewer")}
    dev.atm("read", who="reviewer")
    dev.atm("tasks", "done", "a", who="reviewer")
    dev.atm("wait", "a", "--timeout", "0", who=LEAD)


def test_gc_keeps_the_file_of_a_released_tasks_follow_up(dev):
    add(dev, "a")
    take(dev)
    (log := dev.folder / "build.log").write_text("the log")
    dev.send("builder", "See this", "--task-id", "a", "--file", log)
    dev.atm("tasks", "release", "a", who=LEAD)
    [shared] = dev.team().glob("share/*/*")
    os.utime(shared, (0, 0))
    dev.atm("read", who="builder")
    collect(dev, "builder")
    assert str(shared) in take(dev, "reviewer")["text"] and shared.read_text() == "the log"


def test_a_retracted_closing_note_goes_with_no_later_task(dev):
    add(dev, "a", "--for", "builder")
    add(dev, "b", "--after", "a")
    dev.atm("tasks", "done", "a", "SECRET", who="builder")
    dev.atm("retract", dev.mail(LEAD)[-1]["message_id"], who="builder")
    assert take(dev, "reviewer")["text"] == "b\nAfter a, done by builder"


def test_a_dry_run_gives_the_states_that_the_real_one_does(dev):
    dev.send("builder", "Work", "--task-id", "mailed")
    add(dev, "finished", "--for", "builder")
    for name in ("mailed", "finished"):
        dev.atm("tasks", "done", name, who="builder")
    add(dev, "holder", "--for", "builder", "--paths", "src")
    plan = """task = [
        {id = "finished", for = "builder"}, {id = "a", after = "mailed"}, {id = "b", paths = "src/f.py"},
        {id = "c", after = ["a", "finished"]},
    ]"""
    for flags in (["--dry-run"], []):
        found = [(each["state"], each["waiting_on"]) for each in add(dev, "--plan", "-", *flags, input=plan)["tasks"]]
        assert found == [("done", []), ("ready", []), ("waiting", ["holder"]), ("waiting", ["a"])]


def test_python_takes_paths_as_paths_and_a_plan_from_a_generator(dev):
    dev.run_python("""
from pathlib import Path
from atm import Client
lead = Client("team-lead")
lead.add_task("a", paths=[Path("src")])
lead.add_task("b", paths=Path("src"))
lead.add_plan({"id": name, "paths": [Path("src")]} for name in "cd")
""")
    assert [each["paths"] for each in dev.json("tasks")["tasks"]] == [["src"]] * 4


def test_the_advice_for_a_failed_task_keeps_its_paths(dev):
    add(dev, "a", "--paths", "a.py")
    fail(dev, "a")
    add(dev, "x", "--paths", "a.py")
    take(dev, "reviewer")
    follow(dev, dev.atm("tasks", "cancel", "a", who=LEAD, status=2).stderr, "To try again")
    assert board(dev)["a"] == ("waiting", None)


@pytest.mark.parametrize("move", [["release", "a"], ["reassign", "a", "reviewer"]])
def test_a_task_that_mail_reopened_moves_with_its_first_text_and_paths(dev, move):
    add(dev, "a", "Write the parser", "--paths", "a.py")
    fail(dev, "a")
    dev.send("builder", "Try again", "--task-id", "a")
    dev.atm("tasks", *move, who=LEAD)
    assert "(failed): Write the parser" in take(dev, "reviewer")["text"]
    dev.atm("tasks", "reassign", "a", "builder", who=LEAD)
    text = take(dev)["text"]
    assert text.count("Write the parser") == text.count("Paths: a.py") == 1


def test_mail_that_reopens_a_task_warns_of_its_paths(dev):
    add(dev, "a", "--paths", "a.py")
    fail(dev, "a")
    add(dev, "x", "--paths", "a.py")
    take(dev, "reviewer")
    assert "overlap with those of task x" in dev.atm("send", "builder", "Again", "--task-id", "a", who=LEAD).stderr
    assert not dev.atm("send", "builder", "And this", "--task-id", "a", who=LEAD).stderr


@pytest.mark.parametrize("collected", [False, True])
def test_a_reassigned_task_is_released_to_those_it_was_first_for(world, collected):
    world.atm("init", "dev", "builder", "reviewer", "tester")
    add(world, "a", "--for", "reviewer,tester", "--paths", "a.py")
    add(world, "b", "--after", "a")
    fail(world, "a", "tester")
    if collected:
        collect(world)
    world.atm("tasks", "reassign", "a", "tester", who=LEAD)
    take(world, "tester")
    assert not world.atm("tasks", "release", "a", who=LEAD).stderr
    assert board(world)["a"] == ("assigned", "reviewer")


def test_the_assigner_is_told_why_a_task_was_released(dev):
    add(dev, "a")
    take(dev)
    dev.atm("tasks", "release", "a", "It needs a GPU", who="builder")
    assert "Task a of builder@dev was released: It needs a GPU" in dev.texts(LEAD)


def test_releasing_a_task_that_has_no_owner_says_whom_it_is_still_for(dev):
    add(dev, "p")
    add(dev, "q", "--after", "p", "--for", "reviewer")
    said = dev.atm("tasks", "release", "q", "reviewer is gone", who=LEAD).stderr
    assert "still for reviewer" in said and "atm tasks reassign q NAME" in said


@pytest.mark.parametrize("source", ["alert", "add"])
def test_the_advice_for_a_failed_task_keeps_it_with_the_one_member_that_it_is_for(dev, source):
    add(dev, "review", "--for", "reviewer")
    add(dev, "ship", "--after", "review")
    dev.atm("tasks", "fail", "review", "Flaky", who="reviewer")
    said = dev.texts(LEAD)[-1] if source == "alert" else add(dev, "review", "--for", "reviewer")["warnings"][0]
    follow(dev, said, "To try again")
    assert board(dev)["review"] == ("assigned", "reviewer")
