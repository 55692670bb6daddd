import json
import os
import time

import pytest

from tests.world import finish

LEAD = "team-lead"


@pytest.fixture
def two(dev):
    dev.atm("init", "quality", "tester")
    dev.settings('[atm.aliases]\nboss = "team-lead"\nqa = "tester@quality"')
    return dev


def test_identity_is_never_guessed(dev):
    nested = dev.project / "a" / "b"
    nested.mkdir(parents=True)
    for words in (["read"], ["send", "builder", "hi"], ["ack", "abcd"]):
        assert "ATM_IDENTITY" in dev.atm(*words, cwd=nested, status=2).stderr
    assert "Did you mean builder?" in dev.atm("read", "--as", "bulder@dev", status=3).stderr
    assert "builder@dev" in dev.atm("read", who="builder", cwd=nested).stdout


def test_the_precedence_of_name_and_team(two):
    def me(*words, **options):
        found = two.json("whoami", *words, **options)
        return f"{found['agent']}@{found['team']}"

    assert me(who=LEAD) == "team-lead@dev"
    assert me(who=LEAD, env={"ATM_TEAM": "Quality"}) == "team-lead@quality"
    assert me(who="team-lead@dev", env={"ATM_TEAM": "quality"}) == "team-lead@dev"
    assert me("--as", "qa", who=LEAD) == "tester@quality"
    hook_file = two.folder / "tmp" / f"atm-hook-{os.getpid()}.json"
    hook_file.write_text(json.dumps({"agent_name": "builder", "created_at": time.time() + 600}))
    assert (me(who=LEAD), me("--as", "reviewer")) == ("builder@dev", "reviewer@dev")
    hook_file.write_text(json.dumps({"agent_name": "builder", "created_at": time.time() - 6}))
    (two.project / ".atm.toml").unlink()
    assert me(who="tester") == "tester@quality"
    assert "dev, quality" in two.atm("whoami", who=LEAD, status=2).stderr
    run = two.atm("send", "tester@quality", "hi", who=LEAD)
    assert "is in dev, quality" in run.stderr and two.records("tester", "quality")[0]["source_team"] == "quality"


def test_team_option_moves_the_target_and_not_the_sender(two):
    two.send("tester", "hi", "--team", "quality", who="builder")
    assert two.records("tester", "quality")[0]["source_team"] == "dev"


def test_aliases_store_real_names(two):
    two.send("BOSS", "up", who="builder")
    two.send("builder", "down", "--from", "boss")
    assert [each["text"] for each in two.json("read", "--as", "boss")["messages"]] == ["up"]
    assert two.texts("boss") == two.texts(LEAD) == ["up"]
    assert two.records("builder")[0]["from"] == two.mail("builder", "--from", "boss")[0]["from"] == LEAD
    assert not two.inbox("boss").exists()


def test_across_teams_the_alias_is_shown_and_the_ack_finds_its_way_back(two):
    message_id = two.send("builder@dev", "Green?", "--requires-ack", who="tester@quality")
    record = two.records("builder")[0]
    assert (record["from"], record["source_team"], record["from_alias"]) == ("tester", "quality", "qa")
    assert "from qa (tester@quality)" in two.atm("read", "--no-mark", who="builder").stdout
    [shown] = two.json("read", "--ack", who="builder")["messages"]
    assert (shown["from"], shown["metadata"]["atm"]["fromIdentity"]) == ("qa", "tester@quality")
    assert [each["in_reply_to"] for each in two.mail("qa")] == [message_id]


def test_a_dangling_or_hiding_alias_names_its_file(dev):
    dev.settings('[atm.aliases]\nold = "ghost"\nbuilder = "reviewer"\nreviewer = "Reviewer"')
    before = dev.snapshot()
    for words, status in (
        (["send", "old", "x"], 3),
        (["send", "reviewer", "x", "--from", "old"], 3),
        (["read", "old"], 3),
        (["send", "builder", "x"], 2),
        (["read", "--as", "builder"], 2),
    ):
        assert str(dev.project / ".atm.toml") in dev.atm(*words, who=LEAD, status=status).stderr
    assert dev.snapshot() == before
    dev.send("reviewer", "an alias of itself hides nobody")


