"""Ready work finds an agent, and the lead hears when one is gone, stalled or blocked, each once."""

import os
import time
from contextlib import closing

import pytest

from atm.agents.hooks import team_alerts
from atm.store.lock import Lock
from atm.wiring import new_caller
from tests.agents.hooks import hook, presence, said
from tests.agents.test_waking import StandIn
from tests.world import until

LEAD = "team-lead"


def alerts(world, kind, name=LEAD):
    stored = world.records(name) if world.inbox(name).exists() else []
    return [each["text"] for each in stored if each.get("atmAlertKind") == kind]


def time_passes(world, seconds=60):
    """Move every trace of presence back, as if that long had gone by."""
    for path in [
        *world.team().glob("presence/**/*"),
        *world.team().glob("presence/.*"),
        *world.root.glob("sessions/*"),
    ]:
        if path.is_file() and not path.name.endswith(".tmp"):
            os.utime(path, (0, path.stat().st_mtime - seconds))


def look_again(world):
    (world.team() / "presence" / ".checked").unlink(missing_ok=True)
    world.atm("tasks")


def at_work(world, task="T-1", assigner="reviewer"):
    client = StandIn(world, "claude").start()
    client.hook("start")
    world.send("builder", "Work", "--task-id", task, who=assigner)
    world.atm("read", "--ack", who="builder")
    client.hook("prompt")
    return client


def test_a_turn_that_ends_owing_nothing_gets_the_next_task(dev):
    for moment in ("start", "prompt", "turn end", "prompt"):
        hook(dev, moment)
    for name in "ab":
        dev.atm("tasks", "add", name, f"Do {name}", who=LEAD)
    assert dev.mail("builder") == []
    first = said(dev, "turn end")
    assert "  Do a" in first and "Do b" not in first
    dev.atm("tasks", "done", "a", who="builder")
    assert "  Do b" in said(dev, "turn end")


def test_an_idle_agent_is_handed_a_task_unless_it_is_on_hold(dev):
    client = StandIn(dev, "codex").start()
    for moment in ("start", "prompt", "turn end"):
        client.hook(moment)
    dev.atm("hold", "on", who="builder")
    assert dev.json("tasks", "add", "a", who=LEAD)["tasks"][0]["state"] == "ready"
    dev.atm("hold", "off", who="builder")
    until(lambda: client.read("queued"))
    assert [each["task_id"] for each in dev.mail("builder")] == ["a"]


def test_an_idle_agent_that_nothing_can_wake_is_passed_over(dev):
    client = StandIn(dev, "gemini").start()
    client.hook("start")
    assert (presence(dev), dev.json("tasks", "add", "a", who=LEAD)["tasks"][0]["state"]) == ("idle", "ready")


def test_a_member_that_stays_idle_with_a_task_is_reminded_and_then_reported(dev):
    dev.send("builder", "Work", "--task-id", "T-1", who="reviewer")
    dev.atm("read", "--ack", who="builder")
    hook(dev, "start")
    assert "Task T-1 is still open" in said(dev, "turn end") and alerts(dev, "stalled") == []
    assert [said(dev, "turn end") for _ in range(2)] == ["", ""]
    [text] = alerts(dev, "stalled")
    assert "atm tasks release T-1" in text and alerts(dev, "stalled", "reviewer") == [text]


@pytest.mark.parametrize(
    "words",
    [["ask", LEAD, "Which?", "--no-wait"], ["send", "reviewer", "Part", "--task-id", "T-2"], ["tasks", "add", "x"]],
)
def test_a_member_that_waits_on_others_is_not_stalled(dev, words):
    dev.send("builder", "Work", "--task-id", "T-1")
    dev.atm("read", "--ack", who="builder")
    dev.atm(*words, who="builder")
    hook(dev, "start")
    assert [said(dev, "turn end") for _ in range(2)] == ["", ""] and alerts(dev, "stalled") == []


def test_a_killed_member_is_reported_by_another_session_with_no_command(dev):
    watcher = StandIn(dev, "claude", "watcher").start(who=LEAD)
    for moment in ("start", "prompt"):
        watcher.hook(moment)
    client = at_work(dev)
    client.process.kill()
    until(lambda: presence(dev) == "offline")
    look_again(dev)
    assert alerts(dev, "worker_gone") == []
    time_passes(dev, 21)
    [text] = until(lambda: alerts(dev, "worker_gone"))
    look_again(dev)
    assert "atm tasks release T-1" in text and alerts(dev, "worker_gone") == alerts(dev, "worker_gone", "reviewer") == [
        text
    ]
    assert "Only a person can start it" in text and dev.json("tasks")["tasks"][0]["presence"] == "offline"


