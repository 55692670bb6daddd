"""`atm up --unattended`, with stand-in clients. What the real ones make of it is in test_real_unattended.py."""

import shutil

import pytest

from atm.launch.unattended import commands_in
from tests.world import until


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("ruff check . && python -m pytest -q 2>&1 | tail", ["ruff check .", "python -m pytest -q", "tail"]),
        ("(cd web; npm test) >log\npytest -k 'a && (b)'", ["cd web", "npm test", "pytest -k 'a && (b)'"]),
        ("sh $(cat which) || sh `cat other`", []),
    ],
)
def test_the_commands_of_a_check(line, commands):
    assert commands_in(line) == commands


def test_each_gets_its_mode_or_is_named_and_is_restarted(world, crew):
    shutil.copy(crew.bin / "claude", crew.bin / "kimi")
    world.user_settings('[atm.members.own]\nclient = "claude"\nargs = ["--permission-mode=plan"]')
    world.settings('unattended = true\n[atm.land]\ncheck = "make test"\n[atm.members.early]\nunattended = true')
    world.atm("up", "early=claude")
    assert "dontAsk" not in crew.starts("early")[0]["words"]
    words = ("up", "early", "own", "a=claude", "--unattended")
    assert "atm trust" in world.atm(*words, status=2).stderr and not crew.starts("a")
    assert "kimi" not in world.atm("trust").stdout
    assert 'args = ["--auto"]' in world.atm(*words, "b=kimi", "--dry-run").stderr
    said = world.atm(*words).stderr
    assert "early already runs, and may ask" in said and "own runs in the mode that its args choose" in said
    assert "dontAsk" not in crew.starts("own")[0]["words"]
    assert "a already runs" not in world.atm(*words).stderr
    crew.crash("a")
    until(lambda: len(crew.starts("a")) == 2)
    assert all({"dontAsk", "Bash(make test:*)"} <= {*each["words"]} for each in crew.starts("a"))