@pytest.mark.parametrize("name", ["../x", "a/b", "", ".hidden", "x" * 65, "é"])
def test_no_unsafe_name_reaches_a_path(dev, name):
    before = sorted(dev.folder.rglob("*"))
    for words in (
        ["init", name],
        ["init", "other", name],
        ["teams", "add-member", "dev", name],
        ["teams", "add-member", name, "x"],
        ["teams", "remove-member", "dev", name],
        ["read", name],
        ["alias", "set", "short", name],
    ):
        dev.atm(*words, who=LEAD, status=2)
    assert [path for path in sorted(dev.folder.rglob("*")) if not path.name.endswith(".lock")] == [
        path for path in before if not path.name.endswith(".lock")
    ]


def test_a_dotted_name_is_its_own_member(dev):
    dev.atm("teams", "add-member", "dev", "builder.two")
    dev.send("builder.two", "yours")
    assert dev.texts("builder") == []


def test_init_is_safe_to_repeat(world):
    assert "export ATM_IDENTITY" in world.atm("init", "dev", "builder").stdout
    world.send("builder", "kept")
    assert world.json("init", "DEV", "Builder", "qa")["members"] == [LEAD, "builder", "qa"]
    assert world.texts("builder") == ["kept"]
    assert "names the team dev" in world.atm("init", "other").stderr
    assert world.json("teams")["teams"] == [{"name": "dev", "member_count": 3}, {"name": "other", "member_count": 1}]


def test_a_roster_rewrite_drops_nothing(dev):
    members = ["builder", {"name": "José", "x": 1}, {"name": LEAD, "model": None, "color": "red"}, 7]
    (dev.team() / "config.json").write_text(json.dumps({"leadSessionId": "s", "members": members}))
    dev.atm("teams", "add-member", "dev", "new", "--pane-id", "3", "--model", "m")
    config = json.loads((dev.team() / "config.json").read_text())
    assert config["leadSessionId"] == "s" and config["members"][:4] == members
    listed = dev.json("members")
    assert [each["name"] for each in listed["members"]] == [LEAD, "builder", "new"]
    assert listed["members"][0]["extra"] == {"color": "red"} and listed["members"][2]["tmux_pane_id"] == "%3"
    assert "José" in listed["warnings"][0]
    dev.atm("teams", "add-member", "dev", "NEW", status=2)


def test_removing_a_member_keeps_its_mail_and_lists_its_tasks(dev):
    dev.send("builder", "Fix it", "--task-id", "T-1")
    assert "atm tasks reassign T-1" in dev.atm("teams", "remove-member", "dev", "Builder").stdout
    dev.atm("send", "builder", "more", who=LEAD, status=3)
    dev.atm("teams", "remove-member", "dev", "builder", status=3)
    assert not dev.json("teams", "add-member", "dev", "BUILDER")["created_inbox"]
    assert dev.texts("builder") == ["Fix it"]


def test_forty_members_join_at_once(dev):
    joiners = [dev.start("teams", "add-member", "dev", f"w{number}") for number in range(40)]
    while any(each.poll() is None for each in joiners):
        json.loads((dev.team() / "config.json").read_bytes())
        time.sleep(0.005)
    for each in joiners:
        finish(each)
    assert len(dev.json("members")["members"]) == 43


def test_looking_at_a_namesake_in_another_team_marks_nothing(two):
    two.send("team-lead@quality", "private")
    assert not two.json("read", LEAD, "--team", "quality", who=LEAD)["mutation_applied"]
    assert two.json("read", LEAD, "--team", "quality", who="team-lead@quality")["mutation_applied"]


def test_nobody_sends_as_the_source_of_alerts(dev):
    dev.atm("send", "builder", "hi", who="ATM", status=2)
