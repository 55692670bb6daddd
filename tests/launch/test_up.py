"""`atm up`, with stand-in clients and real tmux and git."""

import json
import signal
import tomllib

from tests.agents.hooks import hook
from tests.launch.crew import states
from tests.world import ATM, finish, until

TEAM = ("team-lead=claude", "builder=codex", "tester=gemini")


def test_one_command_starts_a_team_and_the_next_resumes_it(world, crew):
    crew.with_real_top()
    first = world.atm("up", *TEAM, "--worktrees")
    assert "builder is ready" in first.stderr and "See the team: tmux attach -t atm-project" in first.stdout
    assert crew.windows() == [f"atm-project {name}" for name in ("top", "team-lead", "builder", "tester")]
    until(lambda: "Members: " in crew.tmux("capture-pane", "-p", "-t", "atm-project:top"))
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
    assert all((folder / ".codex/hooks.json").exists() for folder in (trees["builder"], world.project))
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
    assert "tester keeps its conversation" in world.atm("up", "--fresh").stderr
    assert [len({each["session"] for each in crew.starts(name)}) for name in ("builder", "tester")] == [2, 1]


def test_two_at_once_start_nobody_twice(world, crew):
    runs = [world.start("up", "team-lead=claude", name, "--worktrees", "--json") for name in ("a=codex", "b=codex")]
    results = [json.loads(finish(each).stdout) for each in runs]
    assert sorted(each["members"][0]["started"] for each in results) == [False, True]
    assert [len(crew.starts(name)) for name in ("team-lead", "a", "b")] == [1, 1, 1]
    assert sorted(world.json("config")["settings"]["members"]) == ["a", "b", "team-lead"]
    assert len(crew.windows()) == 4


def test_inside_a_tmux_that_has_another_environment_and_settings(world, crew):
    (world.home / ".tmux.conf").write_text("set -g base-index 1\nset -g default-command false\n")
    stale = {"KEY": "old", "GONE": "old", "ATM_IDENTITY": "someone"}
    # Left to name a silent window, tmux may look before the command has started, and never again.
    mine = ["tmux", "new-session", "-d", "-s", "atm-project-mine", "-n", "editor", "sleep", "600"]
    finish(world.spawn(mine, env=stale))
    out = world.folder / "out"
    script = 'unset GONE; KEY=new "$0" up builder=codex >"$1.part"; mv "$1.part" "$1"'
    crew.tmux("new-window", "-d", "sh", "-c", script, ATM, out)
    until(out.exists)
    assert "tmux switch-client -t atm-project\n" in out.read_text()
    [start] = crew.starts("builder")
    assert (start["env"]["KEY"], start["env"].get("GONE"), start["env"]["ATM_IDENTITY"]) == ("new", None, "builder")
    assert crew.windows()[:2] == ["atm-project top", "atm-project builder"]
    [top] = until(lambda: crew.processes("-m", "atm", "top"))
    assert "ATM_IDENTITY" not in top.environ()
    assert [each.name for each in (world.home / ".config/atm/starting").iterdir()] == ["lock"]
    world.atm("down")
    assert crew.windows() == ["atm-project-mine editor"]


def test_a_dialog_is_named_and_left_to_the_person(world, crew):
    crew.does("builder", "dialog")
    waiting = world.atm("up", "team-lead=claude", "builder=codex", status=4).stdout
    pane = crew.starts("builder")[0]["env"]["TMUX_PANE"]
    assert (
        f'builder waits for you: a dialog: "Do you trust this folder?"\n  Its window: tmux attach -t {pane}\n'
        in waiting
    )
    assert (crew.member("builder")["presence"], crew.member("builder")["pane"]) == ("blocked", pane)
    assert states(world.json("up", "--timeout", "0", status=4)) == {"team-lead": "ready", "builder": "blocked"}
    refusal = world.atm("send", "builder", "now", "--require-live", who="human", status=2).stderr
    world.send("builder", "later", who="human")
    [unheard] = [each for each in world.json("doctor", status=None)["findings"] if each["code"] == "ATM_MAIL_UNHEARD"]
    for advice in (refusal, str(unheard)):  # starting it again would give the name two sessions
        assert "trust this folder" in advice and f"tmux attach -t {pane}" in advice and "atm run" not in advice
    crew.tmux("send-keys", "-t", pane, "Enter")
    until(lambda: crew.member("builder")["presence"] == "busy")
    world.atm("up")
    assert len(crew.starts("builder")) == 1


def test_one_that_exits_at_once_is_reported_and_the_others_stay_up(world, crew):
    world.settings("[atm.members.builder]\nrestart = true")
    crew.does("builder", "exit")
    failed = world.atm("up", "team-lead=claude", "builder=codex", status=5).stdout
    assert "  | first line\n  | error: the key is wrong\n  | atm: Codex exited with status 1\n" in failed
    assert crew.member("team-lead")["presence"] == "idle" and len(crew.starts("builder")) == 1
    crew.does("builder", "")
    assert [each["started"] for each in world.json("up")["members"]] == [False, True]
    assert crew.windows() == ["atm-dev top", "atm-dev team-lead", "atm-dev builder"]


