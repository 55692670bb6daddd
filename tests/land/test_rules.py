"""The rules of landing, each with real git."""

import os

import pytest

import atm
from tests.land.project import LEAD
from tests.proof.effort import size
from tests.world import until


def test_a_dependent_starts_from_what_has_landed_and_not_before(project):
    gate, check = project.gate()
    project.land(check=check)
    project.lead.add_plan([{"id": "a", "for": "builder", "text": "Write the parser\n\nIn full."}])
    project.lead.add_task("b", after="a", for_="reviewer")
    start = project.git("rev-parse", "feature")
    project.do("builder", "a", {"parser.py": "x = 1\n"}, "It parses")
    until(lambda: project.lead.status().landing["checking"])
    assert "Landing on feature: checking a for " in project.world.atm("status", who=LEAD).stdout
    assert [project.task(each).state for each in "ab"] == ["landing", "waiting"]
    assert project.git("rev-parse", "feature") == start
    project.give("c", "builder", {})  # its member does not wait for the check
    gate.touch()
    assert "After a, done by builder: It parses" in project.take("reviewer", "b").text
    assert (project.tree("reviewer") / "parser.py").read_text() == "x = 1\n"
    assert (project.task("a").commit, project.task("a").tries) == (project.git("rev-parse", "feature"), 1)
    message = project.git("log", "-1", "--format=%an%n%B", "feature")
    assert message == "Test\nWrite the parser\n\nIt parses\n\nAtm-Task: a\nAtm-Written-By: builder@dev"
    assert project.git("rev-parse", "main") == start and project.git("status", "--porcelain") == ""
    project.member("reviewer").done("b")
    assert project.wait("b").commit is None
    [finished] = until(lambda: project.alerts("board_done", LEAD))
    assert f"on feature, at {project.task('a').commit[:10]}. To take it: git merge feature" in finished
    report = project.lead.report().markdown
    assert "- Landed on feature: 1 task, up to" in report and "| 1 file, +1 -0 | 1 | builder |" in report
    assert "| b | changed nothing |" in report


def test_two_green_changes_that_are_red_together(project):
    project.land(check="! { [ -e one ] && [ -e two ] && seq 3000 && echo they clash; }")
    project.lead.add_task("a", for_="builder"), project.lead.add_task("b", for_="reviewer")
    project.take("reviewer", "b")
    project.do("builder", "a", {"one": "1"})
    project.wait("a")
    project.write({"two": "2"}, project.tree("reviewer"))
    project.member("reviewer").done("b")
    text = project.take("reviewer", "b").text
    assert "exited with status 1" in text and "3000\nthey clash" in text and len(text) < 3000
    with open(text.split("The whole log: ")[1].split("\n")[0]) as log:
        assert "\n1\n2\n3\n" in log.read()
    assert project.files() == {"one"}
    assert project.git("diff", "--name-only", "HEAD", where=project.tree("reviewer")) == "two"
    project.write({"two": None, "three": "3"}, project.tree("reviewer"))
    project.member("reviewer").done("b")
    assert project.wait("b").tries == 2 and project.files() == {"one", "three"}
    assert [(each.kind, each.task_id) for each in project.lead.report().delays] == [("red check", "b")]


@pytest.mark.parametrize(("bad", "most"), [(None, 1), (11, 10), *size([], [(0, 10)])])
def test_sixteen_that_wait_are_checked_together_and_halved(project, monkeypatch, bad, most):
    monkeypatch.setattr("atm.land.checking.Checker._let_a_second_pass", lambda self: None)
    gate, check = project.gate()
    project.land(check=check).give("first", "builder", {"first": ""})
    until(project.checks)
    for number in range(16):
        project.give(f"t{number}", "builder", {"bad" if number == bad else f"f{number}": "x"})
    gate.touch()
    good = [f"t{number}" for number in range(16) if number != bad]
    project.wait(good[-1])
    assert project.landed() == ["first", *good] and "bad" not in project.files()
    project.stop()
    assert len(project.checks()) - 1 <= most
    passed = {each.commit for each in project.events if each.event == "checking"}
    assert set(project.git("reflog", "--format=%H", "feature").split()[:-1]) <= passed


