"""Keys, roll calls, expiry, retraction and limits."""

import shlex
import shutil

from tests.world import finish, message, until

LEAD = "team-lead"


def test_a_key_stores_one_message(dev):
    racers = [dev.start("send", "builder", "deploy", "--key", "k", "--json", who=LEAD) for _ in range(8)]
    results = [finish(each).json for each in racers]
    assert len({each["message_id"] for each in results}) == 1
    assert sorted(each["duplicate"] for each in results) == [False] + [True] * 7
    shutil.rmtree(dev.team() / "cache")
    for words in (["other text"], ["deploy", "--task-id", "T-1"]):
        refused = dev.json("send", "reviewer,builder", *words, "--key", "k", who=LEAD, status=2)
        assert refused["error"]["code"] == "ATM_KEY_CONFLICT"
    assert (dev.texts("builder"), dev.texts("reviewer")) == (["deploy"], [])
    dev.send("builder", "deploy", "--key", "k", who="reviewer")
    dev.send("reviewer", "other text", "--key", "k")
    assert len(dev.texts("builder")) == 2


def test_a_key_outlives_clear_and_gc(dev):
    first = dev.send("builder", "deploy", "--key", "k")
    dev.atm("read", who="builder")
    dev.atm("clear", who="builder")
    assert dev.json("reply", first, "cleared mail still takes a reply", who="builder")["outcome"] == "sent"
    dev.atm("gc", env={"ATM_LIMITS__RETENTION": "0"})
    assert b"deploy" not in dev.inbox("builder").read_bytes()
    again = dev.json("send", "builder", "deploy", "--key", "k", who=LEAD)
    assert (again["duplicate"], again["message_id"]) == (True, first)
    dev.atm("send", "builder", "other", "--key", "k", who=LEAD, status=2)
    assert dev.texts("builder") == []


def test_a_roll_call_names_who_is_missing(dev):
    dev.settings('[atm.groups]\nall = ["builder", "reviewer", "team-lead"]')
    sent = dev.json("send", "all", "Freeze", "--requires-ack", "--wait", "ack", "--timeout", "0", who=LEAD, status=4)
    assert sent["missing"] == ["builder", "reviewer"] and len(sent["results"]) == 2
    waiter = dev.start("wait", sent["message_id"], "--json", who=LEAD)
    dev.atm("read", "--ack", who="builder")
    dev.atm("read", who="reviewer")
    assert dev.json("show", sent["message_id"])["recipients"] == [
        {"agent": "builder", "state": "acknowledged"},
        {"agent": "reviewer", "state": "read"},
    ]
    dev.atm("wait", sent["message_id"], "--for", "read", who=LEAD)
    assert dev.json("wait", sent["message_id"], "--timeout", "0", who=LEAD, status=4)["missing"] == ["reviewer"]
    dev.atm("read", "--ack", who="reviewer")
    assert finish(waiter).json["missing"] == []


def test_a_partial_send_says_how_to_retry_only_the_rest(dev):
    dev.inbox("builder").unlink()
    dev.inbox("builder").mkdir()
    run = dev.atm("send", "*", "Stand-up at ten", "--requires-ack", who=LEAD, status=4)
    assert "Not sent to builder@dev" in run.stdout
    dev.inbox("builder").rmdir()
    retry = shlex.split(run.stdout.split("Retry only that: atm ")[1])
    for _ in range(2):
        dev.atm(*retry, who=LEAD)
    [first], [second] = dev.mail("reviewer"), dev.mail("builder")
    assert first["message_id"] == second["message_id"]


def test_expired_mail_is_not_delivered_and_a_tasks_sender_is_told(dev):
    dev.send("builder", "stale news", "--ttl", "0")
    dev.send("builder", "stale task", "--ttl", "0", "--task-id", "T-1", who="reviewer")
    dev.send("builder", "fresh", "--ttl", "1h")
    dev.append("builder", message("from another program", expires_at="2020-01-01T00:00:00Z"))
    result = dev.json("read", who="builder")
    assert [each["text"] for each in result["messages"]] == ["fresh"] and result["bucket_counts"]["history"] == 3
    assert [each["atmAlertKind"] for each in dev.mail("reviewer")] == ["expired"] and dev.mail(LEAD) == []
    assert dev.json("tasks", "--all")["tasks"][0]["state"] == "expired"
    dev.atm("wait", "T-1", who="reviewer", status=6)


