"""The quick ways in which tests run atm stand in faithfully for the real command."""

import os
import subprocess

import pytest


@pytest.mark.parametrize(
    "words",
    [
        ("send", "builder", "é", "--stdin", "--dry-run"),
        ("send", "builder", b"\xff"),
        ("send", "nobody", "hello"),
        ("members", "--json"),
        ("read", "--no-such-flag"),
        ("tasks", "--help"),
    ],
)
def test_a_forked_command_does_what_the_real_one_does(dev, words):
    forked, real = (dev.atm(*words, who="team-lead", input="piped", status=None, real=each) for each in (False, True))
    assert (forked.returncode, forked.stdout, forked.stderr) == (real.returncode, real.stdout, real.stderr)
    assert forked.stdout or forked.stderr


def test_a_command_that_hangs_is_ended_and_the_next_one_runs(dev):
    with pytest.raises(subprocess.TimeoutExpired):
        dev.atm("read", "--timeout", "600", who="builder", timeout=0.2)
    assert dev.texts("builder") == []


def test_a_client_sees_only_the_scratch_home(dev, monkeypatch):
    monkeypatch.setenv("ATM_TEAM", "elsewhere")
    lead, builder = dev.client("team-lead"), dev.client("builder")
    lead.send("builder", "hello")
    assert [(each.sender.name, each.text) for each in builder.read().messages] == [("team-lead", "hello")]
    assert dev.texts("builder") == ["hello"]
    assert os.path.expanduser("~") == str(dev.home)
