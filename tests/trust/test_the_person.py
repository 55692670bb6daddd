"""Who may be `human`."""

import os

import pytest

from tests.world import ATM, finish

AGENT = {"CLAUDECODE": "1"}


@pytest.mark.parametrize("words", ["reply {} yes", "ack {} yes", "tasks done {} yes", "tasks fail {} no", "clear"])
def test_an_agent_does_not_answer_for_the_person(dev, words):
    asked = dev.json("ask", "human", "Deploy?", "--option", "yes", "--no-wait", who="builder")["message_id"]
    dev.atm(*words.format(asked).split(), "--as", "human", who="builder", env=AGENT, status=None)
    assert "Deploy?" in dev.atm("tasks").stdout and "0 decisions" in dev.atm("report").stdout
    assert all("not the person's answer" in each for each in dev.texts("builder") if "yes" in each)
    dev.atm("wait", asked, "--timeout", "0", who="builder", status=4)
    dev.atm("reply", asked, "yes", who="human")
    assert "| yes | human |" in dev.atm("report").stdout


def at_terminal(world, *command, status=0, env=None):
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen:
        done = finish(world.spawn(command, env=env, stdin=theirs, stderr=theirs), status)
        os.write(theirs, b".")
        said = screen.read(4096).decode()
        os.close(theirs)
    return done.stdout, said


def test_at_a_terminal_a_command_with_no_identity_is_the_persons(dev):
    assert "you act as human" in at_terminal(dev, ATM, "send", "builder", "Hello")[1]
    assert dev.mail("builder")[0]["from"] == "human"
    assert "human" not in at_terminal(dev, ATM, "read", "builder")[1] + at_terminal(dev, ATM, "status")[1]
    assert "builder" in at_terminal(dev, ATM, "whoami", env={"ATM_IDENTITY": "builder"})[0]


def test_scripts_and_agents_are_refused(dev):
    (dev.project / "script.sh").write_text("atm send builder Hello || exit")
    at_terminal(dev, "sh", "-e", "script.sh", status=2)
    at_terminal(dev, ATM, "send", "builder", "Hello", env=AGENT, status=2)
    dev.atm("send", "builder", "Hello", status=2)
    assert dev.texts("builder") == []