def test_a_check_that_fails_on_the_tip_blames_nobody_and_a_cure_lands(project):
    project.land(check="./check.sh").give("a", "builder", {"a": ""})
    [alert] = until(lambda: project.alerts("landing_stopped"))
    assert "fails on feature itself" in alert and "status 127" in alert
    assert project.task("a").state == "landing" and not project.landed()
    assert "Needs you: Task a cannot land yet" in project.lead.report().markdown
    project.lead.add_task("cure", for_="builder")
    project.take("builder", "cure")
    project.write({"check.sh": "#!/bin/sh\n"}, project.tree("builder"))
    (project.tree("builder") / "check.sh").chmod(0o755)
    project.member("builder").done("cure")
    assert project.wait("a").tries == 1 and project.landed() == ["cure", "a"]
    assert project.alerts("landing_stopped") == project.alerts("landing_stopped", LEAD) == [alert]


def clash(project, ours, theirs):
    """Task b of reviewer, sent back after task a has landed."""
    project.lead.add_task("b", for_="reviewer")
    project.take("reviewer", "b")
    project.give("a", "builder", ours)
    project.wait("a")
    project.write(theirs, project.tree("reviewer"))
    project.member("reviewer").done("b")
    return project.take("reviewer", "b")


def test_a_conflict_goes_back_with_markers_and_markers_are_refused(project):
    project.commit({"gone": "old\n", "image": b"\0old", "page": "<<<<<<< as git writes it\n"})
    project.git("config", "rerere.enabled", "true")
    project.land()
    theirs = {"README": "one\nTHEIRS\nthree\n", "gone": "new\n", "image": b"\0theirs", "added": "new"}
    text = clash(project, {"README": "one\nOURS\nthree\n", "gone": None, "image": b"\0ours"}, theirs).text
    assert "markers in README." in text and "(modify/delete): gone" in text and "Merge conflict in image" in text
    tree = project.tree("reviewer")
    assert "<<<<<<< HEAD\nOURS\n=======\nTHEIRS\n>>>>>>> " in (tree / "README").read_text()
    assert project.git("status", "--porcelain", where=tree) == " M README\n A added\n A gone"
    assert "You are" not in project.git("status", where=tree)
    project.member("reviewer").done("b")
    assert "Conflict markers are still in README." in project.take("reviewer", "b").text
    project.write({"README": "one\nBOTH\nthree\n", "page": "<<<<<<< as git writes it\nmore\n"}, tree)
    project.member("reviewer").done("b")
    assert project.wait("b").tries == 3 and project.file("README") == "one\nBOTH\nthree"
    assert project.landed() == ["a", "b"]


def test_the_third_red_check_fails_the_task_whoever_has_it_and_its_work_is_kept(project):
    project.land(check="! ls bad")
    project.lead.add_task("a")
    project.do("builder", "a", {"bad": "first\n"})
    project.wait("a", "queued")
    assert "The check failed" in project.do("reviewer", "a", {"more": "second\n"}).text  # builder is not there
    project.do("reviewer", "a", {})
    assert "Sent back 3 times" in project.wait("a", "failed").note
    assert "atm tasks diff a" in project.alerts("task_failed", LEAD)[0]
    project.lead.gc(older_than=0)
    project.git("gc", "-q", "--prune=now")
    assert "+first" in (patch := project.lead.diff("a")).text and "+second" in patch.text and not patch.landed
    assert "| a | not landed |" in project.lead.report().markdown


