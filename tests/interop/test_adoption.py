import json
import shutil

import pytest

from tests.interop.stores import EXPECTED, Store, an_id, at, entry, idle, outline, rust_home, ulid
from tests.world import finish, need

both_versions = pytest.mark.parametrize("version", ["1.0", "1.1"])


@both_versions
def test_a_rust_home_opens_with_its_ids_and_states_and_is_left_as_it_was(world, version):
    store = rust_home(world, version)
    before = store.snapshot()
    assert world.json("teams")["teams"] == [
        {"name": "audit", "member_count": 2, "note": "not adopted"},
        {"name": "dev", "member_count": 3, "note": "not adopted"},
    ]

    first = world.atm("read", "--history", "--no-mark", "--json", who="builder@DEV")
    assert "adopted team dev" in first.stderr
    assert first.json["bucket_counts"] == {"unread": 1, "pending_ack": 3, "history": 2}
    assert "Port the parser" not in first.stdout and "The docs moved" in first.stdout  # the watermark came too
    assert outline(world) == EXPECTED
    mail = world.mail("builder@dev")
    assert (mail[0]["acknowledgedAt"], mail[2]["pendingAckAt"], mail[4]["source_team"]) == (at(6), at(7), "audit")
    assert [(each["kind"], each["acknowledgesMessageId"]) for each in world.mail("team-lead@dev")] == [
        ("ack", an_id(1))
    ]
    tasks = world.json("tasks", "--team", "dev")["tasks"]
    assert [(task["task_id"], task["state"]) for task in tasks] == [("P-1", "accepted"), ("P-2", "assigned")]
    assert json.loads((world.team() / "config.json").read_text()) == store.config()
    assert world.atm("read", "--ack", who="builder@dev").stderr.count("adopted team dev") == 0
    assert store.snapshot() == before


@both_versions
def test_a_cross_team_request_is_acked_to_its_true_sender(world, version):
    rust_home(world, version)
    acked = world.atm("ack", an_id(5), "Go ahead", "--json", who="builder@dev")
    assert acked.json["reply_target"] == "auditor@audit"
    assert "adopted team audit" in acked.stderr and "not on the roster" not in acked.stderr
    assert world.texts("auditor@audit") == ["Go ahead"]
    # Its team came second, and still finds what it had sent.
    assert world.json("wait", an_id(5), "--timeout", "0", who="auditor@audit")["answer"]["text"] == "Go ahead"


def test_origin_inboxes_are_merged_but_a_member_with_a_dot_keeps_its_own(world):
    store = Store(world, members=("builder", "builder.two"))
    store.lines("builder", entry("third", 3), entry("stale copy", 1, message_id=an_id(1)))
    store.array("builder.laptop", entry("second", 2, message_id=an_id(1)), entry("first", 0))
    store.lines("builder.two", entry("not builder's"))
    store.lines("builder.two.laptop", entry("nor this", 1))
    store.lines("departed", entry("kept too"))
    assert world.texts("builder@dev") == ["first", "second", "third"]
    assert world.texts("builder.two@dev") == ["not builder's", "nor this"]
    assert world.texts("departed@dev") == ["kept too"]


def test_native_entries_and_unknown_fields_come_over(world):
    store = Store(world)
    odd = entry("odd", 3, "Release Bot", color="red", kind=7, summary=["x"], message_id="nope", metadata={"a": 1})
    native = entry("ping", 1, msgV=1, type="message", summary=None)
    store.array("builder", native, native, entry("hi", 2, "tester@quality"), odd, idle("bob", 4), idle("bob", 5))
    ping, again, hi, odd, still_idle = world.mail("builder@dev")
    assert ping["text"] == again["text"] == "ping" and ping["msgV"] == 1
    assert (hi["from"], hi["source_team"]) == ("tester", "quality")
    assert (odd["from"], odd["color"], odd["metadata"]["a"]) == ("Release Bot", "red", 1)
    assert odd["imported"] == {"kind": 7, "summary": ["x"], "message_id": "nope"}
    assert still_idle["timestamp"] == at(5)
    assert world.json("teams", "import", "dev")["messages_added"] == 0


