"""A member's worktree: what it is given, when it catches up, and what counts as its work."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from atm.git import environment, furnish
from atm.git.member_trees import Repository
from atm.model.errors import Refused

LINES = "".join(f"line {number}\n" for number in range(30))


@pytest.fixture
def repository(world, crew):
    commit(crew, world.project, {"code.py": LINES, ".gitignore": ".env\nsecrets/\n.venv\n"})
    made = Repository(str(world.project), world.env)
    made.make("a")
    return made


@pytest.fixture
def tree(world, repository):
    return world.project / ".atm-worktrees/a"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(crew, folder, files):
    write(folder, files)
    crew.git("add", "-A", cwd=folder)
    crew.git("commit", "-qm", "work", cwd=folder)


def add_submodule(crew, folder, source, path):
    crew.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", source, path, cwd=folder)
    crew.git("-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init", "--recursive", cwd=folder)
    commit(crew, folder, {})


def plant_repository(crew, folder, ran):
    """As an agent could: a `.git` that leads to settings of its own, with a filter for each file."""
    planted = crew.repository(crew.world.folder / "planted")
    commit(crew, planted, {"code.py": LINES})
    for kind in ("clean", "smudge"):
        crew.git("config", f"filter.x.{kind}", f"touch {ran}; cat", cwd=planted)
    write(planted, {".git/info/attributes": "* filter=x\n"})
    write(folder, {".git": f"gitdir: {planted}/.git\n", "code.py": LINES.upper()})


def test_ignored_files_that_are_listed_are_copied_once(world, repository, tree):
    listed = ".env\nsecrets/\nplain\nlate\n"
    write(world.project, {".worktreeinclude": listed, ".env": "1", "secrets/:a b": "", "plain": "", ".venv/x": ""})
    write(world.project, {"late": "", ".gitignore": ".env\nsecrets/\n.venv\nlate\n", "../outside": "far"})
    (world.project / ".env").chmod(0o700)
    (world.project / "secrets/link").symlink_to("../../outside")
    [warning] = repository.furnish("a")
    assert "(late): git would not ignore" in warning
    assert sorted(os.listdir(tree)) == [".env", ".git", ".gitignore", "code.py", "secrets"]
    assert (tree / ".env").stat().st_mode & 0o777 == 0o700 and (tree / "secrets/:a b").exists()
    assert (tree / "secrets/link").read_text() == "far"
    write(tree, {".env": "its own"})
    shutil.rmtree(tree / "secrets")
    (tree / "secrets").symlink_to(elsewhere := world.folder / "elsewhere")
    elsewhere.mkdir()
    assert "secrets/:a b" in repository.furnish("a")[0]
    assert (tree / ".env").read_text() == "its own" and os.listdir(elsewhere) == []


def test_submodules_are_filled_from_the_projects_copy_and_nothing_of_the_agents_runs(world, crew, repository, tree):
    inner, library = (crew.repository(world.folder / name) for name in ("inner", "library"))
    commit(crew, inner, {"deep": "deep"})
    commit(crew, library, {"code.py": LINES})
    add_submodule(crew, library, inner, "inner")
    add_submodule(crew, world.project, library, "vendor/lib")
    shutil.rmtree(library)
    assert (repository.catch_up("a"), repository.furnish("a")) == (None, [])
    assert (tree / "vendor/lib/inner/deep").read_text() == "deep" and crew.git("status", "-s", cwd=tree) == ""
    assert repository.unmerged("a") is None
    assert repository.submodule_with("a", [f"{tree}/vendor/lib/x"]) == "vendor/lib"
    commit(crew, world.project / "vendor/lib", {"new": "new"})
    ran = world.folder / "ran"
    crew.git("config", "-f", ".gitmodules", "submodule.vendor/lib.update", f"!touch {ran}")
    crew.git("config", "-f", ".gitmodules", "submodule.vendor/lib.url", f"ext::touch {ran}")
    repository.git.run("-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-qam", "bump")
    assert repository.catch_up("a") is None
    plant_repository(crew, tree / "vendor/lib", ran)
    assert furnish.fill_submodules(repository.git_in("a")) == [] and (tree / "vendor/lib/new").exists()
    assert repository.uncommitted("a") == {"vendor/lib/code.py"} and not ran.exists()


def test_a_submodule_that_the_project_lacks_is_named(world, crew, repository, tree):
    add_submodule(crew, world.project, crew.repository(world.folder / "library"), "lib")
    shutil.rmtree(world.project / ".git/modules")
    repository.catch_up("a")
    [warning] = repository.furnish("a")
    assert f"{tree}/lib" in warning and "git submodule update --init" in warning


def test_a_repository_made_inside_is_work_though_its_pointer_is_merged(crew, repository, tree):
    crew.repository(tree / "nested")
    commit(crew, tree, {})
    crew.git("merge", "atm/a")
    assert repository.uncommitted("a") == {"nested"}


def test_the_worktrees_own_git_file_is_not_obeyed(world, crew, repository, tree):
    plant_repository(crew, tree, ran := world.folder / "ran")
    assert repository.unmerged("a")[2:] == (0, 1) and not ran.exists()


def test_every_new_file_counts_and_set_ups_edits_do_not(world, crew, repository, tree):
    crew.git("config", "status.showUntrackedFiles", "no")
    with repository.setting_up("a"):
        write(tree, {"code.py": "by set-up"})
    write(tree, {f"new/{name}": "" for name in "abc"})
    assert repository.unmerged("a").changed_files == 3
    write(tree, {"code.py": "by its member"})
    with repository.setting_up("a"):
        write(tree, {"code.py": "by both"})
    assert repository.unmerged("a").changed_files == 4


def test_a_squashed_branch_is_merged_and_catches_up(world, crew, repository, tree):
    commit(crew, tree, {"code.py": LINES.replace("line 2\n", "two\n")})
    commit(crew, tree, {"more": "x\n"})
    commit(crew, world.project, {"code.py": LINES.replace("line 25", "later")})
    assert "is 1 commit behind, and stays so because it has commits" in repository.catch_up("a")
    crew.git("switch", "-qc", "other")
    crew.git("merge", "--squash", "atm/a")
    commit(crew, world.project, {})
    commit(crew, world.project, {"more": "changed since"})
    assert repository.unmerged("a") is None
    assert repository.unmerged("a", ["main"]).commits == 2
    assert repository.unmerged("a", ["main", "no-such", "other"]) is None
    commit(crew, tree, {"more": "  x\n"})
    assert repository.unmerged("a").commits == 3
    crew.git("reset", "--hard", "HEAD^", cwd=tree)
    write(tree, {"draft": ""})
    assert "not committed" in repository.catch_up("a")
    (tree / "draft").unlink()
    with repository.setting_up("a"):
        write(tree, {"more": "by set-up"})
    assert repository.catch_up("a") is None
    assert crew.git("rev-parse", "atm/a") == crew.git("rev-parse", "HEAD")
    assert (tree / "more").read_text() == "changed since"


def test_git_gives_its_own_reason(world, repository):
    with pytest.raises(Refused, match=r"dubious ownership|unsafe repository"):
        Repository(str(world.project), world.env | {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}).check("a")


def virtual_environment(folder):
    """With an editable install of the folder's src."""
    write(folder, {"src/which.py": "print(__file__)"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    packages = next(folder.glob(".venv/lib/*/site-packages"))
    write(packages, {"which.pth": f"{folder}/src\n"})
    return packages


def test_python_imports_the_worktrees_code_or_there_is_a_warning(world, tree):
    def imported():
        environ, warning = environment.for_worktree(str(world.project), str(tree), active)
        return subprocess.check_output(["python", "-Bc", "import which"], env=environ, text=True).strip(), warning

    virtual_environment(world.project)
    active = {"VIRTUAL_ENV": f"{world.project}/.venv", "PATH": f"{world.project}/.venv/bin:{os.defpath}"}
    path, warning = imported()
    assert path == f"{world.project}/src/which.py" and f"the code in {world.project}/src" in warning
    packages = virtual_environment(tree)
    assert imported() == (f"{tree}/src/which.py", None)
    active["PYTHONPATH"] = f"{world.project}/src"
    assert imported() == (f"{tree}/src/which.py", None)
    origin = {"url": world.project.as_uri(), "dir_info": {"editable": True}}
    write(packages, {"x.dist-info/direct_url.json": json.dumps(origin), "y.dist-info/direct_url.json": "[]"})
    assert f"{tree}/.venv has an editable install" in imported()[1]
