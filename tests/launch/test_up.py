"""`atm up`, with stand-in clients and real tmux and git."""

import tomllib

from tests.launch.crew import states
from tests.world import until

TEAM = ("team-lead=claude", "builder=codex", "tester=gemini")


def test_one_command_starts_a_team_and_the_next_resumes_it(world, crew):
    first = world.atm("up", *TEAM, "--worktrees")
    print(first.stdout, first.stderr)
    assert "builder is ready" in first.stderr and "See the team: tmux attach -t atm-project" in first.stdout
    assert crew.windows() == [f"atm-project {name}" for name in ("top", "team-lead", "builder", "tester")]
    assert tomllib.loads((world.project / ".atm.toml").read_text())["atm"] == {
        "default_team": "project",
        "members": {
            "team-lead": {"client": "claude"},
            "builder": {"client": "codex", "worktree": True},
            "tester": {"client": "gemini", "worktree": True},
        },
    }
    trees = {name: world.project / ".atm-worktrees" / name for name in ("builder", "tester")}
    assert crew.git("status", "--porcelain") == "?? .atm.toml\n" and "Wrote .atm.toml" in first.stdout
    for name, tree in trees.items():
        assert crew.git("status", "--porcelain", "--branch", cwd=tree) == f"## atm/{name}\n"
    assert (trees["builder"] / ".codex/hooks.json").exists() and not (world.project / ".codex").exists()
    for listing in ("status", "members"):
        for member in world.json(listing)["members"]:
            [start] = crew.starts(member["name"])
            assert start["cwd"] == str(trees.get(member["name"], world.project))
            real = (start["client"], start["cwd"], start["env"]["TMUX_PANE"])
            assert (member["client"], member["cwd"], member["pane"]) == real
    until(lambda: "tester" in crew.tmux("capture-pane", "-p", "-t", "atm-project:0"))

    again = world.json("up", cwd=trees["builder"])
    assert [(each["state"], each["started"]) for each in again["members"]] == [("ready", False)] * 3
    assert (again["session"], again["files"], len(crew.windows())) == ("atm-project", [], 4)

    assert set(states(world.json("down")).values()) == {"stopped"}
    until(lambda: not crew.processes())
    assert (crew.member("builder")["client"], crew.member("builder")["pane"]) == ("codex", None)
    world.atm("up")
    for name in ("team-lead", "builder", "tester"):
        before, after = crew.starts(name)
        assert before["session"] in after["words"] and before["cwd"] == after["cwd"]
    world.atm("down", "builder")
    world.atm("up", "--fresh")
    assert [len({each["session"] for each in crew.starts(name)}) for name in ("builder", "tester")] == [2, 1]
