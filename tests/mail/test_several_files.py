"""Several --file, and --copy."""

import os
import re
from pathlib import Path

import pytest

BOTH = ("--file", "a.txt", "--file", "b.txt")


def attached(text):
    return [Path(path).read_text() for path in re.findall(r"File reference: (.*)", text)]


def write_files(world):
    (world.project / ".git").mkdir()
    for name in "ab":
        (world.project / f"{name}.txt").write_text(name)


@pytest.mark.parametrize("command", [("send", "team-lead"), ("reply", "T-1"), ("tasks", "done", "T-1")])
def test_copies_outlast_an_edit_and_gc(dev, command):
    write_files(dev)
    dev.send("builder", "Work", "--task-id", "T-1", *BOTH)
    dev.atm(*command, "Here", *BOTH, "--file", "missing", who="builder", status=2)
    assert dev.texts("team-lead") == []
    dev.atm(*command, "Here", *BOTH, "--copy", who="builder")
    (dev.project / "b.txt").write_text("edited")
    for path in dev.team().glob("share/*/*"):
        os.utime(path, (0, 0))
    dev.atm("gc", "--older-than", "0")
    assert attached(dev.texts("team-lead")[0]) == ["a", "b"]
    assert attached(dev.texts("builder")[0]) == ["a", "edited"]
