import pytest

from atm.git.run import Git, GitFailed
from tests.launch.crew import is_gone
from tests.world import until


@pytest.fixture
def git(crew, world):
    return Git(str(world.project), world.env)


def test_nothing_in_the_work_tree_is_run(crew, world, git):
    script = world.project / "post-index-change"
    script.write_text("#!/bin/sh\ntouch ran\n")
    script.chmod(0o755)
    crew.git("config", "core.hooksPath", ".")
    crew.git("config", "core.fsmonitor", "./post-index-change")
    git.run("add", "-A")
    assert not (world.project / "ran").exists()
    crew.git("reset")
    assert (world.project / "ran").exists()


def test_a_named_git_folder_wins_over_the_file_and_the_environment(crew, world):
    tree, other = world.folder / "tree", crew.repository(world.folder / "other")
    crew.git("worktree", "add", "-q", "-b", "mine", str(tree))
    (tree / ".git").write_text(f"gitdir: {other}/.git\n")
    environ = world.env | {"GIT_DIR": f"{other}/.git"}
    assert Git(str(tree), environ, f"{world.project}/.git/worktrees/tree").text("branch", "--show-current") == "mine"
    assert Git(str(world.project), environ).run("branch", "--list", "mine").output


def test_input_variables_status_and_reason(world, git):
    blob = git.run("hash-object", "-w", "--stdin", stdin=b"\xff\0").text
    aside = {"GIT_INDEX_FILE": str(world.folder / "index")}
    git.run("update-index", "--add", "--cacheinfo", f"100644,{blob},a\nb", env=aside)
    assert (git.run("ls-files", "-z", env=aside).fields, git.run("ls-files", "-z").fields) == (["a\nb"], [])
    assert git.run("cat-file", "blob", blob).output == b"\xff\0"
    assert git.run("config", "no.such", ok=(0, 1)).status == 1 and git.ask("config", "no.such") is None
    with pytest.raises(GitFailed, match=r"git switch failed in .*: fatal: invalid reference: nowhere"):
        git.run("switch", "nowhere")


def test_one_that_hangs_is_ended_with_its_children_and_leaves_no_lock(crew, world, git):
    crew.git("config", "filter.slow.clean", "echo $$ > ../pid; exec sleep 600")
    (world.project / ".gitattributes").write_text("* filter=slow\n")
    for seconds in (0.5, 5, 30):  # a loaded machine may not reach the filter in the first
        with pytest.raises(GitFailed, match="git add did not finish"):
            git.run("add", "-A", seconds=seconds)
        if (world.folder / "pid").exists():
            break
    until(lambda: is_gone(int((world.folder / "pid").read_text())))
    assert not (world.project / ".git" / "index.lock").exists()