def test_one_whose_hooks_never_run_is_still_starting(world, crew):
    crew.does("builder", "silent")
    world.atm("up", "builder=codex", "--timeout", "0", status=4)
    until(lambda: crew.starts("builder"))
    [member] = world.json("up", "--timeout", "1", status=4)["members"]
    assert (member["state"], member["last_lines"], member["started"]) == ("starting", ["loading"], False)


def test_ctrl_c_says_what_was_written_and_that_the_members_go_on(world, crew):
    crew.does("builder", "silent")
    run = world.start("up", "builder=codex")
    until(lambda: crew.starts("builder"))
    run.send_signal(signal.SIGINT)
    said = finish(run, 130).stderr
    assert str(world.project / ".atm.toml") in said and "`atm down` stops them" in said


def test_one_whose_window_was_just_closed_is_started_again(world, crew):
    crew.does("builder", "slow-to-exit")
    world.atm("up", "builder=codex")
    crew.tmux("kill-server")
    assert [(each["state"], each["started"]) for each in world.json("up")["members"]] == [("ready", True)]


def test_a_question_rings_in_its_window_once_top_is_closed(world, crew):
    world.atm("up", "builder=codex")
    crew.tmux("new-window", "-t", "atm-project:", "sleep", "600")
    crew.tmux("kill-window", "-t", "atm-project:top")
    world.atm("ask", "human", "Ship it?", "--no-wait", who="builder")
    until(lambda: crew.tmux("display-message", "-p", "-t", "atm-project:builder", "#{window_bell_flag}") == "1\n")


def test_only_a_conversation_of_that_client_and_folder_is_resumed(world, crew):
    def restart(*words):
        world.atm("down")
        return world.atm("up", *words)

    world.atm("up", "builder=claude")
    crew.does("builder", "forget")
    assert "could not be resumed, so it began a new one" in restart().stderr
    assert ["--resume" in each["words"] for each in crew.starts("builder")] == [False, True, False]
    crew.does("builder", "")
    restart("builder=gemini")
    restart("--worktrees")
    last = world.team("project") / "presence/builder/last-session.json"
    last.write_text(json.dumps(json.loads(last.read_text()) | {"conversation": "--yolo"}))
    restart()
    assert [len(each["words"]) for each in crew.starts("builder")[3:]] == [1, 1, 1]


def test_gemini_resumes_by_the_id_in_its_transcript(dev, crew):
    (transcript := dev.folder / "session.jsonl").write_text('{"sessionId":"id-first","projectHash":"bd0"}\n')
    for moment in ("prompt", "end"):
        hook(dev, moment, "gemini", session="id-later", keys={"transcript_path": str(transcript)})
    dev.atm("up", "builder=gemini")
    assert crew.starts("builder")[0]["words"] == ["--resume", "id-first"]


def test_names_roles_and_paths_stay_text(world, crew):
    folder = crew.repository(world.folder / "my app.v2 #(touch ran) $(touch ran) #{pid} 'é\";")
    home = {"ATM_HOME": str(world.folder / "home #(touch ran) $(touch ran);")}
    role = "`touch ran`; #(touch ran) #{pane_id} \"' \\"
    result = world.json("up", "--worktrees", "--role", role, "a.b=claude", cwd=folder, env=home)
    assert (result["session"], states(result)) == ("atm-my-app-v2-touch-ran-touch-ran-pid", {"a.b": "ready"})
    assert crew.starts("a.b")[0]["cwd"] == str(folder / ".atm-worktrees/a.b")
    assert f"Your role: {role}\n" in crew.told("a.b")
    world.atm("up", "--", "-t=codex", cwd=folder, env=home)
    assert world.atm("down", cwd=folder, env=home).stdout.count("has stopped") == 2
    assert not list(world.folder.rglob("ran"))


def test_a_worktree_with_older_settings_is_told_the_new_role(world, crew):
    world.settings('# ours\n[atm.members.Builder]\nclient = "codex"  # cheap\nrole = "Old"', team="v1.2")
    crew.git("add", ".")
    crew.git("commit", "-m", "settings")
    assert world.json("up", "builder", "--role", "New", "--worktrees")["session"] == "atm-v1_2"
    assert "Your role: New\n" in crew.told("Builder")
    assert (
        '# ours\n[atm.members.Builder]\nclient = "codex"  # cheap\nrole = "New"'
        in (world.project / ".atm.toml").read_text()
    )


def test_another_project_of_the_same_name_gets_a_team_of_its_own(world, crew):
    (world.folder / "fork").mkdir()
    world.atm("init", "project")
    assert (
        world.json("up", "a=claude", "--dry-run", cwd=crew.repository(world.folder / "fork/project"))["team"]
        == "project-2"
    )
    (world.project / ".atm.toml").unlink()
    assert world.json("up", "a=claude", "--dry-run")["team"] == "project"


def test_python(world, crew):
    world.run_python("""
from atm import Client
started = Client().up(["team-lead=claude", "builder=codex"], worktrees=True)
assert started and [(each.name, each.state) for each in started] == [("team-lead", "ready"), ("builder", "ready")]
assert Client().members()[1].pane == started[1].pane and Client().status()[1].cwd == started[1].cwd
assert [(each.name, each.state) for each in Client().down("builder")] == [("builder", "stopped")]
""")
