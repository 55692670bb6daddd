"""Landing under `atm up`, `atm down` and `atm work`."""

import shutil

import psutil
import pytest

import atm
from tests.land.project import LEAD, Project
from tests.launch.crew import Crew
from tests.world import ATM, finish, until


@pytest.fixture
def crew(dev):
    with Crew(dev) as made:
        made.project = Project(dev, members=())
        yield made


def landers(crew):
    found = crew.processes("-m", "atm", "land")  # with a child that has not yet become git
    return [each for each in found if each.info["ppid"] not in [other.pid for other in found]]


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


def test_a_worker_may_start_just_as_landing_makes_its_worktree(project, dev, monkeypatch):
    # If atm lets it, this git adds the worktree after the worker's list is made and before the worker has read it.
    slow_git, adding, listed = dev.folder / "bin/git", dev.folder / "adding", dev.folder / "listed"
    slow_git.parent.mkdir()
    slow_git.write_text(f"""#!/bin/sh
await() {{ for _ in $(seq 60); do [ -e "$1" ] || sleep 0.05; done; }}
case "$*" in *"worktree add"*/reviewer*) touch {adding}; await {listed}; esac
{shutil.which("git")} "$@" || exit
case "$*" in *"worktree list"*) [ -e {adding} ] && touch {listed} && await {project.tree("reviewer")}/.git; esac
exit 0
""")
    slow_git.chmod(0o755)
    monkeypatch.setenv("PATH", path := f"{slow_git.parent}:{dev.env['PATH']}")
    project.lead = project.member(LEAD)
    project.land().lead.add_task("a", for_="reviewer")
    until(adding.exists)
    worker = dev.start("work", "reviewer@dev", "--land", "--", "touch", "a", env={"PATH": path})
    said = worker.stderr.readline()
    assert said.startswith("Working"), said
    assert project.wait("a") and project.files() == {"a"}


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
    [delay] = project.lead.report().delays
    assert delay.kind == "move" and delay.why.startswith("builder had stopped")


def test_no_member_but_the_lead_works_in_the_checkout_of_a_team_that_lands(dev, crew):
    dev.atm("up", "builder=claude", "reviewer=claude", "--team=dev")
    assert "atm down builder" in dev.atm("up", "--into=feature", status=2).stderr
    assert "feature" not in crew.git("branch")
    dev.atm("down"), dev.atm("up", "builder", "--into=feature")
    assert dev.json("up")["members"][1]["cwd"] == str(crew.project.tree("reviewer"))


def test_a_change_of_the_check_raises_no_alert(dev, crew):
    project = crew.project
    dev.atm("up", "builder=claude", "--team=dev", "--into=feature", "--check=false")
    project.give("a", "builder", {"a": ""}), until(lambda: project.alerts("landing_stopped"))
    looked = dev.folder / "looked"
    dev.atm("up", f"--check=[ -e {looked} ] || {ATM} tasks --team dev >{looked}")  # as any waker would, meanwhile
    project.wait("a")
    assert len(project.alerts("landing_stopped")) == 1


def test_a_second_team_keeps_out_of_a_worktree_that_is_in_use(dev, crew):
    crew.project.commit({f"{name}/.atm.toml": f'[atm]\ndefault_team = "{name}"\n' for name in ("api", "web")})
    api, web = ({"cwd": dev.project / name} for name in ("api", "web"))
    dev.atm("up", "builder=claude", "--worktrees", **api), dev.atm("init", "web", "builder", **web)
    assert "builder@api" in dev.atm("up", "builder=claude", "--worktrees", status=2, **web).stderr
    dev.atm("down", "--clean", **web)
    assert crew.project.tree("builder").exists()


def test_down_finds_the_worktrees_of_a_team_that_was_started_in_a_linked_one(dev, crew):
    crew.git("worktree", "add", "-q", linked := dev.folder / "linked")
    dev.atm("up", "builder=claude", "--worktrees", "--team=other", cwd=linked)
    (linked / ".atm-worktrees/builder/new").touch()
    assert "Not committed: 1 file" in dev.atm("down", "--team=other").stdout


def test_turning_landing_off_leaves_nothing_that_looks_like_work(dev, crew):
    project = crew.project
    dev.atm("up", "builder=claude", "--team=dev", "--into=feature", "--check=true")
    project.give("a", "builder", {"a": ""}), project.wait("a")
    dev.atm("up", "--into="), project.git("merge", "-q", "feature"), dev.atm("down", "--clean")
    assert not project.tree("").exists()


def test_turning_landing_off_leaves_a_running_members_own_edits(dev, crew):
    dev.atm("up", "builder=claude", "--team=dev", "--into=feature")
    (mine := crew.project.tree("builder") / "mine").touch()
    dev.atm("up", "--into=")
    assert mine.exists()


def test_up_warns_of_an_old_branch_and_of_reviews_that_nobody_could_give(dev, crew):
    crew.git("branch", "feature"), crew.project.commit({"new": ""})
    said = dev.atm("up", "builder=claude", "--team=small", "--into=feature", "--review").stderr
    assert "feature is merged, and 1 commit behind" in said and "two members besides" in said


def test_a_team_that_has_moved_lands_and_is_still_its_projects(dev, project):
    project.land(check="true").give("a", "builder", {"a": ""}), project.wait("a"), project.stop()
    project.commit({".atm.toml": '[atm]\ndefault_team = "dev"\n'})
    project.top = dev.project.rename(dev.folder / "moved")
    project.git("worktree", "repair", project.tree("builder"))
    dev.atm("init", "dev", cwd=project.top)
    landing = dev.start("land", "--into=feature", "--check=true", cwd=project.top)
    assert landing.stdout.readline().startswith("Work lands")
    project.give("b", "builder", {"b": ""})
    until(lambda: project.alerts("landing_stopped") or project.landed() == ["a", "b"]), landing.terminate()
    assert not project.alerts("landing_stopped")
    project.git("clone", "-q", ".", clone := dev.folder / "clone")
    assert "which you made in" in dev.atm("down", cwd=clone, status=2).stderr


def test_a_branch_of_a_remote_is_carried_on_and_not_shadowed(project):
    theirs = project.commit({"theirs": ""})
    project.git("update-ref", "refs/remotes/origin/feature", theirs), project.git("reset", "-q", "--hard", "HEAD~")
    assert project.land().files() == {"theirs"}
    with pytest.raises(atm.Refused, match="a remote's"):
        project.land("origin/feature")


def test_the_report_names_the_branch_that_a_task_landed_on(project):
    project.land().give("a", "builder", {"a": ""}), project.wait("a")
    report = project.land("second").lead.report()
    assert "- Landed on second: 0 tasks. On feature: 1 task." in report.markdown and report.commit is None


def test_the_report_says_why_no_task_is_laid_out(project):
    project.land().git("branch", "-D", "feature")
    project.lead.add_task("a", for_="builder"), until(lambda: project.alerts("landing_stopped"))
    assert "the branch feature is gone" in project.lead.report().waiting[0]
