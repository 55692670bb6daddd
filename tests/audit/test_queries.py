import json
import re

import pytest

from tests.world import finish


def line(number, severity="info", timestamp="2026-03-01T09:30:00.000Z", **fields):
    event = {"timestamp": timestamp, "severity": severity, "service": "atm", "target": "atm.command", "action": "send"}
    return json.dumps(event | {"outcome": "sent", "message": "done", "fields": {"n": number} | fields}).encode() + b"\n"


def write(world, *lines, age=""):
    (world.root / "logs").mkdir(parents=True, exist_ok=True)
    with open(world.root / "logs" / f"atm.log.jsonl{age}", "ab") as file:
        file.writelines(lines)


def numbers(world, *words):
    return [each["fields"]["n"] for each in world.json("log", *words)["records"]]


def test_commands_appear_newest_first_in_the_rust_shapes(dev):
    sent = dev.send("builder", "secret " * 100, "--task-id", "T-1")
    dev.atm("send", "nobody", "x", who="builder", status=3)
    before = dev.audit()
    found = dev.json("log", "snapshot", "--limit", "2")
    failure, send = found["records"]
    assert found["truncated"] is True and failure["fields"]["error_code"] == "ATM_AGENT_NOT_FOUND"
    assert {"timestamp", "severity", "service", "target", "action", "message", "fields"} <= send.keys()
    assert send["fields"]["message_id"] == sent and "secret" not in str(send)
    heading, message, fields = dev.atm("log", "filter", "--match", "task_id=T-1").stdout.splitlines()
    assert heading == f"{send['timestamp']} Info atm atm.command send"
    assert message == "  ATM command send completed with outcome sent"
    assert json.loads(fields.removeprefix("  fields: ")) == send["fields"]
    assert dev.audit() == before


def test_filters(world):
    write(world, line(0, flag=True, task="7"), line(1, "warn", flag=1, task=7), line(2, "error", flag=False))
    write(world, line(3, timestamp="2026-03-01T11:00:00.123456789+01:00", note="a=b"))
    assert numbers(world, "filter", "--level", "warn", "--level", "ERROR") == [2, 1]
    assert numbers(world, "filter", "--match", "flag=true") == [0]
    assert numbers(world, "filter", "--match", "flag=1") == [1]
    assert numbers(world, "filter", "--match", "task=7") == [1, 0]
    assert numbers(world, "filter", "--match", "task=null", "--match", "note=a=b", "--match", "outcome=sent") == [3]
    assert numbers(world, "filter", "--since", "2026-03-01T10:00:00Z") == [3]
    write(world, line(4, timestamp="9999-01-01T00:00:00Z"))
    assert numbers(world, "snapshot", "--since=1s") == [4]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["filter"], "at least one of"),
        (["snapshot", "--level", "loud"], "is not a level"),
        (["snapshot", "--match", "agent"], "KEY=VALUE"),
        (["snapshot", "--since", "yesterday"], "not a duration"),
        (["tail", "--poll-interval-ms", "soon"], "not a count"),
    ],
)
def test_bad_filters_are_refused(world, words, cause):
    assert cause in world.atm("log", *words, status=2).stderr


def test_no_log_is_no_events(world):
    assert world.atm("log", "snapshot").stdout == "No events.\n" and not world.root.exists()


def test_rotated_files_and_torn_lines(world):
    padding = "x" * 9000  # so that lines cross the reader's chunks
    write(world, b"\xef\xbb\xbf", *(line(each, pad=padding) for each in range(70)), age=".3")
    write(world, line(70).replace(b"\n", b"\r\n"), b"\n[1]\n\xff\n", b"y" * 3_000_000 + b"\n", line(71)[:-1], age=".1")
    write(world, line(72), line(99)[:40])
    found = world.json("log", "snapshot", "--limit", "73")
    assert [each["fields"]["n"] for each in found["records"]] == list(range(72, -1, -1))
    assert found["truncated"] is False and "4 torn or damaged lines" in found["warnings"][0]
    assert len(numbers(world, "snapshot")) == 50
    world.atm("init", "dev")
    assert world.json("log", "snapshot", "--limit", "1")["records"][0]["action"] == "init"


def test_text_cannot_move_the_cursor_or_forge_an_event(world):
    nasty = "\x1b[2J\x9b\u202e\n2026 Info forged\ud800"
    write(world, json.dumps(json.loads(line(0, note=nasty)) | {"message": nasty, "action": nasty}).encode())
    shown = world.atm("log", "snapshot").stdout
    assert len(shown.splitlines()) == 3 and all(each.isprintable() for each in shown.splitlines())


def test_tail_shows_only_new_events_and_waits_for_a_whole_line(world):
    write(world, line(0, "warn"))
    tail = world.start("log", "tail", "--level", "warn", "--limit", "3", "--poll-interval-ms", "5")
    tail.stderr.readline()
    write(world, line(1), line(2, "warn"), line(3, "warn")[:30])
    assert [tail.stdout.readline() for _ in range(3)][2] == '  fields: {"n":2}\n'
    write(world, line(3, "warn")[30:], b"torn\n", line(4, "warn"))
    assert re.findall(r'"n":(\d)', finish(tail).stdout) == ["3", "4"]


def test_stderr_logs_echoes_what_atm_log_lets_through(dev):
    for words in (["--stderr-logs", "send", "builder", "hi"], ["send", "builder", "hi", "--stderr-logs"]):
        echoed = dev.atm(*words, "--json", who="team-lead")
        event = dev.audit()[-1]
        assert echoed.stderr == f"{event['timestamp']} INFO atm.command send {event['message']}\n"
        assert echoed.json["message_id"] == event["fields"]["message_id"]
    before, quiet = dev.audit(), {"who": "team-lead", "env": {"ATM_LOG": " Warn "}}
    assert dev.atm("send", "builder", "hi", "--stderr-logs", **quiet).stderr == "" and dev.audit() == before
    assert " ERROR atm.command send " in dev.atm("send", "nobody", "hi", "--stderr-logs", status=3, **quiet).stderr