def test_a_task_that_is_cancelled_during_its_check_does_not_land(project):
    gate, check = project.gate()
    project.land(check=check).give("a", "builder", {"a": "kept"})
    until(project.checks)
    with pytest.raises(atm.Refused, match="has been handed in"):
        project.lead.edit_task("a", "And more")
    project.lead.cancel("a")
    gate.touch()
    project.give("b", "builder", {"b": ""})
    project.wait("b")
    assert project.files() == {"b"} and "+kept" in project.lead.diff("a").text
    project.lead.gc()
    assert len(project.git("for-each-ref", "refs/atm").splitlines()) == 1  # b has landed
    project.lead.gc(older_than=0)
    assert project.git("for-each-ref", "refs/atm") == ""


@pytest.mark.parametrize("verb", ["release", "reassign"])
def test_the_work_so_far_goes_to_the_next_owner(project, verb):
    project.land().lead.add_task("a")
    project.take("builder", "a")
    project.commit({"half": "committed\n"}, project.tree("builder"))
    project.write({"rest": "not\n"}, project.tree("builder"))
    project.member("builder").release("a") if verb == "release" else project.lead.reassign("a", "reviewer")
    assert "The work so far is in your worktree" in project.take("reviewer", "a").text
    assert project.git("diff", "--name-only", "HEAD", where=project.tree("reviewer")) == "half\nrest"
    with pytest.raises(atm.Refused):
        project.member("builder").done("a")
    project.member("reviewer").done("a")
    project.wait("a")
    assert project.files() == {"half", "rest"} and project.landed() == ["a"]


def test_a_member_holds_one_task_at_a_time_and_done_next_gives_the_other(project):
    project.land().lead.send("builder", "First", task_id="a")
    project.lead.send("builder", "Second", task_id="b")
    project.take("builder", "a")
    assert project.task("b").assignee is None
    project.write({"a": ""}, project.tree("builder"))
    printed = project.world.atm("tasks", "done", "a", "ok", "--next", who="builder", cwd=project.tree("builder")).stdout
    assert "Second" in printed
    project.write({"b": ""}, project.tree("builder"))
    project.member("builder").done("b")
    project.wait("b")
    assert project.world.atm("tasks", "diff", "b", "--stat", who=LEAD).stdout.startswith(" b | 0\n 1 file")
    project.lead.add_task("own", for_=LEAD)
    assert project.member(LEAD).done("own").state == "done"


def test_a_worktree_is_not_changed_while_its_member_is_busy(project):
    from atm.agents.sessions import presence
    from atm.store.lock import Lock
    from atm.wiring import new_caller

    project.land()
    with Lock(presence.worker_lock(new_caller().root.team("dev"), "builder")):
        project.lead.add_task("a", for_="builder")
        project.give("b", "reviewer", {"b": ""})
        project.wait("b")
        assert not project.tree("builder").exists() and not project.world.records("builder")
    project.take("builder", "a")


def test_what_belonged_to_no_task_is_set_aside_and_named(project):
    project.git("worktree", "add", "-q", "-b", "atm/builder", tree := project.tree("builder"))  # as 0.2.0 left it
    old = project.commit({"unmerged": "old\n"}, tree)
    project.write({"loose": "older\n"}, tree)
    project.land().give("a", "builder", {"a": ""})
    project.wait("a")
    ref = project.alerts("set_aside")[0].split()[-1].rstrip(".")
    assert project.files(ref) == {"unmerged", "loose"} and project.git("rev-parse", f"{ref}^") == old
    project.write({"stray": "between tasks\n"}, tree)
    project.give("b", "builder", {"b": ""})
    project.give("c", "builder", {"c": ""})
    project.wait("c")
    assert project.files() == {"a", "b", "c"}
    _, later = (each.why.split()[-1].rstrip(".") for each in project.lead.report().delays)
    assert project.file("stray", later) == "between tasks"


