"""atm works outside the checkout, however it is installed."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.agents.hooks import payload
from tests.world import REPOSITORY

# How this machine reaches its package index. Nothing else of its environment is passed on.
INDEX_SETTINGS = {key: value for key, value in os.environ.items() if key.startswith(("PIP_", "UV_", "SSL_CERT_"))}


def cloned(world):
    clone = world.folder / "clone"
    shutil.copytree(REPOSITORY / "atm", clone / "atm", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, clone)
    for words in (["init"], ["add", "."], ["commit", "-m", "atm"]):
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words]
        subprocess.run(git, env=world.env, cwd=clone, check=True, capture_output=True)
    return clone


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere(world, source):
    """Nothing is downloaded: the new environment borrows our dependencies."""

    def run(*command, cwd=world.project):
        done = subprocess.run(command, env=world.env, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    clone, target = cloned(world), world.folder / "venv"
    venv.create(target)
    [packages] = target.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=clone)
        [wanted] = clone.glob("dist/agent_team_mail-*.whl")
    else:
        wanted = f"git+{clone.as_uri()}"
    python = target / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "-I", "--no-compile", wanted)
    shutil.rmtree(clone)

    assert run(python, "-c", "import atm; print(atm.__file__)").startswith(str(target))
    assert (packages / "atm" / "py.typed").exists()
    assert "doctor" in run(python, "-m", "atm", "--help")
    if source == "wheel" or os.environ.get("ATM_TEST_NO_SKIPS"):  # both install the same files
        assert "Task T-1 done: Green on main" in run("sh", REPOSITORY / "config" / "demo.sh", target / "bin")


@pytest.mark.skipif(not os.environ.get("ATM_TEST_NO_SKIPS"), reason="it downloads atm's libraries; .ci/run runs it")
@pytest.mark.parametrize("installer", ["uv", "pipx"])
def test_the_readmes_installers_and_a_reinstall(world, installer):
    env = world.env | INDEX_SETTINGS | {"PATH": f"{world.home}/.local/bin:/usr/bin:/bin"}

    def run(*command, input="", **more):
        done = subprocess.run(command, env=env | more, cwd=world.project, input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    clone, program = cloned(world), Path(sys.executable).with_name(installer)
    install = [
        program,
        *(["tool"] if installer == "uv" else []),
        "install",
        "--python",
        os.path.realpath(sys.executable),
    ]
    run(*install, clone)
    run("atm", "init", "dev", "builder")
    run("atm", "setup", "claude")
    assert "builder" in run("atm", "top") and run("atm", "mcp") == ""

    # From a git URL this time, and naming every extra of 0.1.0.
    again = "--reinstall" if installer == "uv" else "--force"
    run(*install, again, f"agent-team-mail[all,mcp,relay,top] @ git+{clone.as_uri()}")
    shutil.rmtree(clone)
    run("atm", "send", "builder", "Still there?", "--as", "team-lead")
    link = world.home / ".config" / "atm" / "bin" / "atm"
    assert "Still there?" in run(link, "hook", "claude", input=payload("claude", "tool"), ATM_IDENTITY="builder")


@pytest.mark.parametrize("check,advice", [("version_info", "Python 3.11 or later"), ("ensurepip", "python3-venv")])
def test_make_says_what_is_wrong_with_a_python(world, check, advice):
    python = world.folder / "python"
    python.write_text(f'#!/bin/sh\ncase "$2" in *{check}*) exit 1;; esac\n')
    python.chmod(0o700)
    command = ["make", "-C", REPOSITORY, "demo", f"PYTHON={python}", f"VENV={world.folder / 'venv'}"]
    done = subprocess.run(command, env=world.env, capture_output=True, text=True)
    assert done.returncode != 0 and advice in done.stdout
