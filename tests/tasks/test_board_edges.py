"""The board where it meets other teams, broadcasts, `gc`, crashes and unusual ids."""

import pytest

from tests.tasks.test_board import LEAD, add, alerts, board, take

DIE_BEFORE_THE_BOARD_IS_TOLD = """
import os
from atm import Client
from atm.board.update import BoardUpdate
record = BoardUpdate.record
BoardUpdate.record = lambda self, new, **keys: (
    os._exit(0) if any(each["type"] in ("board_queued", "board_closed") for each in new) else record(self, new, **keys)
)
"""


def collect(world, *names):
    for name in names:
        world.atm("clear", who=name)
    world.atm("gc", "--older-than", "0s", who=LEAD)


def test_an_id_with_a_capital_outside_ascii_is_added_once(dev):
    add(dev, "Übersetzung")
    add(dev, "Übersetzung", "Other text", status=2)
    take(dev)
    assert add(dev, "Übersetzung")["added"] == []
    dev.atm("tasks", "next", who="reviewer", status=3)


def test_ids_match_in_a_plan_as_they_do_in_an_inbox(dev):
    plan = '[[task]]\nid = "Ä"\n[[task]]\nid = "b"\nafter = ["ä"]'
    dev.atm("tasks", "add", "--plan", "-", input=plan, who=LEAD, status=3)
    add(dev, "Ä", "--for", "builder")
    add(dev, "ä", "--for", "builder")
    add(dev, "b", "--after", "Ä,ä", "--for", "reviewer")
    dev.atm("tasks", "done", "ä", who="builder")
    assert board(dev, "--all") == {"Ä": ("assigned", "builder"), "ä": ("done", "builder"), "b": ("waiting", None)}


def test_a_broadcast_that_one_member_failed_is_no_done_prerequisite(dev):
    dev.atm("send", "builder,reviewer", "Upgrade", "--task-id", "a", who=LEAD)
    add(dev, "b", "--after", "a")
    dev.atm("tasks", "fail", "a", who="builder")
    dev.atm("tasks", "done", "a", who="reviewer")
    assert board(dev) == {"b": ("waiting", None)}
    assert [each["atmAlertKind"] for each in alerts(dev)] == ["prerequisite_failed"]

    dev.atm("tasks", "release", "a", who=LEAD)
    assert take(dev, "reviewer")["task_id"] == "a"
    assert dev.json("tasks", "done", "a", "--next", who="reviewer")["next"]["task_id"] == "b"


def test_the_last_copy_of_a_broadcast_can_be_released(dev):
    dev.atm("send", "builder,reviewer", "Upgrade", "--task-id", "a", who=LEAD)
    dev.atm("tasks", "done", "a", who="reviewer")
    dev.atm("tasks", "release", "a", who="builder")
    assert board(dev) == {"a": ("ready", None)}


def test_a_released_task_goes_to_its_assigners_board_alone(dev):
    dev.atm("init", "ops", "oncall")
    dev.atm("send", "builder@dev", "Patch", "--task-id", "a", who=LEAD)
    dev.env["ATM_TEAM"] = "dev"
    add(dev, "b", "--after", "a")
    dev.atm("tasks", "release", "a", who="builder")
    assert board(dev, "--team", "ops") == {"a": ("ready", None)}
    assert board(dev) == {"b": ("waiting", None)}


@pytest.mark.parametrize("failed", [False, True])
def test_a_release_that_was_cut_short_is_whole_or_not_made(dev, failed):
    add(dev, "a", "--for", "builder")
    if failed:
        dev.atm("tasks", "fail", "a", who="builder")
    dev.run_python(DIE_BEFORE_THE_BOARD_IS_TOLD + "Client('team-lead').release('a')")
    if failed:  # with no attempt to end, the board's record is the whole change
        assert board(dev) == {} and not dev.json("tasks", "release", "a", who=LEAD)["duplicate"]
    assert board(dev) == {"a": ("ready", None)}


