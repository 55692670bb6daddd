"""atm works outside the checkout. Nothing is downloaded: the new environment borrows only our dependencies."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.world import REPOSITORY


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere(world, source):
    def run(*command, cwd=world.project):
        done = subprocess.run(command, env=world.env, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    clone, target = world.folder / "clone", world.folder / "venv"
    shutil.copytree(REPOSITORY / "atm", clone / "atm", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, clone)
    venv.create(target)
    [packages] = target.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=clone)
        [wanted] = clone.glob("dist/agent_team_mail-*.whl")
    else:
        for words in (["init"], ["add", "."], ["commit", "-m", "atm"]):
            run("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words, cwd=clone)
        wanted = f"git+{clone.as_uri()}"
    python = target / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", wanted)
    shutil.rmtree(clone)

    assert run(python, "-c", "import atm; print(atm.__file__)").startswith(str(target))
    assert (packages / "atm" / "py.typed").exists()
    assert "doctor" in run(python, "-m", "atm", "--help")
    assert "Task T-1 done: Green on main" in run("sh", REPOSITORY / "config" / "demo.sh", target / "bin")
