import json

from tests.world import event, message


def settled(world, name, *messages):
    world.append(name, *messages, event("read", *(each["message_id"] for each in messages)))


def test_clear_hides_only_settled_mail(dev):
    acked, task, question = (
        message("acked", requires_ack=True),
        message("task", task_id="T"),
        message("?", kind="question"),
    )
    settled(dev, "builder", message("read"), acked, message("pending", requires_ack=True), task, question)
    dev.append("builder", event("ack", *(each["message_id"] for each in (acked, task, question))), message("unread"))
    before = dev.snapshot()
    dry = dev.atm("clear", "--dry-run", who="builder").stdout
    assert dry == "Dry run: would remove 2 message(s) from builder@dev\nAcknowledged: 1 | Read: 1 | Remaining: 4\n"
    assert dev.snapshot() == before
    assert dev.json("clear", "--as", "builder") == {
        "action": "clear",
        "team": "dev",
        "agent": "builder",
        "removed_total": 2,
        "remaining_total": 4,
        "removed_by_class": {"acknowledged": 1, "read": 1},
    }
    assert dev.texts("builder") == ["pending", "task", "?", "unread"]
    assert dev.json("show", acked["message_id"])["message"]["text"] == "acked"
    assert dev.atm("clear", "Builder@dev").stdout.startswith("Cleared 0 message(s) from builder@dev\n")


def test_filters_combine(dev):
    def idle(sender, when):
        return message(json.dumps({"type": "idle_notification"}), sender, timestamp=when)

    old, new = "2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
    settled(dev, "builder", idle("team-lead", old), idle("reviewer", new), message("old", timestamp=old))
    assert dev.json("clear", "builder", "--idle-only", "--older-than", "1d")["removed_total"] == 1
    assert dev.json("clear", "builder", "--older-than", "1d")["removed_total"] == 1
    assert [each["from"] for each in dev.mail("builder")] == ["reviewer"]


def test_a_long_list_is_split_over_records(dev):
    settled(dev, "builder", *(message() for _ in range(10_001)))
    assert dev.json("clear", "builder")["removed_total"] == 10_001
    assert [len(each["ids"]) for each in dev.records("builder") if each["type"] == "cleared"] == [10_000, 1]


def test_bad_input_is_refused(dev):
    assert "identity is not configured" in dev.atm("clear", status=2).stderr
    assert "Did you mean builder" in dev.atm("clear", "bulder", status=3).stderr
    assert "is not a duration" in dev.atm("clear", "builder", "--older-than", "soon", status=2).stderr
