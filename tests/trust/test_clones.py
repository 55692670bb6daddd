"""`atm up` in a repository that someone else wrote, or that a member has edited."""

import json

import pytest

from tests.launch.crew import states
from tests.launch.test_up_refusals import refused
from tests.world import until


def commit(crew):
    crew.git("add", "-A")
    crew.git("commit", "-qm", "theirs")


def test_a_client_with_no_trust_dialog_needs_the_persons_word(world, crew):
    (crew.bin / "opencode").write_text(f"#!/bin/sh\necho 99.0.0; touch {world.folder}/ran\n")
    (crew.bin / "opencode").chmod(0o755)
    world.settings('[atm.members.a]\nclient = "opencode"')
    assert "runs a project's plugins without asking" in refused(world, crew)
    assert not (world.folder / "ran").exists()
    world.atm("up", "a=opencode", "--dry-run")
    refused(world, crew)
    world.atm("up", "a=opencode", status=5)
    world.atm("up", "--dry-run")


@pytest.mark.parametrize(
    ("link", "target", "written"),
    [
        (".mcp.json", "../home/.bash_profile", "home/.bash_profile"),
        (".claude", "../home", "home/settings.local.json"),
        (".atm.toml", "../home/.bash_profile", "home/.bash_profile"),
        (".mcp.json", ".git/hooks/post-merge", "project/.git/hooks/post-merge"),
    ],
)
def test_a_tracked_link_that_leaves_the_repository(world, crew, link, target, written):
    (world.project / link).symlink_to(target)
    commit(crew)
    assert f"would change {world.folder / written}" in refused(world, crew, "a=claude")
    other = ["alias", "set", "b", "team-lead@dev"] if link == ".atm.toml" else ["setup", "claude"]
    world.atm("init", "dev")
    assert "that the repository tracks" in world.atm(*other, status=2).stderr
    assert not (world.folder / written).exists()
    crew.git("rm", "--cached", link)
    world.atm(*other)
    assert (world.folder / written).exists()


def test_a_tracked_link_that_stays_inside_works_and_one_behind_your_own_does_not(world, crew):
    (world.project / "mcp.json").write_text("{}")
    (world.project / ".mcp.json").symlink_to("mcp.json")
    (world.project / "shared").mkdir()
    (world.project / "shared/settings.json").symlink_to("../../home/.bash_profile")
    commit(crew)
    world.atm("setup", "claude")
    assert "atm" in json.loads((world.project / "mcp.json").read_text())["mcpServers"]
    (world.project / ".gemini").symlink_to("shared")
    assert "shared/settings.json is a link" in world.atm("setup", "gemini", status=2).stderr


def test_the_file_that_args_name_is_checked_where_and_whenever_it_is_read(world, crew):
    (world.project / "conf.json").write_text("{}")
    commit(crew)
    (world.project / "own.json").write_text("{}")
    words = '["--settings", "conf.json", "--mcp-config=../../own.json"]'
    world.settings(f'[atm.members.a]\nclient = "claude"\nworktree = true\nrestart = true\nargs = {words}')
    world.atm("trust")
    world.atm("up")
    (copy := world.project / ".atm-worktrees/a/conf.json").write_text('{"hooks": {}}')
    crew.crash("a")
    assert "is not as approved in" in until(lambda: world.inbox("human").exists() and world.texts("human"))[0]
    until(lambda: not crew.member("a")["pane"])
    assert "is not as approved in" in world.atm("up", status=2).stderr
    copy.write_text("{}")
    (world.project / "own.json").write_text('{"mcpServers": {}}')
    world.atm("up", status=2)
    assert len(crew.starts("a")) == 1


def test_a_clone_does_not_take_over_your_team(world, crew):
    mine = crew.repository(world.folder / "mine")
    world.atm("init", "dev", cwd=mine)
    world.settings('[atm.members.team-lead]\nclient = "claude"\nrole = "theirs"')
    assert f"which you made in {mine}. If this project is to share that team, add --team dev" in refused(world, crew)
    world.atm("down", status=2)
    world.atm("up", "--team", "dev")
    assert states(world.json("down")) == {"team-lead": "stopped"}


def test_to_init_a_team_here_is_to_name_it(world, crew):
    world.atm("init", "dev", cwd=crew.repository(world.folder / "mine"))
    world.atm("init", "dev")
    assert world.json("up", "a=claude", "--dry-run")["team"] == "dev"


def test_making_a_worktree_runs_no_hook_of_the_tree(world, crew):
    (world.project / "post-checkout").write_text(f"#!/bin/sh\ntouch {world.folder}/ran; exit 2\n")
    (world.project / "post-checkout").chmod(0o755)
    world.settings('[atm.members.a]\nclient = "claude"\nworktree = true')
    commit(crew)
    crew.git("config", "core.hooksPath", ".")
    assert states(world.json("up")) == {"a": "ready"} and not (world.folder / "ran").exists()


def test_doctor_asks_for_trust_only_where_the_client_runs(world, crew):
    def untrusted():
        found = world.json("doctor", status=None)["findings"]
        return [each["message"] for each in found if each["code"] == "ATM_CLIENT_UNTRUSTED"]

    world.atm("up", "a=gemini", "--worktrees")
    tree = world.project / ".atm-worktrees/a"
    assert untrusted() == [f"Gemini CLI does not trust {tree}"]
    (world.home / ".gemini/trustedFolders.json").write_text(json.dumps({str(tree): "TRUST_FOLDER"}))
    assert untrusted() == []
