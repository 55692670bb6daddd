import os

import pytest

from tests.world import event, finish, message, until

LEAD = "team-lead"


def texts(result):
    return [each["text"] for each in result["messages"]]


@pytest.fixture
def mixed(dev):
    """builder has, oldest first: read, acknowledged, pending and seen, unread, and unread needing an ack."""
    made = [
        message("read"),
        message("acked", requires_ack=True),
        message("pending", requires_ack=True),
        message("unread", sender="reviewer", timestamp="2026-03-02T00:00:00Z"),
        message("request", requires_ack=True, timestamp="2026-03-03T00:00:00Z"),
    ]
    ids = [each["message_id"] for each in made]
    dev.append("builder", *made, event("read", *ids[:3]), event("ack", ids[1]))
    return dev


@pytest.mark.parametrize(
    ("words", "mode", "expected"),
    [
        ([], "actionable", "request unread pending"),
        (["--since-last-seen"], "actionable", "request unread pending"),
        (["--unread-only"], "unread_only", "request unread"),
        (["--pending-ack-only"], "pending_ack_only", "request pending"),
        (["--all"], "all", "request unread pending acked read"),
        (["--history"], "actionable_with_history", "request unread pending acked read"),
        (["--limit", "1"], "actionable", "request"),
        (["--limit", "2", "--oldest"], "actionable", "unread pending"),
        (["--limit", "0"], "actionable", ""),
        (["--from", "Reviewer"], "actionable", "unread"),
        (["--since", "2026-03-02T01:00:00+01:00"], "actionable", "request unread"),
    ],
)
def test_selections(mixed, words, mode, expected):
    result = mixed.json("read", *words, who="builder")
    assert (result["selection_mode"], texts(result)) == (mode, expected.split())
    assert result["bucket_counts"] == {"unread": 1, "pending_ack": 2, "history": 2}
    still_unread = {each["text"] for each in mixed.mail("builder") if not each["read"]}
    assert still_unread == {"request", "unread"} - set(expected.split())


def test_buckets_are_from_before_marking_and_the_rest_from_after(mixed):
    shown = mixed.json("read", "--all", who="builder")["messages"]
    assert [each["class"] for each in shown] == ["pending_ack", "unread", "pending_ack", "acknowledged", "read"]
    assert [each["bucket"] for each in shown] == ["pending_ack", "unread", "pending_ack", "history", "history"]
    assert all(each["read"] for each in shown)
    assert ["pendingAckAt" in each for each in shown] == [True, False, True, False, False]


def test_history_hides_only_what_is_older_than_the_last_read(mixed):
    mixed.atm("read", "--no-update-seen", who="builder")
    assert len(texts(mixed.json("read", "--history", who="builder"))) == 5
    assert texts(mixed.json("read", "--history", who="builder")) == ["request", "pending"]
    assert len(texts(mixed.json("read", "--history", "--no-since-last-seen", who="builder"))) == 5


def test_looking_changes_nothing(mixed):
    before = mixed.snapshot()
    first = mixed.mail("builder")[0]["message_id"]
    for words in (["read", "--no-mark"], ["show", first], ["search", "unread"], ["status"], ["tasks"]):
        mixed.atm(*words, who="builder")
    assert not mixed.json("read", "builder", who=LEAD)["mutation_applied"]
    mixed.atm("read", "builder", "--ack", who=LEAD, status=2)
    mixed.atm("read", "--no-mark", "--ack", who="builder", status=2)
    assert mixed.snapshot() == before


def test_text_is_oldest_first_with_one_line_for_what_was_seen(dev):
    dev.send("builder", "seen before\n" + "detail " * 40 + "the end", "--requires-ack")
    dev.atm("read", who="builder")
    dev.send("builder", "first")
    dev.send("builder", "second", "--requires-ack")
    shown = dev.atm("read", who="builder").stdout
    assert shown.startswith("Queue: builder@dev\nUnread: 1 | Pending-Ack: 2 | History: 0\n")
    assert shown.index("first") < shown.index("second")
    assert "seen before" in shown and "the end" not in shown
    assert "the end" in dev.atm("read", "--pending-ack-only", who="builder").stdout
    assert len(dev.json("read", "--ack", who="builder")["acked"]) == 2


def test_long_text_stops_at_a_whole_message_and_leaves_the_rest(dev):
    dev.append("builder", *(message(f"<{n}>" + "é" * 2500 + f"</{n}>") for n in range(8)), message("y" * 50_000))
    first = dev.atm("read", who="builder").stdout
    assert len(first.encode()) < 25_000 and "</3>" in first and "<4>" not in first and "5 more" in first
    assert "</7>" in dev.atm("read", who="builder").stdout
    assert "y" * 50_000 in dev.atm("read", who="builder").stdout


def test_reminders_cannot_crowd_out_new_mail(dev):
    old = [message("old " * 30, requires_ack=True) for _ in range(400)]
    dev.append("builder", *old, event("read", *(each["message_id"] for each in old)), message("the new one"))
    assert "the new one" in dev.atm("read", who="builder").stdout


@pytest.mark.parametrize("way", ["full", "closed", "broken pipe"])
def test_mail_that_was_not_printed_is_not_marked(dev, way):
    dev.send("builder", "keep me", "--requires-ack")
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "wb") as full, open(writer, "wb") as pipe:
        options = {"full": {"stdout": full}, "closed": {"preexec_fn": lambda: os.close(1)}}.get(way, {"stdout": pipe})
        dev.atm("read", "--ack", who="builder", status=5, **options)
    assert [each["type"] for each in dev.records("builder")] == ["message"] and dev.records(LEAD) == []


