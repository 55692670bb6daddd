"""Rosters as people edit and reuse them."""

import json
import subprocess


def test_init_says_when_the_team_was_made_in_another_repository(world):
    for folder in (world.project, other := world.folder / "other"):
        subprocess.run(["git", "init", "-q", folder], env=world.env, check=True)
    (inner := world.project / "src").mkdir()
    for folder in (world.project, world.project, inner):
        assert world.atm("init", "dev", "builder", cwd=folder).stderr == ""
    assert f"dev already exists, and was made in {world.project}" in world.atm("init", "dev", cwd=other).stderr
    assert world.atm("init", "dev", cwd=world.project.rename(world.folder / "moved")).stderr == ""


def test_a_member_whose_letter_case_is_edited_keeps_its_inbox(dev):
    dev.send("builder", "before")
    config = dev.team() / "config.json"
    config.write_text(config.read_text().replace('"builder"', '"Builder"'))
    dev.atm("init", "dev")
    dev.send("Builder,reviewer", "after")
    assert [each["text"] for each in dev.json("read", who="Builder")["messages"]] == ["after", "before"]
    assert len(dev.json("status")["members"]) == len(list(dev.team().glob("inboxes/*.jsonl"))) == 3
    dev.atm("teams", "remove-member", "dev", "Builder")
    assert len(json.loads(config.read_text())["members"]) == 2


def test_a_pane_may_be_any_tmux_target(dev):
    dev.atm("teams", "add-member", "dev", "new", "--pane-id", "x:1.2")
    assert dev.json("members")["members"][-1]["tmux_pane_id"] == "x:1.2"


def test_the_row_of_a_mistyped_sender_can_be_removed(dev):
    dev.send("builder", "hi", who="team-led")
    assert "team-led" in dev.atm("status").stdout
    dev.atm("teams", "remove-member", "dev", "team-led")
    assert "team-led" not in dev.atm("status").stdout
    dev.atm("teams", "remove-member", "dev", "nobody", status=3)
