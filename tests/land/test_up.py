"""Landing under `atm up`, `atm down` and `atm work`."""

import shutil

import psutil
import pytest

from tests.land.project import LEAD, Project
from tests.launch.crew import Crew
from tests.world import finish, until


@pytest.fixture
def crew(dev):
    with Crew(dev) as made:
        made.project = Project(dev, members=())
        yield made


def landers(crew):
    return [each for each in crew.processes() if each.cmdline()[3:5] == ["atm", "land"]]


def test_up_lands_restarts_landing_and_down_leaves_nothing_to_tidy(dev, crew):
    project = crew.project
    project.commit({".mcp.json": "{}\n"})
    for words, cause in [(["--into=a..b"], "branch name"), (["--check=true"], "--into"), (["--reviewer=x"], "member")]:
        assert cause in dev.atm("up", "builder=claude", "--team=dev", *words, status=2 + (cause == "member")).stderr
    assert not (dev.project / ".atm.toml").exists()
    words = (
        "team-lead=claude",
        "builder=claude",
        "--team=dev",
        "--into=feature",
        "--check=! ls bad",
        "--setup=touch x.log",
    )
    assert "--check runs the agents' code as you" in dev.atm("up", *words).stderr
    assert "run no git that writes" in crew.told("builder") and "merges it into feature" in crew.told(LEAD)
    assert max(len(crew.told(name).encode()) for name in (LEAD, "builder")) < 1400
    assert "atm-dev land" in crew.windows() and (project.tree("builder") / "x.log").exists()
    [first] = landers(crew)
    assert "runs the agents' code" not in dev.atm("up").stderr and landers(crew) == [first]

    first.kill()
    project.give("a", "builder", {"a": ""})
    project.wait("a")
    assert project.files() == {".mcp.json", "a"} and project.file(".mcp.json") == "{}"
    assert "atm" in (project.tree("builder") / ".mcp.json").read_text() and not project.alerts("landing_stopped")

    project.lead.add_task("b", for_="builder"), project.take("builder", "b")
    dev.atm("down", "builder"), shutil.rmtree(project.tree("builder"))
    assert "the check fails on feature" in dev.atm("up", "--check=make test").stderr
    assert "the check fails" not in dev.atm("up", "--check=true").stderr
    project.write({"b": ""}, project.tree("builder")), project.member("builder").done("b")
    assert project.wait("b").tries == 1 and "b" in project.files()
    assert ["--check=true" in each.cmdline() for each in landers(crew)] == [True]
    assert [each["unmerged"] for each in dev.json("down", "--clean")["members"]] == [None] * 3
    assert not landers(crew) and project.git("branch", "--format=%(refname:short)") == "feature\nmain"
    assert not project.tree("").exists()
    dev.atm("up", "builder", "--into=")
    assert "landing" not in dev.json("status") and "into" not in (dev.project / ".atm.toml").read_text()
    assert "run no git" not in crew.told("builder")


def test_a_worker_waits_for_landing_and_gets_the_task_that_it_had(dev):
    project = Project(dev, members=())
    project.commit({"work.sh": '#!/bin/sh\ncat >"$ATM_TASK_ID.txt"; echo "exit 1" >work.sh\n'})
    (dev.project / "work.sh").chmod(0o755)
    project.lead.send("builder", "Mailed before", task_id="a")
    project.lead.add_task("b", after="a", for_="builder")
    worker = dev.start("work", "builder@dev", "--land", "--drain", "--", "./work.sh")
    assert worker.stderr.readline().startswith("Working") and "waits for `atm land`" in worker.stderr.readline()
    assert "a: landed as " in dev.atm("land", "--into=feature", "--drain", "--team=dev").stdout
    finish(worker)
    assert project.landed() == ["a", "b"] and project.file("a.txt").startswith("Mailed before")


def test_drain_fails_when_work_cannot_land(project, dev):
    project.land(check="false").give("a", "builder", {"a": ""})
    project.lead.add_task("b", after="a")
    until(lambda: project.alerts("landing_stopped"))
    project.stop()
    worker = dev.start("work", "reviewer@dev", "--land", "--drain", "--", "true")
    assert worker.stderr.readline().startswith("Working") and "waits" in worker.stderr.readline()
    assert (
        "could not land: a"
        in dev.atm("land", "--into=feature", "--check=false", "--drain", "--team=dev", status=5).stderr
    )
    finish(worker)


def test_the_work_of_a_worker_that_was_killed_goes_to_a_free_one(project, dev, monkeypatch):
    monkeypatch.setattr("atm.agents.hooks.team_alerts.GRACE_MILLIS", 0)
    monkeypatch.setattr("atm.land.loop._ROUND_SECONDS", 0)
    project.land().lead.add_task("a")
    first = dev.start("work", "builder@dev", "--land", "--", "sh", "-c", "touch half; exec sleep 600")
    until((project.tree("builder") / "half").exists)
    second = dev.start("work", "reviewer@dev", "--land", "--drain", "--", "touch", "rest")
    until(lambda: project.lead.status()[2].presence == "listening")
    psutil.Process(first.pid).kill()
    finish(second)
    assert project.files() == {"half", "rest"}
    assert "went to another member" in dev.texts("builder")[-1]
    assert "Stop work on it" in dev.atm("tasks", "done", "a", who="builder", status=2).stderr
    assert [(each.kind, each.why) for each in project.lead.report().delays] == [("move", "builder had stopped")]