def test_a_member_is_gone_for_good_once_nothing_will_bring_it_back(dev):
    def gone(name="builder"):
        with closing(new_caller()) as caller:
            return team_alerts.gone_since(caller, caller.root.team("dev"), name)

    dev.client()
    hook(dev, "start")
    time_passes(dev)
    assert gone() is gone("reviewer") is None
    hook(dev, "end")
    assert gone() is None
    time_passes(dev)
    with Lock(str(dev.team() / "presence" / "builder" / "window.lock")):
        assert gone() is None
    assert gone() < time.time() * 1000 - 50_000
    (dev.team() / "presence" / "builder" / "stopped").touch()
    assert gone() is None


def test_a_hand_over_to_a_member_that_has_long_been_gone_is_reported(dev):
    for moment in ("start", "end"):
        hook(dev, moment)
    time_passes(dev)
    dev.send("builder", "For when you are back", "--task-id", "T-1")
    dev.atm("tasks", "add", "a", "--for", "reviewer", who=LEAD)
    dev.atm("tasks", "add", "b", "--after", "a", "--for", "builder", who=LEAD)
    look_again(dev)
    assert alerts(dev, "worker_gone") == []
    dev.atm("tasks", "done", "a", who="reviewer")
    for _ in range(2):
        look_again(dev)
    [text] = alerts(dev, "worker_gone")
    assert "atm tasks release b" in text


@pytest.mark.parametrize("case,expected", [("ended", 1), ("came back", 0), ("owed nothing", 0), ("was stopped", 0)])
def test_with_no_session_alive_the_next_command_reports(dev, case, expected):
    dev.send("builder", "Work", "--task-id", "T-1")
    dev.atm("read", "--ack", who="builder")
    hook(dev, "start")
    if case == "owed nothing":
        dev.atm("tasks", "done", "T-1", who="builder")
    if case == "was stopped":
        (dev.team() / "presence" / "builder" / "stopped").touch()
    hook(dev, "end")
    if case == "came back":
        hook(dev, "start", session="again")
    time_passes(dev)
    dev.send("builder", "For later", "--task-id", "T-2")
    dev.atm("status")
    assert len(alerts(dev, "worker_gone")) == expected


def test_a_dialog_is_reported_after_a_while_and_an_api_error_at_once(dev):
    dev.send("builder", "Work", "--task-id", "T-1", who="reviewer")
    for moment in ("start", "prompt"):
        hook(dev, moment)
    started = time.monotonic()
    hook(dev, "permission", keys={"tool_name": "Bash"})
    look_again(dev)
    assert alerts(dev, "blocked") == [] or time.monotonic() - started > 30
    time_passes(dev, 31)
    for _ in range(2):
        look_again(dev)
    [text] = alerts(dev, "blocked")
    assert "Bash" in text and alerts(dev, "blocked", "reviewer") == alerts(dev, "blocked", "human") == [text]
    hook(dev, "start", who=LEAD, session="lead")
    hook(dev, "failure", who=LEAD, session="lead", keys={"error": "rate_limit"})
    look_again(dev)
    assert "usage limit" in alerts(dev, "blocked", "human")[1] and len(alerts(dev, "blocked")) == 1


def test_a_task_handed_to_a_member_who_was_reported_gone_is_reported_too(dev):
    at_work(dev).process.kill()
    until(lambda: presence(dev) == "offline")
    time_passes(dev)
    look_again(dev)
    dev.atm("tasks", "add", "later", "--for", "builder", who=LEAD)
    dev.atm("tasks", "add", "last", "--after", "later", who=LEAD)
    look_again(dev)
    timed_out = dev.atm("wait", "later", "last", "--timeout", "0", who=LEAD, status=4).stdout
    assert "builder (assigned, offline)" in timed_out and "the board (waiting on later)" in timed_out
    dev.atm("tasks", "release", "later", who=LEAD)
    look_again(dev)
    first, second = alerts(dev, "worker_gone")
    assert "task T-1" in first and "task later" in second
