"""Idle notices and reminders."""

from tests.agents.hooks import presence, said

CONTINUED = {"stop_hook_active": True}


def test_one_notice_when_the_next_turn_ends(dev):
    said(dev, "prompt")
    dev.send("builder", "tell me when", "--notify-when-idle")
    assert "tell me when" in said(dev, "turn end")
    assert dev.texts("team-lead") == [] and presence(dev) == "busy"
    for moment in ("turn end", "prompt", "turn end"):
        assert said(dev, moment) == ""
    assert dev.texts("team-lead") == ["builder has ended its turn and is idle."]
    assert "is idle" in said(dev, "turn end", who="team-lead", session="lead")  # asked for, so it is worth a turn


def test_the_notice_is_sent_for_mail_that_was_read_in_a_shell(dev):
    said(dev, "prompt")
    dev.send("builder", "tell me when", "--notify-when-idle")
    dev.atm("read", who="builder")
    said(dev, "tool")
    said(dev, "turn end")
    assert len(dev.texts("team-lead")) == 1


def test_reminded_once_and_then_the_sender_is_told_once(dev):
    task = dev.send("builder", "fix it", "--task-id", "T-1")
    dev.send("builder", "only a message", "--requires-ack")
    said(dev, "tool")
    reminder = said(dev, "turn end")
    assert f"atm ack {task[:8]}" in reminder and reminder.count("not acknowledged") == 1
    assert dev.texts("team-lead") == []
    for moment in ("turn end", "prompt", "turn end", "tool", "turn end"):
        assert said(dev, moment, keys=CONTINUED) == ""
    [told] = dev.texts("team-lead")
    assert "builder is idle and has not acknowledged task T-1" in told


def test_a_turn_is_never_blocked_twice_for_one_task(dev):
    dev.send("builder", "fix it", "--task-id", "T-1")
    assert "fix it" in said(dev, "turn end")
    assert said(dev, "turn end", keys=CONTINUED) == ""
    assert "not acknowledged" in said(dev, "prompt")
    dev.atm("ack", "T-1", who="builder")
    assert said(dev, "turn end") == ""
    assert [each["kind"] for each in dev.mail("team-lead")] == ["ack"]


def test_a_reminder_goes_once_its_task_is_dealt_with(dev):
    dev.send("builder", "fix it", "--task-id", "T-1")
    said(dev, "tool")
    assert said(dev, "turn end", keys=CONTINUED) == ""
    dev.atm("ack", "T-1", who="builder")
    assert said(dev, "prompt") == ""


def test_a_task_too_long_for_a_hook_is_not_forgotten(dev):
    dev.send("builder", "x" * 10_000, "--task-id", "T-1")
    assert "too long" in said(dev, "tool")
    assert "not acknowledged task T-1" in said(dev, "turn end")
    said(dev, "turn end", keys=CONTINUED)
    assert "has not acknowledged task T-1" in dev.texts("team-lead")[0]
