import json
import os
import subprocess
import time

import pytest

from tests.proof.effort import size
from tests.world import finish

LEAD = "team-lead"


def test_a_task_and_its_ack(world):
    assert world.json("init", "dev", "builder") == {"action": "init", "team": "dev", "members": [LEAD, "builder"]}
    body = "Fix the build\n" + "and then some more words " * 20
    sent = world.json("send", "builder@dev", body, "--task-id", "T-1", who=LEAD)
    assert (sent["outcome"], sent["requires_ack"], sent["task_id"], sent["delivery"]) == ("sent", True, "T-1", "stored")
    shown = world.atm("read", "--ack", who="builder").stdout
    assert all(line in shown for line in body.split("\n"))
    [ack] = world.json("read", who=LEAD)["messages"]
    assert (ack["from"], ack["kind"], ack["acknowledgesMessageId"]) == ("builder", "ack", sent["message_id"])
    before = world.snapshot()
    again = world.json("read", "--ack", who="builder")
    assert (again["count"], again["acked"], again["mutation_applied"]) == (0, [], False)
    assert world.snapshot() == before


def test_the_stored_record_is_format_1_under_the_printed_id(dev):
    message_id = dev.send("BUILDER", "hi", "--requires-ack", who="Team-Lead")
    [record] = dev.records("builder")
    assert record.pop("timestamp").endswith("Z")
    assert record == {
        **{"v": 1, "type": "message", "message_id": message_id, "from": LEAD, "source_team": "dev"},
        **{"text": "hi", "requires_ack": True},
    }


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        (["bulder", "hi"], 3, "Did you mean builder?"),
        (["builder@dvev", "hi"], 3, "Did you mean dev?"),
        (["builder,bulder", "hi"], 3, "Did you mean builder?"),
        (["../x", "hi"], 2, "not a valid member name"),
        (["builder@a/b", "hi"], 2, "not a valid team name"),
        (["", "hi"], 2, "it is empty"),
        (["builder", "hi", "--from", "../x"], 2, "not a valid member name"),
        (["builder", "hi", "--team", ".."], 2, "not a valid team name"),
        (["builder", " \n"], 2, "blank"),
        (["builder"], 2, "blank"),
        (["builder", b"caf\xe9"], 2, "not valid UTF-8"),
        (["builder", "hi", "--task-id", " "], 2, "not a valid task id"),
        (["builder", "hi", "--key", "a\nb"], 2, "not a valid key"),
        (["builder", "--file", "absent.txt"], 2, "does not exist"),
        (["builder", "--file", "."], 2, "not a regular file"),
        (["builder", "hi", "--ttl", "soon"], 2, "not a duration"),
        (["builder", "hi", "--due", "9" * 400], 2, "too long"),
        (["builder", "hi", "--wait", "done"], 2, "only a task"),
        (["builder", "hi", "--wait", "ack", "--timeout", "x"], 2, "not a duration"),
        (["builder", "hi", "--re", "ffff"], 3, "not found"),
        (["builder", "hi", "--team", "dev", "--team", "dev"], 2, "more than once"),
        (["builder", "hi", "--bogus"], 2, "No such option"),
    ],
)
def test_bad_input_is_explained_and_stores_nothing(dev, words, status, says):
    before = dev.snapshot()
    run = dev.atm("send", *words, "--json", who=LEAD, status=status)
    error = run.json["error"]
    assert says in error["message"] + error["recovery"]
    assert error["code"].startswith("ATM_") and "Recovery:" in run.stderr
    assert dev.snapshot() == before


def test_a_body_arrives_exactly(dev):
    body = "  `date` $(rm x) \\n \\\\ 'é' 日本\r\n\u2028\x00\x1b[2J\n\n" + "x" * 100_000 + "\n"
    dev.atm("send", "builder", "--stdin", who=LEAD, input=body)
    assert dev.texts("builder") == [body]


def test_the_size_limit_counts_bytes(dev):
    dev.atm("send", "builder", "--stdin", who=LEAD, input="é" * 131_072)
    assert (
        "max_body_bytes" in dev.atm("send", "builder", "--stdin", who=LEAD, input="é" * 131_072 + "x", status=2).stderr
    )
    assert "line 2" in dev.atm("send", "builder", "--stdin", who=LEAD, input=b"ok\n\xff", status=2).stderr
    assert len(dev.records("builder")) == 1


@pytest.mark.parametrize(
    ("body", "words", "summary"),
    [
        ("  short\ntext ", [], "short\ntext"),
        ("word " * 30, [], ("word " * 20).strip() + "..."),
        ("é" * 101, [], "é" * 100 + "..."),
        ("body", ["--summary", "Given"], "Given"),
        ("body", ["--summary", " "], "body"),
    ],
)
def test_summaries(dev, body, words, summary):
    assert dev.json("send", "builder", body, *words, who=LEAD)["summary"] == summary
    assert dev.mail("builder")[0]["summary"] == summary


def test_a_dry_run_checks_and_writes_nothing(dev):
    outside = dev.folder / "notes.txt"
    outside.write_text("notes")
    before, logged = dev.snapshot(), dev.audit()
    assert "nothing was sent" in dev.atm("send", "builder", "--file", outside, "--dry-run", who="script").stdout
    shown = dev.json("send", "builder", "dry", "--dry-run", who=LEAD)
    assert (shown["outcome"], shown["dry_run"], shown["message"]) == ("dry_run", True, "dry")
    assert (dev.snapshot(), dev.audit()) == (before, logged)
    dev.atm("send", "nobody", "dry", "--dry-run", who=LEAD, status=3)


def reference(text):
    return text.rpartition("File reference: ")[2]


