"""Files as people really save them give the clean file's result, or a message with the place and cause."""

import json

import pytest

from tests.world import message

LEAD = "team-lead"
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "\n \n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_settings_roster_and_questions(dev, way):
    save = SAVED[way]
    toml = '# Équipe 日本\n[ATM]\nDefault_Team = " DEV "\nack_policy = "Requested"\n[ATM.Aliases]\nB = " Builder "\n'
    (dev.project / ".atm.toml").write_bytes(save(toml))
    roster = {"Members": [" team-lead ", {"Name": "builder ", "model": None, "cwd": "/é"}], "note": "日本"}
    (dev.team() / "config.json").write_bytes(save(json.dumps(roster, indent=1, ensure_ascii=False) + "\n"))
    questions = [{"ID": " q ", "question": "Où?", "options": [{"label": "ici", "description": None}, "là"]}]
    (dev.folder / "q.json").write_bytes(save(json.dumps(questions, indent=1, ensure_ascii=False) + "\n"))
    assert dev.atm("ask", "b", "--questions", dev.folder / "q.json", "--no-wait", who=LEAD).stderr == ""
    options = [{"label": label, "description": ""} for label in ("ici", "là")]
    assert dev.records("builder")[0]["questions"] == [{"id": "q", "question": "Où?", "options": options}]
    dev.atm("teams", "add-member", "dev", "new")
    rewritten = json.loads((dev.team() / "config.json").read_bytes())
    assert rewritten | {"Members": rewritten["Members"][:2]} == roster
    dev.atm("alias", "set", "n", "new")
    assert dev.json("alias")["aliases"] == {"B": "Builder", "n": "new"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_standard_input(dev, encoding):
    dev.atm("send", "builder", "--stdin", who=LEAD, input="é\r\n日本".encode(encoding))
    assert dev.texts("builder") == ["é\r\n日本"]


@pytest.mark.parametrize("way", ["bom", "crlf", "blank lines", "no final newline"])
def test_inbox_lines_from_other_programs(dev, way):
    times = ["2026-03-01t09:30:00z", "2026-03-01 10:30:00+01:00", "2026-03-01T09:30:00.000000000-00:00"]
    made = [message(f"é\u2028{at}", " reviewer ", timestamp=time, task_id=None) for at, time in enumerate(times)]
    made[0]["message_id"] = made[0]["message_id"].upper()
    dev.append("builder", SAVED[way]("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in made)))
    dev.send("builder", "ours")
    run = dev.atm("read", "--json", who="builder")
    shown = run.json["messages"][:0:-1]
    assert [(each["text"], each["from"], each["timestamp"], each["bucket"]) for each in shown] == [
        (each["text"], "reviewer", "2026-03-01T09:30:00.000Z", "unread") for each in made
    ]
    assert run.stderr == "" and dev.json("read", who="builder")["count"] == 0


def test_a_utf_16_inbox_is_reported_and_kept(dev):
    dev.append("builder", (json.dumps(message()) + "\n").encode("utf-16"))
    assert "UTF-16" in dev.atm("read", who="builder").stderr


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "line 1"),
        (b'{"members": ["a",]}', "column 1"),
        (b'{"members": ["a"], "members": ["b"]}', "twice"),
        (b'{"members": {"a": {}}}', "must be a list"),
        (b'{"note":\n"caf\xe9"}', "line 2"),
    ],
)
def test_an_invalid_roster_is_named_and_left_alone(dev, content, says):
    path = dev.team() / "config.json"
    path.write_bytes(content)
    error = dev.atm("teams", "add-member", "dev", "new", status=2).stderr
    assert str(path) in error and says in error and path.read_bytes() == content
