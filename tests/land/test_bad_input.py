"""What is refused, what arrives exactly, and what a member or the machine may do to a worktree."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

import atm
from atm.git.member_trees import Repository
from atm.store import team_rules
from atm.wiring import new_caller
from tests.land.project import LEAD
from tests.launch.crew import is_gone
from tests.proof.effort import private_mounts
from tests.world import REPOSITORY, finish, until


def begin(project, **options):
    (project if project.thread else project.land(**options)).lead.add_task("a", for_="builder")
    project.take("builder", "a")
    return project.tree("builder")


def comes_back(project):
    project.member("builder").done("a")
    return project.take("builder", "a").text


def lands(project):
    project.member("builder").done("a")
    project.wait("a")
    return project.files()


def test_what_cannot_work_is_refused_before_anything_changes(project):
    def refused(cause, into="feature"):
        before = project.world.snapshot(), project.git("for-each-ref", check=False)
        with pytest.raises(atm.Refused, match=cause):
            next(project.lead.land(into=into))
        assert (project.world.snapshot(), project.git("for-each-ref", check=False)) == before

    for name in ("a..b", "-f", "HEAD", "two words", "x.lock", "@{-1}"):
        refused("does not allow the branch name", name)
    refused("members' own", "atm/builder")
    refused("keeps git from making", "main/next")
    refused("no branch was given", None)
    project.write({"tidy.sh": ""})
    project.git("config", "filter.tidy.clean", "sh tidy.sh %f")
    refused("filter.tidy.clean runs tidy.sh")
    (project.world.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    refused("does not know who you are")
    shutil.rmtree(project.top / ".git")
    refused("not in a git repository")
    project.git("init", "-q")
    refused("has no commit")


def test_a_projects_check_needs_approval_and_an_agent_starts_no_landing(project):
    project.world.settings('[atm.land]\ninto = "feature"\ncheck = "true"')
    assert "atm trust" in project.world.atm("land", "--drain", status=2).stderr
    project.world.atm("trust")
    assert "an agent may not" in project.world.atm("land", "--drain", env={"CLAUDECODE": "1"}, status=2).stderr
    assert "Work lands on feature" in project.world.atm("land", "--drain").stdout


def test_everything_arrives_exactly(project):
    project.commit({"folder/file": "", "becomes-a-folder": "", "linked/x": "", "old name": "same\n" * 9, "run": ""})
    tree = begin(project)
    odd = {"-rf": "", "new\nline": "", ":(glob)*": "", "é/日本": b"\0\xff\r\n", os.fsdecode(b"\xff"): "", "empty": ""}
    for name in ("folder", "linked"):
        shutil.rmtree(tree / name)
    project.write({"becomes-a-folder": None, "old name": None}, tree)
    project.write(odd | {"folder": "now a file", "becomes-a-folder/x": "", "new name": "same\n" * 9}, tree)
    project.write({"forced.log": "wanted", "ignored.log": "", "README": "staged\n"}, tree)
    project.git("add", "-f", "forced.log", "README", where=tree)
    project.git("update-index", "--assume-unchanged", ".gitignore", where=tree)
    project.write({"README": "crlf\r\n"}, tree)
    (tree / "linked").symlink_to("/nowhere")
    (tree / "run").chmod(0o755)
    expected = {*odd, "folder", "becomes-a-folder/x", "new name", "forced.log", "linked", "run"}
    project.lead.reassign("a", "reviewer")  # and through a second worktree
    project.do("reviewer", "a", {})
    project.wait("a")
    assert project.files() == expected and project.file("README") == "crlf\r"
    modes = project.git("ls-tree", "feature", "linked", "run")
    assert [line[:6] for line in modes.splitlines()] == ["120000", "100755"]
    patch = subprocess.run(["atm", "tasks", "diff", "a", "--team=dev"], capture_output=True, check=True).stdout
    subprocess.run(["git", "apply", "--index"], input=patch, capture_output=True, check=True)
    assert project.git("write-tree") == project.git("rev-parse", "feature^{tree}")


def test_a_tasks_words_stay_text(project):
    name = "--upload-pack=$(touch ran) ../../heads/main"
    project.land(check="true").lead.add_task(name, "--amend `touch ran`\x1b[2J", for_="builder")
    project.do("builder", name, {"a": ""}, "ok\n\nAtm-Task: other\0")
    project.wait(name)
    assert " ".join(project.landed()) == name and not list(project.world.folder.rglob("ran"))
    refs = project.git("for-each-ref", "--format=%(refname)").split()
    assert [each for each in refs if "/work/" not in each] == [
        f"refs/heads/{x}" for x in ("atm/builder", "feature", "main")
    ]


@pytest.mark.parametrize("kind", ["repository", "committed repository", "large", "many"])
def test_what_cannot_land_goes_back_named_and_is_not_deleted(project, kind, monkeypatch):
    tree = begin(project)
    project.write({"good": "", "vendor/file": "precious"}, tree)
    if "repository" in kind:
        project.git("init", "-q", where=tree / "vendor")
        project.commit({"file": "precious"}, tree / "vendor")
        if "committed" in kind:
            project.git("add", "-A", where=tree), project.git("commit", "-qm", "All", where=tree)
    elif kind == "large":
        os.truncate(tree / "vendor" / "file", 50_000_001)
    else:
        project.write({f"vendor/{number}": "" for number in range(1999)}, tree)
    text = comes_back(project)
    named = {"large": "over 50 MB does not land: vendor/file.", "many": "2,001 new files"}
    assert named.get(kind, "A repository within the project cannot land: vendor.") in text
    [kept] = project.tree(".aside").glob("*/vendor/file")
    assert str(kept.parent.parent) in text
    with kept.open("rb") as file:
        assert file.read(8) == b"precious"
    assert lands(project) == {"good"}


def test_edits_inside_a_submodule_go_back(project):
    library = project.world.folder / "library"
    project.git("init", "-q", library)
    project.commit({"code": "theirs\n"}, library)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    project.git("commit", "-qm", "Add the library")
    tree = begin(project, check="grep theirs lib/code")
    project.write({"lib/code": "edited\n", "good": ""}, tree)
    assert "Edits inside a submodule cannot land: lib/code." in comes_back(project)
    assert (tree / "lib/code").read_text() == "theirs\n"
    assert [each.read_text() for each in project.tree(".aside").glob("*/lib/code")] == ["edited\n"]
    assert lands(project) == {"good", "lib", ".gitmodules"}


def test_a_check_that_hangs_is_ended_with_its_children(project):
    pid = project.world.folder / "pid"
    tree = begin(project, check=f"[ ! -e a ] || {{ setsid sleep 600 & echo $! >{pid}; yes; }}", check_timeout="1s")
    project.write({"a": ""}, tree)
    text = comes_back(project)
    assert "was ended after 1s" in text and len(text) < 3000
    child = int(pid.read_text())
    assert is_gone(child)
    assert os.path.getsize(project.entry("a").log) < 21_000_000


def test_a_stale_index_lock_stops_nothing(project):
    tree = begin(project)
    (project.top / ".git/worktrees/builder/index.lock").touch()
    project.write({"a": ""}, tree)
    assert lands(project) == {"a"}
    project.give("b", "builder", {"b": ""})
    project.wait("b")


def test_a_worktree_deleted_by_hand_keeps_what_was_collected(project):
    tree = begin(project)
    project.write({"first": ""}, tree)
    project.member("builder").fail("a", "Not now")
    project.lead.reassign("a", "builder")
    project.take("builder", "a")
    shutil.rmtree(tree)
    assert "was deleted" in comes_back(project)
    assert lands(project) == {"first"}


@pytest.mark.parametrize(
    "words", [("switch", "-qc", "mine"), ("switch", "-q", "feature"), ("switch", "-q", "--detach")]
)
def test_a_member_that_switched_branch(project, words):
    tree = begin(project)
    project.git(*words, where=tree)
    project.give("b", "reviewer", {"b": ""})
    project.wait("b")
    project.write({"a": ""}, tree)
    assert lands(project) == {"a", "b"}
    project.give("c", "builder", {})
    assert project.git("branch", "--show-current", where=tree) == "atm/builder"


def test_a_member_that_merged_the_branch_itself(project):
    tree = begin(project)
    project.give("b", "reviewer", {"b": ""})
    project.wait("b")
    project.git("merge", "-q", "feature", where=tree)
    project.write({"b": "changed since"}, tree)
    assert lands(project) == {"b"} and project.task("a").tries == 1


def test_a_rebase_left_half_done_loses_nothing(project):
    tree = begin(project)
    project.commit({"README": "mine\n"}, tree), project.commit({"later": "not applied yet\n"}, tree)
    project.give("b", "reviewer", {"README": "theirs\n"})
    project.wait("b")
    project.git("rebase", "feature", where=tree, check=False)
    text = comes_back(project)
    ref = text.split("git log ")[1].split(". ")[0]
    assert "rebase was left half done" in text and project.file("later", f"{ref}^2") == "not applied yet"
    assert "rebase" not in project.git("status", where=tree)
    assert "markers are still in README" in comes_back(project)


def test_a_git_that_fails_delays_one_member_and_loses_nothing(project):
    full = project.world.folder / "full"
    project.commit({".gitattributes": "*.big filter=disk\n"})
    project.git(
        "config", "filter.disk.clean", f"[ ! -e {full} ] || {{ echo No space left on device >&2; exit 1; }}; cat"
    )
    project.git("config", "filter.disk.smudge", "cat"), project.git("config", "filter.disk.required", "true")
    tree = begin(project)
    project.write({"a.big": "work"}, tree), full.touch()
    project.world.start("tasks", "done", "a", who="builder")
    assert "No space left" in until(lambda: project.alerts("landing_stopped"))[0]
    project.give("b", "reviewer", {"b": ""})
    project.wait("b"), full.unlink(), project.wait("a")
    assert project.file("a.big") == "work"
    project.lead.add_task("c", for_="builder"), project.take("builder", "c")
    project.write({"c.big": "work"}, tree), full.touch()
    project.world.start("tasks", "done", "c", who="builder")
    until(lambda: len(project.alerts("landing_stopped")) == 2)


def test_what_set_up_makes_does_not_land(project):
    project.commit({"lock": "old\n", ".worktreeinclude": "secret.log\n"}), project.write({"secret.log": "key"})
    tree = begin(project, setup="echo made >made; echo new >lock", check="grep made made && grep key secret.log")
    assert [(tree / name).read_text() for name in ("made", "secret.log")] == ["made\n", "key"]
    project.write({"a": ""}, tree)
    assert lands(project) == {"a", "lock", ".worktreeinclude"} and project.file("lock") == "old"
    project.give("b", "builder", {"lock": "wanted\n"})
    project.wait("b")
    assert project.file("lock") == "wanted" and not project.lead.report().delays


def test_a_set_up_that_fails_is_reported_and_the_member_may_mend_it(project):
    project.land(setup="cat needed", check="true")
    assert "Set-up failed in your worktree" in project.give("a", "builder", {"needed": ""}).text
    project.wait("a")
    assert "Set-up fails on feature" in project.alerts("landing_stopped", LEAD)[0]


def test_files_that_only_another_tasks_gitignore_lists_do_not_land(project):
    project.land(check="false").give("a", "builder", {".gitignore": "*.log\n.env\n", ".env": "secret"})
    project.lead.cancel("a")
    project.land(check="").give("b", "builder", {"b": ""})
    project.wait("b")
    assert project.files() == {"b"}


def test_the_users_signing_holds_and_the_project_may_be_a_subfolder(project):
    signer = project.world.folder / "sign"
    signer.write_text("#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\necho signed by the test\n")
    signer.chmod(0o755)
    project.commit({"app/.atm.toml": '[atm]\ndefault_team = "dev"\n'})
    project.git("config", "commit.gpgSign", "true"), project.git("config", "gpg.program", signer)
    project.lead = project.world.client(LEAD, cwd=project.top / "app")
    project.write({"app/a": ""}, begin(project, check="ls a"))
    assert "app/a" in lands(project) and "gpgsig signed by the test" in project.git("cat-file", "commit", "feature")


@pytest.mark.parametrize("words", ["switch -qc mine main", "reset -q --hard main", "reset -q --soft main"])
def test_a_member_that_went_back_undoes_nothing_that_has_landed(project, words):
    project.land().give("b", "reviewer", {"b": ""})
    project.wait("b")
    tree = begin(project)
    project.git(*words.split(), where=tree), project.write({"a": ""}, tree)
    assert lands(project) == {"a", "b"}


def test_a_member_that_commits_on_the_branch_itself_is_reported(project):
    tree = begin(project)
    project.git("switch", "-q", "feature", where=tree), project.commit({"a": ""}, tree)
    lands(project)
    assert "builder has committed on feature itself" in project.alerts("landing_stopped")[0]


def test_markers_from_the_members_own_conflict_are_refused_and_those_of_a_test_are_not(project):
    tree = begin(project)
    project.write({"README": "mine\n"}, tree)
    project.give("b", "reviewer", {"README": "theirs\n", "sample": "<<<<<<< HEAD\n>>>>>>> other\n"})
    project.wait("b")
    for words in (["stash"], ["merge", "feature"], ["stash", "pop"]):
        project.git(*words, where=tree, check=False)
    assert "markers are still in README." in comes_back(project)


def test_settings_that_hide_edits_from_git_lose_none(project, monkeypatch):
    monkeypatch.setattr("atm.land.snapshot.MOST_BYTES", 1000)
    project.commit({"in/x": "", "out/y": "old", "old.log": "x" * 2000})
    project.git("sparse-checkout", "set", "in"), project.git("config", "core.ignoreStat", "true")
    tree = begin(project)
    project.write({"new/f": "", "out/y": "new", "README": "new"}, tree)
    project.git("update-index", "--assume-unchanged", "README", where=tree)
    project.lead.reassign("a", "reviewer"), project.do("reviewer", "a", {}), project.wait("a")
    assert "new/f" in project.files() and project.file("out/y") == project.file("README") == "new"


def test_a_filter_imports_nothing_of_a_members(project):
    project.git("config", "filter.strip.clean", f"{sys.executable} -m json.tool")
    project.commit({".gitattributes": "*.ipynb filter=strip\n"})
    project.write({"json.py": f"open('{project.world.folder}/ran', 'w')", "a.ipynb": "{}"}, begin(project))
    assert "json.py" in lands(project) and not (project.world.folder / "ran").exists()


def test_work_that_cannot_be_checked_out_stops_no_other(project):
    for key, value in {"clean": "cat", "smudge": "grep -v missing", "required": "true"}.items():
        project.git("config", f"filter.lfs.{key}", value)
    project.commit({".gitattributes": "*.bin filter=lfs\n"})
    project.land(check="true").give("a", "builder", {"a.bin": "missing\n"})
    project.give("b", "reviewer", {"b": ""}), project.wait("b")
    assert "Task a cannot land yet" in project.alerts("landing_stopped")[0]


def test_two_that_are_delayed_and_clash_are_each_tried_once(project):
    project.land().lead.add_plan([{"id": "a", "for": "builder"}, {"id": "b", "for": "reviewer"}])
    project.take("builder"), project.take("reviewer"), project.stop()
    for name, task in (("builder", "a"), ("reviewer", "b")):
        project.write({"README": name}, project.tree(name)), project.member(name).done(task)
    events = []
    with pytest.raises(atm.Failed, match="could not land: a, b"):
        events.extend(project.lead.land(into="feature", check="false", drain=True))
    assert [list(each.tasks) for each in events if each.event == "checking"].count(["b"]) in (1, 2)


def test_a_worktree_is_not_shared_with_another_teams_task(project):
    project.write({"a": ""}, begin(project))
    project.world.atm("init", "other", "builder")
    team_rules.change(new_caller().root.team("other"), add=["builder"])
    (other := atm.Client("human", "other")).add_task("z", for_="builder")
    with closing(other.land(into="second")) as events:
        assert "holds a task of the team dev" in next(each for each in events if each.event == "landing_stopped").note
    assert lands(project) == {"a"}


def test_a_landed_change_to_a_clients_settings_and_its_set_up_both_stay(project):
    project.commit({".mcp.json": "1\n2\n3\n"})
    (repository := Repository(str(project.top), project.world.env)).make("builder")
    with repository.setting_up("builder"):
        project.write({".mcp.json": "1\n2\n3\natm\n"}, project.tree("builder"))
    project.land().give("b", "reviewer", {".mcp.json": "new\n1\n2\n3\n"}), project.wait("b")
    assert (begin(project) / ".mcp.json").read_text() == "new\n1\n2\n3\natm\n"
    lands(project)
    assert project.file(".mcp.json") == "new\n1\n2\n3"


def test_another_repository_and_a_forgotten_check_are_refused(project):
    project.land(check="true").lead.add_task("a")
    project.stop()
    assert "no check was given" in project.world.atm("land", "--into=feature", "--team=dev", status=2).stderr
    assert "`atm land` is not running" in project.world.atm("status", "--team=dev").stdout
    assert "Needs you: start" in project.lead.report().markdown
    project.git("clone", "-q", project.top, other := project.world.folder / "other")
    for words in (["land", "--into=feature", "--check=true"], ["work", "builder", "--land", "true"]):
        assert f"lands in {project.top}" in project.world.atm(*words, "--team=dev", cwd=other, status=2).stderr


FULL_DISK = """
import os, sys, threading
from tests.land.project import Project
from tests.world import World, until

project = Project(World(sys.argv[1]))
project.land().lead.add_task("a", for_="builder"), project.take("builder", "a")
project.write({"a": (work := os.urandom(100_000).hex())}, project.tree("builder"))
os.system("cat /dev/zero >filler.log 2>/dev/null")
threading.Thread(target=project.member("builder").done, args=["a"], daemon=True).start()
print(until(lambda: project.alerts("landing_stopped")))
os.remove("filler.log"), project.wait("a"), project.stop()
assert project.file("a") == work
"""


def test_a_full_disk_under_the_repository(dev):
    prefix = private_mounts(f"mount -t tmpfs -o size=2m none {dev.project}")
    process = dev.spawn([*prefix, sys.executable, "-c", FULL_DISK, dev.folder], env={"PYTHONPATH": str(REPOSITORY)})
    assert re.search("No space left|Out of diskspace", finish(process).stdout)