def test_a_file_in_the_work_tree_goes_by_absolute_path(dev):
    (dev.project / ".git").mkdir()
    (dev.project / "src").mkdir()
    (dev.project / "src" / "a.py").write_text("x")
    dev.send("builder", "Look", "--file", "a.py", cwd=dev.project / "src")
    assert dev.texts("builder") == [f"Look\n\nFile reference: {dev.project.resolve()}/src/a.py"]
    assert not (dev.team() / "share").exists()


def test_other_files_are_copied_and_never_overwritten(dev):
    source = dev.folder / "report.bin"
    contents = [b"\x00first `x` $(y)", b"second"]
    for content in contents:
        source.write_bytes(content)
        dev.atm("send", "builder", "--file", source, who=LEAD)
    copies = [reference(text) for text in dev.texts("builder")]
    dev.atm("send", "reviewer", "--file", copies[0], who="builder")  # forwarding a shared file
    with open(copies[1], "ab") as edited:
        edited.write(b" and edited")
    dev.atm("send", "reviewer", "--file", source, who=LEAD)
    forwarded, fresh = (reference(text) for text in dev.texts("reviewer"))
    found = [dev.folder.joinpath(path).read_bytes() for path in (*copies, forwarded, fresh)]
    assert found == [contents[0], b"second and edited", contents[0], b"second"]
    assert all(path.startswith(str(dev.team() / "share")) for path in copies)


def test_an_outside_sender_gets_acks_but_no_new_mail(dev):
    run = dev.atm("send", "builder", "from cron", "--requires-ack", who="reviewr")
    assert "not on the roster" in run.stderr and "Did you mean reviewer?" in run.stderr
    dev.atm("read", "--ack", who="builder")
    assert [each["kind"] for each in dev.json("read", who="reviewr")["messages"]] == ["ack"]
    dev.atm("send", "reviewr", "hi", who=LEAD, status=3)
    assert [each["agent"] for each in dev.json("send", "*", "all", who=LEAD)["results"]] == ["builder", "reviewer"]
    assert "reviewr" in [member["name"] for member in dev.json("status")["members"]]


def test_a_stored_message_is_never_reported_as_failed(dev):
    log = dev.root / "logs" / "atm.log.jsonl"
    log.unlink()
    log.mkdir()
    with open("/dev/full", "wb") as full:
        run = dev.atm("send", "builder", "hi", who=LEAD, stdout=full)
    assert "audit log" in run.stderr and "standard output" in run.stderr
    assert dev.texts("builder") == ["hi"]


def test_one_audit_event_per_command_and_no_bodies(dev):
    before = len(dev.audit())
    dev.send("builder", "secret " * 50, "--task-id", "T-1")
    dev.atm("read", "--ack", who="builder")
    dev.atm("send", "nobody", "x", who=LEAD, status=3)
    dev.atm("send", "builder", "quiet", who=LEAD, env={"ATM_LOG": " OFF "})
    events = dev.audit()[before:]
    assert [(each["action"], each["outcome"]) for each in events] == [
        ("send", "sent"),
        ("read", "ok"),
        ("send", "error"),
    ]
    assert events[2]["fields"]["error_code"] == "ATM_AGENT_NOT_FOUND"
    assert "secret " * 20 not in json.dumps(events)


def test_everything_is_private(dev):
    dev.atm("send", "builder", "--file", __file__, "--due", "1h", who=LEAD, preexec_fn=lambda: os.umask(0))
    dev.atm("read", "--ack", who="builder", preexec_fn=lambda: os.umask(0))
    dev.atm("search", "file", preexec_fn=lambda: os.umask(0))
    modes = {path.stat().st_mode & 0o777 for path in [dev.root, *dev.root.rglob("*")]}
    assert modes == {0o700, 0o600}


def test_sixteen_senders_and_an_acking_reader(dev):
    program = """
import sys
from atm import Client
client = Client(identity="team-lead")
for number in range(int(sys.argv[2])):
    print(client.send("builder", f"{sys.argv[1]} {number}", requires_ack=True).message_id)
"""
    each_sends = size(5, 25)
    senders = [dev.python(program, name, each_sends) for name in range(16)]
    seen = []
    while True:
        busy = any(sender.poll() is None for sender in senders)
        seen += dev.json("read", "--ack", who="builder")["messages"][::-1]
        if not busy:
            break
        time.sleep(0.05)
    accepted = sorted(line for sender in senders for line in finish(sender).stdout.split())
    assert len(accepted) == 16 * each_sends and sorted(each["message_id"] for each in seen) == accepted
    assert sorted(each["in_reply_to"] for each in dev.mail(LEAD)) == accepted
    for name in range(16):
        order = [int(each["text"].split()[1]) for each in seen if each["text"].split()[0] == str(name)]
        assert order == list(range(each_sends))


def test_stdin_may_be_closed(dev):
    run = dev.atm(
        "send", "builder", "--stdin", who=LEAD, stdin=subprocess.DEVNULL, preexec_fn=lambda: os.close(0), status=2
    )
    assert "blank" in run.stderr


def test_a_file_for_a_whole_team_is_hashed_and_copied_once(dev):
    (file := dev.folder / "large.bin").write_bytes(b"x" * 100_000)
    program = """
import sys, atm
from atm.mail import attachment
from atm.store import share
calls = []
for module, name in ((attachment, "digest"), (share, "digest"), (share, "put")):
    def counting(*arguments, name=name, real=getattr(module, name)):
        calls.append(name)
        return real(*arguments)
    setattr(module, name, counting)
atm.Client("team-lead").send("*", file=sys.argv[1])
print(*calls)
"""
    assert dev.run_python(program, file) == "digest put\n"
    [copy] = dev.team().glob("share/*/*")
    assert dev.texts("builder") == dev.texts("reviewer") == [f"File reference: {copy}"]