def test_a_waiter_sees_its_own_mail_expire(dev):
    dev.atm("send", "builder", "quick", "--ttl", "0.3", "--wait", "read", "--timeout", "2m", who=LEAD, status=6)


def test_a_retracted_body_is_never_shown(dev):
    message_id = dev.send("*", "the password is swordfish", "--summary", "swordfish", "--task-id", "T-1")
    dev.atm("search", "swordfish")
    dev.atm("read", "--ack", who="reviewer")
    dev.atm("retract", message_id, who="builder", status=2)
    assert not dev.json("retract", "T-1", "wrong\nwindow", who=LEAD)["duplicate"]
    assert dev.json("retract", message_id, who=LEAD)["duplicate"]
    for name in ("builder", "reviewer"):
        [notice] = dev.json("read", who=name)["messages"]
        assert notice["kind"] == "notice" and notice["text"].endswith(": wrong window")
        for words in (["read", "--all"], ["show", "T-1"], ["tasks", "--all"], ["search", "password", "--to", name]):
            assert "swordfish" not in dev.atm(*words, "--json", who=name).stdout
    assert {task["state"] for task in dev.json("tasks", "--all")["tasks"]} == {"cancelled"}
    dev.atm("ack", message_id, who="builder", status=2)


def test_a_full_inbox_refuses_only_ordinary_mail(dev):
    tight = {"env": {"ATM_LIMITS__MAX_OPEN": "3"}}
    asked = dev.json("ask", LEAD, "Well?", "--no-wait", who="builder", **tight)["message_id"]
    racers = [dev.start("send", "builder", number, "--json", who=LEAD, **tight) for number in range(8)]
    assert sorted(finish(each, None).returncode for each in racers) == [0] * 3 + [2] * 5
    assert "max_open" in dev.atm("send", "builder", "x", "--dry-run", who=LEAD, status=2, **tight).stderr
    dev.atm("ack", asked, who=LEAD, **tight)
    dev.atm("reply", asked, "An awaited answer gets in", who=LEAD, **tight)
    assert len(dev.json("read", who="builder")["messages"]) == 5
    dev.send("builder", "room again", **tight)


def test_the_rate_limit_is_per_sender_and_spares_repeats(dev):
    slow = {"env": {"ATM_LIMITS__MAX_PER_MINUTE": "2"}}
    for key in "abb":
        dev.send("builder", key, "--key", key, **slow)
    assert "max_per_minute" in dev.atm("send", "builder", "c", who=LEAD, status=2, **slow).stderr
    dev.send("builder", "d", who="reviewer", **slow)


def test_watch_follows_mail_and_presence_and_marks_nothing(dev):
    dev.send("builder", "before")
    output = dev.folder / "events"
    with output.open("w") as file:
        watcher = dev.start("watch", "--everyone", "--json", stdout=file)
    assert "Watching" in watcher.stderr.readline()
    listener = dev.start("read", "--timeout", "2m", who="reviewer")
    until(lambda: '"presence":"listening"' in output.read_text())
    listener.kill()
    until(lambda: '"presence":"offline"' in output.read_text())
    dev.send("builder", "after")
    until(lambda: '"text":"after"' in output.read_text())
    assert "before" not in output.read_text()
    assert dev.json("status")["members"][1] | {"oldest": None} == {
        **{"name": "builder", "presence": "offline", "last_seen": None, "unread": 2, "pending_ack": 0},
        **{"owed": 0, "oldest": None, "on_roster": True, "machine": "", "reason": None},
        **{"role": None, "client": None, "cwd": None, "pane": None, "until": None},
    }


def test_acks_with_text_count_as_replies(dev):
    dev.settings("[atm.limits]\nmax_reply_chain = 3")
    last = dev.send("builder", "Done")
    for who in ("builder", "team-lead", "builder"):
        last = dev.json("ack", last, "thanks", who=who)["reply_message_id"]
    assert "max_reply_chain" in dev.atm("ack", last, "thanks", who="team-lead", status=2).stderr
    dev.atm("ack", last, who="team-lead")
    assert dev.texts("builder") == ["Done", "thanks"]