@pytest.mark.parametrize("again,owner", [(["release", "a"], "reviewer"), (["reassign", "a", "builder"], "builder")])
def test_a_failed_prerequisite_can_be_tried_again_after_gc(dev, again, owner):
    add(dev, "a", "--for", "builder")
    add(dev, "b", "--after", "a")
    dev.atm("tasks", "fail", "a", "No disk", who="builder")
    collect(dev, "builder")
    assert not dev.json("tasks", *again, "Use /data", who=LEAD)["duplicate"]
    text = take(dev, owner)["text"]
    assert "No disk" in text and "Use /data" in text
    assert dev.json("tasks", "done", "a", "--next", who=owner)["next"]["task_id"] == "b"


def test_gc_does_not_turn_work_that_failed_last_into_board_done(dev):
    add(dev, "a", "--for", "builder")
    add(dev, "b", "--after", "a", "--for", "builder")
    dev.atm("tasks", "done", "a", who="builder")
    dev.atm("tasks", "fail", "b", who="builder")
    collect(dev)
    dev.atm("tasks", "add", "c", who="reviewer")
    assert alerts(dev) == []


def test_gc_does_not_hide_from_the_board_that_a_task_was_done(dev):
    add(dev, "a", "--for", "builder")
    add(dev, "b", "--after", "a", "--for", "reviewer")
    dev.run_python(DIE_BEFORE_THE_BOARD_IS_TOLD + "Client('builder').done('a')")
    collect(dev, "builder")
    assert board(dev) == {"b": ("assigned", "reviewer")}


def test_a_member_who_was_served_while_it_waited_for_the_board_gets_no_second_task(dev):
    add(dev, "a")
    add(dev, "b")
    dev.run_python("""
from atm import Client
from atm.board import update
advance = update.advance
def after_another_hand_over(*args, **options):
    advance(*args, **options)
    advance(*args, **options)
update.advance = after_another_hand_over
Client("builder").next_task()
""")
    assert board(dev) == {"a": ("accepted", "builder"), "b": ("ready", None)}


def test_the_thread_of_a_released_task_has_what_was_said(dev):
    add(dev, "a", "--for", "builder")
    dev.atm("reply", "a", "Half done", who="builder")
    dev.atm("tasks", "release", "a", who="builder")
    dev.send("reviewer", "Can you?", "--re", "a")
    texts = [each["text"] for each in dev.json("show", "a", "--thread")["messages"]]
    assert [text for text in texts if "was released" not in text] == ["a", "Half done", "a", "Can you?"]


def test_ack_and_reply_say_that_a_task_is_on_the_board(dev):
    add(dev, "a")
    assert "atm tasks next" in dev.atm("ack", "a", who="builder", status=3).stderr
    assert "on the board" in dev.atm("reply", "a", "Mine", who="builder", status=3).stderr


def test_a_task_behind_many_that_wait_for_one_path_is_found(dev):
    plan = "".join(f'[[task]]\nid = "t{n}"\npaths = ["src/{n % 3}", "lock"]\n' for n in range(450))
    add(dev, "--plan", "-", input=plan + '[[task]]\nid = "docs"\npaths = ["docs"]')
    assert [take(dev)["task_id"], take(dev, "reviewer")["task_id"]] == ["t0", "docs"]


@pytest.mark.parametrize("ours,theirs,state", [("fail", "done", "waiting"), ("done", "fail", "ready")])
@pytest.mark.parametrize("mailed", [False, True])
def test_another_teams_task_of_the_same_id_is_not_the_prerequisite(dev, ours, theirs, state, mailed):
    dev.atm("init", "ops")
    dev.env["ATM_TEAM"] = "dev"
    if mailed:
        dev.send("builder", "Work", "--task-id", "T-1")
    else:
        add(dev, "T-1", "--for", "builder")
    add(dev, "b", "--after", "T-1")
    dev.atm("tasks", ours, "T-1", who="builder")
    dev.send("reviewer@dev", "Other work", "--task-id", "T-1", env={"ATM_TEAM": "ops"})
    dev.atm("tasks", theirs, "T-1", who="reviewer")
    assert board(dev) == {"b": (state, None)}