def test_what_cannot_be_parsed_is_reported_with_file_and_line(world):
    store = Store(world)
    good = [json.dumps(entry(text, second)).encode() for second, text in enumerate("abcd")]
    lines = store.write("inboxes/builder.json", b"\n".join([good[0], b'{"torn', b'{"text":"x"}', b"\xff", good[1]]))
    broken = b'{"from": "x", "metadata": {"atm": {}}, oops,\n"more":\n{"inner": 1}}'
    array = store.write("inboxes/team-lead.json", b"[\n" + b",\n".join([good[0], broken, good[1], b"7", good[2][:20]]))
    sidecar = store.write(".atm-state/workflow/builder.json", "{")
    done = world.atm("teams", "import", "dev", "--json")
    assert [(each["path"], each["line"]) for each in done.json["problems"]] == [
        (str(sidecar), 0),
        *((str(lines), line) for line in (2, 3, 4)),
        *((str(array), line) for line in (3, 7, 8)),
    ]
    assert f'{lines}, line 3: "from" is missing' in done.stderr
    assert world.texts("builder@dev") == world.texts("team-lead@dev") == ["a", "b"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(world, encoding):
    store = rust_home(world, "1.1")
    store.lines("reviewer", entry("Grüße"), entry("日本", 1))
    for path in [*store.folder.rglob("*.json"), store.folder / ".seen/builder"]:
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert world.json("teams", "import", "dev")["problems"] == []
    assert outline(world) == EXPECTED
    assert world.texts("reviewer@dev") == ["Grüße", "日本"]


def test_a_team_made_here_in_another_letter_case_takes_the_old_mail(world):
    world.atm("init", "Dev", "Builder")
    rust_home(world, "1.0")
    assert world.json("teams", "import", "dev")["members_added"] == ["reviewer"]
    assert world.json("ack", "P-2", "Will do", who="builder")["reply_target"] == "team-lead@Dev"
    assert world.texts("team-lead") == ["Starting now", "Will do"]


def test_a_broken_config_stops_adoption_until_it_is_corrected(world):
    store = Store(world)
    store.lines("builder", entry("kept"))
    config = store.write("config.json", '{"members": ["builder",]}')
    assert f"{config}: line 1" in world.atm("read", "builder@dev", status=2).stderr
    assert not world.team().exists()
    store.write("config.json", '{"members": ["builder"]}')
    assert world.texts("builder@dev") == ["kept"]


def test_mail_is_adopted_even_without_a_config(world):
    store = Store(world)
    store.lines("builder", entry("kept"))
    (store.folder / "config.json").unlink()
    read = world.atm("read", "builder@dev")
    assert "kept" in read.stdout and "config is missing" in read.stderr
    assert world.json("init", "dev", "builder")["members"] == ["team-lead", "builder"]


def test_claude_config_dir_is_searched_and_an_unknown_team_is_refused(world):
    elsewhere = world.folder / "other config"
    Store(world, config_dir=elsewhere).lines("builder", entry("found"))
    env = {"CLAUDE_CONFIG_DIR": str(elsewhere)}
    assert "Did you mean dev" in world.atm("teams", "import", "deb", env=env, status=3).stderr
    world.atm("teams", "import", "../dev", env=env, status=2)
    assert "found" in world.atm("read", "builder@dev", env=env).stdout


def import_findings(world, *words):
    found = world.json("doctor", "--team", "dev", *words, status=None)["findings"]
    return [each for each in found if "IMPORT" in each["code"]]


def test_import_brings_only_what_is_new_and_doctor_knows_when(world):
    store = Store(world, members=("team-lead", "builder", "leaver"))
    asked = entry("asked", 1, message_id=an_id(1), pendingAckAt=at(1))
    plain = entry("plain", 2, message_id=an_id(2))
    store.lines("builder", asked, plain)
    world.atm("read", "--limit", "1", who="builder@dev")
    world.atm("teams", "remove-member", "dev", "leaver")
    assert import_findings(world) == []

    store.lines("builder", asked | {"read": True, "acknowledgedAt": at(5)}, plain, entry("late", 6))
    store.add_member({"name": "joiner"})
    [finding] = import_findings(world)
    assert "1 message, 1 state change, 1 member" in finding["message"]
    assert "atm teams import dev" in finding["remediation"]

    done = world.json("teams", "import", "dev")
    assert (done["members_added"], done["messages_added"], done["messages_updated"]) == (["joiner"], 1, 1)
    assert [each[2::2] for each in outline(world)] == [("asked", "acknowledged"), ("plain", "read"), ("late", "unread")]
    before = world.snapshot()
    world.atm("teams", "import", "dev")
    assert world.snapshot() == before
    assert import_findings(world) == []


def test_mail_that_lost_its_id_in_a_rust_upgrade_is_not_doubled(world):
    store = Store(world)
    store.lines("builder", entry("old", 1, message_id=an_id(1)))
    world.atm("teams", "import", "dev")
    new = entry("new", 2, metadata={"atm": {"messageId": ulid(an_id(2))}})
    store.array("builder", entry("old", 1, read=True), new)
    world.atm("teams", "import", "dev")
    assert [each[::4] for each in outline(world)] == [(an_id(1), "read"), (an_id(2), "unread")]


def test_import_does_not_bring_back_what_gc_removed(world):
    Store(world).lines("builder", entry("settled", read=True), entry("open", 1))
    world.atm("clear", who="builder@dev")
    assert world.json("gc", "--team", "dev", "--older-than", "0")["removed_total"] == 1
    assert world.json("teams", "import", "dev")["messages_added"] == 0
    assert world.texts("builder@dev") == ["open"]


def test_racing_commands_adopt_once_and_lose_nothing(world):
    store = rust_home(world, "1.1")
    store.lines("reviewer", *(entry(f"old {number}", number) for number in range(300)))
    senders = [world.start("send", "reviewer", f"new {number}", who="builder@dev") for number in range(5)]
    others = [world.start("members", "--team", "audit"), world.start("teams", "import", "dev")]
    said = "".join(run.stdout + run.stderr for run in map(finish, senders + others))
    assert said.count("adopted team dev") + said.count("Adopted dev") == 1
    texts = [record["text"] for record in world.records("reviewer") if record["type"] == "message"]
    assert texts[:300] == [f"old {number}" for number in range(300)]
    assert sorted(texts[300:]) == [f"new {number}" for number in range(5)]
    assert world.json("show", an_id(5), who="auditor@audit")["message"]["text"] == "May we scan main?"


def killed_at(world, call, number, *words):
    """Whether the command was killed on entering its `number`th such system call."""
    tracer = [need(shutil.which("strace"), "strace"), "-o", "/dev/null", "-e", f"trace={call}"]
    tracer += ["-e", f"inject={call}:signal=KILL:when={number}"]
    status = world.atm(*words, prefix=tracer, status=None).returncode
    assert status in (0, -9)
    return status != 0


@pytest.mark.parametrize("call", ["fsync", "/^rename"])
def test_an_adoption_killed_at_any_step_is_finished_by_the_next_command(world, call):
    store = rust_home(world, "1.1")
    before, number = store.snapshot(), 1
    while killed_at(world, call, number, "members", "--team", "dev"):
        assert outline(world) == EXPECTED
        assert sum(record["type"] == "message" for record in world.records("builder")) == len(EXPECTED)
        shutil.rmtree(world.root)
        number += 1
    assert number > 2
    assert store.snapshot() == before


def test_a_killed_import_is_finished_by_the_next(world):
    world.atm("init", "dev", "builder")
    (world.project / ".atm.toml").unlink()
    rust_home(world, "1.0")
    number = 1
    while killed_at(world, "fsync", number, "teams", "import", "dev"):
        number += 1
    assert number > 2
    assert outline(world) == EXPECTED
    assert sum(record["type"] == "message" for record in world.records("builder")) == len(EXPECTED)