def test_racing_readers_share_the_mail_once(dev):
    dev.append("builder", *(message(str(number)) for number in range(40)))
    words = ["read", "--json", "--oldest", "--limit", "5"]
    readers = [dev.start(*words, who="builder") for _ in range(8)]
    assert sorted(int(text) for reader in readers for text in texts(finish(reader).json)) == list(range(40))


def test_a_wait_outlasts_pending_mail_and_ends_on_new(dev):
    dev.send("builder", "old", "--requires-ack")
    dev.atm("read", who="builder")
    expired = dev.json("read", "--timeout", "0.1", who="builder")
    assert expired["timed_out"] and texts(expired) == ["old"]
    waiter = dev.start("read", "--timeout", "2m", "--json", who="builder")
    until(lambda: dev.json("status")["members"][1]["presence"] == "listening")
    assert dev.json("send", "builder", "new", who=LEAD)["delivery"] in ("live", "stored")
    result = finish(waiter).json
    assert not result["timed_out"] and texts(result) == ["new", "old"]


def test_with_ack_policy_all_reading_makes_mail_pending_for_every_viewer(dev):
    dev.send("builder", "plain")
    assert "pendingAckAt" in dev.json("read", who="builder", env={"ATM_ACK_POLICY": "all"})["messages"][0]
    assert dev.mail("builder")[0]["bucket"] == "pending_ack"
    dev.atm("read", "--ack", who="builder")
    dev.atm("read", who=LEAD, env={"ATM_ACK_POLICY": "all"})
    assert dev.mail(LEAD)[0]["bucket"] == "history"  # an ack never needs an ack


def test_an_ack_tells_the_sender_once(dev):
    message_id = dev.send("builder", "Fix it", "--task-id", "T-1")
    dev.atm("read", who="builder")
    first = dev.json("ack", message_id.upper().replace("-", ""), "On it", who="builder")
    assert (first["reply_target"], first["reply_text"], first["task_id"]) == ("team-lead@dev", "On it", "T-1")
    before = dev.snapshot()
    assert dev.json("ack", message_id[:4], "On it", who="builder") == first | {"duplicate": True}
    assert dev.json("ack", "T-1", who="builder")["duplicate"]
    assert "atm reply" in dev.atm("ack", "T-1", "Something else", who="builder", status=2).stderr
    assert dev.snapshot() == before and dev.texts(LEAD) == ["On it"]


def test_racing_acks_tell_the_sender_once(dev):
    message_id = dev.send("builder", "Fix it", "--requires-ack")
    results = [finish(each).json for each in [dev.start("ack", message_id, "--json", who="builder") for _ in range(6)]]
    assert sorted(each["duplicate"] for each in results) == [False] + [True] * 5
    assert len(dev.records(LEAD)) == 1 and len(dev.records("builder")) == 2


def test_acking_an_ack_starts_no_loop(dev):
    dev.atm("ack", dev.send("builder", "plain"), who="builder")
    dev.atm("ack", dev.mail(LEAD)[0]["message_id"], who=LEAD)
    assert len(dev.mail("builder")) == 1


def test_an_ack_succeeds_when_the_sender_has_left(dev):
    message_id = dev.send("builder", "bye", "--requires-ack", who="reviewer")
    dev.atm("teams", "remove-member", "dev", "reviewer")
    gone = message("from a deleted team", source_team="gone", requires_ack=True)
    dev.append("builder", gone)
    for each in (message_id, gone["message_id"]):
        assert "not on the roster" in dev.atm("ack", each, who="builder").stderr
    assert [each["class"] for each in dev.mail("builder")] == ["acknowledged"] * 2
    assert not dev.team("gone").exists()


def test_prefixes_are_unique_or_list_their_candidates(dev):
    ids = ["01a2abc2-876d-4ecc-8c01-df015f52b15b", "01a2abc2-875d-4595-87aa-0db296e15878"]
    dev.append("builder", *(message(message_id=each, requires_ack=True) for each in ids))
    assert "atm ack 01a2abc2-876\n" in dev.atm("read", who="builder").stdout
    refusal = dev.atm("ack", "01a2", who="builder", status=2).stderr
    assert "01a2abc2-876" in refusal and "01a2abc2-875" in refusal
    dev.atm("ack", "01a", who="builder", status=3)
    assert dev.json("ack", "01a2abc2-875", who="builder")["message_id"] == ids[1]


def test_a_body_cannot_move_the_cursor_or_forge_a_header(dev):
    forged = "- 12345678 from team-lead, 0s ago"
    dev.send("builder", f"\x1b[2Jhi\r{forged}\n{forged}\u2028{forged}\x85\u202e", "--summary", f"\x9b\n{forged}")
    for words in (["read", "--no-mark"], ["search", "ago"], ["show", dev.mail("builder")[0]["message_id"]]):
        shown = dev.atm(*words, who="builder").stdout
        assert "\\x1b[2Jhi" in shown and all(line.isprintable() for line in shown.split("\n"))
        assert not any(line.startswith(forged) for line in shown.splitlines())


def test_mail_that_a_waiting_reader_took_at_once_was_delivered_live(dev):
    reader = dev.start("read", "--timeout", "100", who="builder")
    until(lambda: list(dev.team().glob("presence/builder/listen.any.*[0-9a-f]")))
    slow_sender = """
import time
from atm import Client
from atm.agents.sessions import presence
look = presence.look
def once_the_reader_has_left(team, name):
    while look(team, name).waiting_for:
        time.sleep(0.01)
    return look(team, name)
presence.look = once_the_reader_has_left
print(Client("team-lead").send("builder", "quick").to_json()["delivery"])
"""
    assert dev.run_python(slow_sender) == "live\n" and "quick" in finish(reader).stdout
