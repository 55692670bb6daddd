"""Stopping members, and restarting one that crashed."""

import os
import shutil
import time
from collections import Counter

import psutil

from tests.agents.hooks import hook
from tests.agents.test_waking import StandIn
from tests.launch.crew import is_gone, states
from tests.world import until


def alerts(world, name):
    return [each["atmAlertKind"] for each in world.records(name, "dev") if "atmAlertKind" in each]


def test_down_ends_children_and_loses_nothing(world, crew):
    world.settings("[atm.members.builder]\nrestart = true")
    crew.does("builder", "children")
    crew.does("tester", "stubborn children")
    world.atm("up", "team-lead=claude", "builder=claude", "tester=gemini", "--worktrees")
    world.send("builder", "Write the parser", "--task-id", "T-1")
    world.atm("ack", "T-1", who="builder")
    tree = world.project / ".atm-worktrees/builder"
    crew.git("commit", "--allow-empty", "-m", "half", cwd=tree)
    (tree / "draft.py").write_text("half")

    said = world.atm("down", "BUILDER", "tester").stdout
    assert said == (
        "builder has stopped\n  Still owes: T-1\n  Not merged: 1 commit on atm/builder\n"
        "  Not committed: 1 file in .atm-worktrees/builder\ntester did not exit when asked, and was ended\n"
    )
    for name in ("builder", "tester"):
        [start] = crew.starts(name)
        assert [is_gone(pid) for pid in (start["pid"], *start["children"])] == [True] * 3
        assert crew.member(name)["presence"] == "offline"
    assert crew.windows() == ["atm-dev top", "atm-dev team-lead"]
    assert [each["state"] for each in world.json("tasks")["tasks"]] == ["accepted"]
    assert (tree / "draft.py").read_text() == "half"

    world.atm("down")
    long_ago = time.time() - 40  # past the grace for a member that is gone
    for expected in ([], ["worker_gone"]):
        for path in (*(world.team() / "presence").rglob("*"), *(world.root / "sessions").iterdir()):
            os.utime(path, (long_ago, long_ago))
        world.atm("status")
        assert alerts(world, "team-lead") == expected
        (world.team() / "presence/builder/stopped").unlink(missing_ok=True)  # now it is as if nobody had asked

    shutil.rmtree(tree)
    world.atm("up", "builder")
    assert "half" in crew.git("log", "--oneline", cwd=tree) and "Write the parser" in crew.told("builder")


def test_only_what_up_started_is_stopped(dev, crew):
    own = StandIn(dev, "gemini").start()
    own.hook("start")
    result = dev.json("up", "builder=gemini", "reviewer=codex")
    assert [each["started"] for each in result["members"]] == [False, True] and not crew.starts("builder")
    assert "Did you mean reviewer?" in dev.atm("down", "reviewr", status=3).stderr
    assert states(dev.json("down")) == {"team-lead": "offline", "builder": "left", "reviewer": "stopped"}
    assert own.process.poll() is None


def test_a_hook_that_outlives_its_client_does_not_keep_the_member_running(world, crew):
    world.atm("up", "builder=gemini")
    crew.told("builder")
    # As an end hook leaves it when it is stopped half way: not ended, and with no client to watch.
    hook(world, "prompt", "gemini", session="id-late")
    assert states(world.json("down"))["builder"] == "stopped"
    assert crew.member("builder")["presence"] == "offline"


def test_a_window_may_exit_while_down_looks_at_it(world, crew, monkeypatch):
    world.atm("up", "builder=codex")
    reads, real = Counter(), psutil.Process.cmdline

    def cmdline(process):  # that of an exiting process is empty before it is a zombie
        reads[process.pid] += 1
        return [] if reads[process.pid] == 2 else real(process)

    monkeypatch.setattr(psutil.Process, "cmdline", cmdline)
    assert states(world.client().down("builder").to_json()) == {"builder": "stopped"}


def test_what_outlived_its_tmux_server_is_found(world, crew):
    world.settings("[atm.members.builder]\nrestart = true")
    crew.does("builder", "children")
    world.atm("up", "builder=codex")
    [start] = crew.starts("builder")
    crew.tmux("kill-server")
    until(lambda: is_gone(start["pid"]))
    assert not is_gone(start["children"][1])
    world.atm("down")
    assert is_gone(start["children"][1]) and len(crew.starts("builder")) == 1
    os.kill(start["children"][0], 9)  # with no parent and no environment, nothing ties this one to the member


def test_a_crash_is_restarted_with_back_off_until_it_gives_up(world, crew):
    world.settings("[atm.members.builder]\nrestart = true")
    world.atm("up", "builder=gemini", "other=claude")
    world.send("builder", "Write the parser", "--task-id", "T-1")
    world.atm("ack", "T-1", who="builder")
    crew.crash("other")
    for count, seconds in enumerate((1, 3, 9), 1):
        crashed = time.monotonic()
        crew.crash("builder")
        assert "Write the parser" in crew.told("builder")
        first, *_, last = crew.starts("builder")
        assert last["at"] - crashed >= seconds and last["session"] == first["session"]
        until(lambda: alerts(world, "builder").count("resumed") == count)  # noqa: B023
    crew.crash("builder")
    until(lambda: world.inbox("human").exists() and "restart_failed" in alerts(world, "human"))
    assert "restart_failed" in alerts(world, "team-lead")
    assert (world.team() / "events.jsonl").read_text().count('"restart"') == 3
    assert "killed by signal 9 after 3 restarts" in world.texts("human")[-1]
    assert (len(crew.starts("builder")), len(crew.starts("other"))) == (4, 1)


def test_a_member_that_the_person_quits_is_not_restarted(world, crew):
    world.settings("[atm.members.builder]\nrestart = true")
    [member] = world.json("up", "builder=claude")["members"]
    crew.told("builder")
    crew.tmux("send-keys", "-t", member["pane"], "Enter")
    until(lambda: crew.windows() == ["atm-dev top"])
    assert len(crew.starts("builder")) == 1