def test_the_persons_checkout_is_only_fast_forwarded(project):
    project.git("config", "merge.autoStash", "true")
    project.write({"README": "mine\n", "notes": "mine too\n"})
    project.land(into="main").give("a", "builder", {"README": "theirs\n"})
    assert "README" in until(lambda: project.alerts("landing_stopped"))[0]
    project.give("b", "builder", {"b": "b\n"})
    project.wait("b")
    assert [(project.top / name).read_text() for name in ("README", "notes", "b")] == ["mine\n", "mine too\n", "b\n"]
    assert project.task("a").state == "landing" and project.git("stash", "list") == ""
    project.git("checkout", "README")
    project.wait("a")
    assert project.git("status", "--porcelain") == "?? notes" and project.landed("main") == ["b", "a"]


def test_the_person_commits_during_a_check(project):
    gate, check = project.gate()
    project.land(into="main", check=check).give("a", "builder", {"a": ""})
    until(project.checks)
    theirs = project.commit({"theirs": ""})
    gate.touch()
    assert project.git("rev-parse", f"{project.wait('a').commit}^") == theirs
    assert project.checks() == [["a"], ["a"]] and not project.alerts("landing_stopped")


def test_with_no_check_and_no_setup_nothing_of_an_agents_runs(project):
    marker = project.world.folder / "ran"
    script = f"#!/bin/sh\ntouch {marker}\ncat\n"
    project.git("config", "core.hooksPath", "hooks")
    project.git("config", "core.fsmonitor", "hooks/fsmonitor")
    project.land(into="main").lead.add_task("a", for_="builder")
    project.take("builder", "a")
    tree = project.tree("builder")
    hooks = "post-index-change post-checkout post-merge post-commit reference-transaction prepare-commit-msg fsmonitor"
    for name in hooks.split():
        project.write({f"hooks/{name}": script}, tree)
        (tree / "hooks" / name).chmod(0o755)
    fake = project.world.folder / "fake"
    project.git("init", "-q", "--bare", fake)
    project.write({"config": f'[filter "x"]\nclean = touch {marker}\nsmudge = touch {marker}\n'}, fake)
    project.write({".git": f"gitdir: {fake}\n", ".gitattributes": "* filter=x\n"}, tree)
    project.member("builder").done("a")
    project.wait("a")
    for name in "bc":
        project.lead.add_task(name, for_="builder" if name == "b" else "reviewer")
    project.take("reviewer", "c")
    project.do("builder", "b", {"b": ""})
    project.write({"c": ""}, project.tree("reviewer"))
    project.member("reviewer").done("c")
    project.wait("c"), project.lead.diff("a")
    assert not marker.exists() and os.access(project.top / "hooks" / "post-merge", os.X_OK)


def test_another_branch_tomorrow(project):
    project.land().give("a", "builder", {"a": ""})
    project.wait("a")
    project.lead.add_task("b", for_="builder")
    project.take("builder", "b")
    project.stop()
    with pytest.raises(atm.Refused, match="still have work for feature: b"):
        project.land(into="other")
    project.lead.cancel("b")
    project.land(into="other").give("c", "builder", {"c": ""})
    project.wait("c")
    assert (project.files(), project.files("other")) == ({"a"}, {"c"}) and not project.alerts("set_aside")


def test_the_person_is_told_once_that_nothing_lands(project):
    project.lead.add_task("a", for_="builder"), project.lead.add_task("b", for_="reviewer")
    [alert] = project.alerts("landing_stopped")
    assert "`atm land` is not running" in alert
    project.land()
    with pytest.raises(atm.Refused, match="already running"):
        next(project.lead.land(into="feature"))
    project.take("builder", "a")


def test_work_that_the_lead_finishes_without_is_named(project):
    project.land().lead.add_task("a", for_="builder"), project.take("builder", "a")
    project.write({"a": "half"}, project.tree("builder")), project.member("builder").fail("a")
    project.lead.reassign("a", LEAD), project.take(LEAD, "a")
    assert "does not land" in project.lead.done("a").warnings[0]
    assert "Not landed: a (done by" in project.lead.report().markdown and "+half" in project.lead.diff("a").text
