"""A project's post-send hook that an agent could have written."""

import json
import shutil

import pytest

from atm.agents import adapters
from tests.world import finish, until


def hook(*command, to="*"):
    return f'[[atm.post_send_hooks]]\nrecipient = "{to}"\ncommand = {json.dumps(command)}\n'


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def runs(world, name="ran"):
    """Whether the person's mail makes a hook write that file."""
    (world.project / name).unlink(missing_ok=True)
    world.send("builder", "hi", who="human")
    return (world.project / name).exists()


def finish_task(world, name):
    """Given by an agent, whose own command runs no unapproved hook."""
    world.send("packer", "Pack", "--task-id", name, env={"CLAUDECODE": "1"})
    world.atm("wait", name, who="team-lead", env={"CLAUDECODE": "1"})


def test_a_worker_keeps_the_hooks_that_it_started_with(dev):
    script(dev.project / "old.sh", 'echo x >> "$1"')
    dev.settings(old := hook("./old.sh", "count", to="team-lead"))
    dev.atm("teams", "add-member", "dev", "packer")
    worker = dev.start("work", "packer", "--", "sh", "-c", "atm send reviewer Packing")

    def heard(name, lines):
        finish_task(dev, name)
        while not worker.stdout.readline().count("done"):
            pass
        assert len((dev.project / "count").read_text().split()) == lines

    heard("one", 2)
    dev.settings(old + hook("touch", "ran"))
    heard("two", 4)
    script(dev.project / "old.sh", "touch ran")
    heard("three", 4)
    assert not (dev.project / "ran").exists()
    dev.atm("trust")
    finish_task(dev, "four")
    assert (dev.project / "ran").exists()


def test_so_does_a_python_program(dev):
    client = dev.client("team-lead")
    client.send("builder", "one")
    dev.settings(hook("touch", "ran"))
    assert "changed since this command started" in client.send("builder", "two").warnings[0]
    assert not (dev.project / "ran").exists()
    dev.client("team-lead").send("builder", "three")
    assert (dev.project / "ran").exists()


def test_so_does_a_command_that_waits(dev):
    (dev.project / "notify").write_text("true")
    dev.settings(hook("sh", "notify", to="team-lead"))
    waiting = dev.start("read", "--ack", "--timeout", "60s", who="builder")
    until(lambda: any(each["presence"] != "offline" for each in dev.json("status")["members"]))
    (dev.project / "notify").write_text("touch ran")
    dev.send("builder", "Work", "--task-id", "T-1")
    assert "atm trust" in finish(waiting).stderr and not (dev.project / "ran").exists()


@pytest.mark.parametrize("scope", [[], ["--user"]], ids=["project", "user"])
@pytest.mark.parametrize("client", adapters.NAMES)
def test_with_a_client_set_up_the_persons_own_mail_needs_approval(dev, client, scope):
    dev.settings(hook("touch", "ran"))
    dev.atm("setup", client, *scope)
    for each in dev.project.glob(".*/"):  # as an agent that may edit can
        if each.is_dir():
            shutil.rmtree(each)
    assert not runs(dev)
    dev.atm("setup", client, *scope, "--remove")
    assert runs(dev)


def test_a_set_up_counts_in_the_whole_project_and_in_no_other(dev):
    dev.atm("setup", "claude")
    for folder in (dev.project / "sub", dev.folder / "other"):
        folder.mkdir()
        (folder / ".atm.toml").write_text(hook("touch", "ran"))
        dev.send("builder", "hi", cwd=folder)
    assert [path.parent.name for path in dev.folder.rglob("ran")] == ["other"]
    dev.settings(hook("touch", "ran"))
    assert "ATM_WARNING_HOOK_SKIPPED" in dev.atm("doctor", "--json", status=None).stdout
    dev.atm("trust")
    assert runs(dev)


@pytest.mark.parametrize(
    "line",
    [
        "my/notify.sh; true",
        "true&&my/notify.sh|cat",
        "(sh <my/notify.sh)",
        'echo "$(my/notify.sh)"',
        "echo `my/notify.sh`",
        '"$PWD/my/notify.sh"',
        "cd my && ./notify.sh",
        "sh -c 'true;my/notify.sh'",
        "'my'/notify\\.sh",
    ],
)
def test_an_approval_covers_a_script_inside_a_shell_line(dev, line):
    dev.user_settings('[atm]\nhook_trust = "approved"')
    script(path := dev.project / "my/notify.sh", f"touch {dev.project}/ran")
    dev.settings(hook("sh", "-c", line))
    dev.atm("trust")
    assert runs(dev)
    path.write_text(path.read_text() + "true\n")
    assert not runs(dev)


@pytest.mark.parametrize(
    "command", [["sh", "-c", "echo x >> out; touch ran"], ["sh", "-c", "echo x | tee -a $0 >ran", "a.jsonl"]]
)
def test_an_approval_outlasts_the_hooks_own_output(dev, command):
    dev.user_settings('[atm]\nhook_trust = "approved"')
    dev.settings(hook(*command))
    dev.atm("trust")
    assert [runs(dev), runs(dev)] == [True, True]


def test_a_hook_that_is_skipped_for_an_alert_says_so(dev):
    dev.settings(hook("touch", "ran"))
    (dev.team() / "config.json").unlink()
    said = dev.atm("send", "builder", "hi", who="reviewer").stderr
    assert "skipped for the missing_team_config alert to team-lead@dev" in said and (dev.project / "ran").exists()


def test_check_and_setup_come_from_the_person_or_are_approved(dev):
    code = "from atm import wiring; from atm.teams.trust import shell_lines as s; print(*s(wiring.new_caller(), {}))"

    def lines(typed="", status=0):
        done = finish(dev.python(code.format(typed)), status)
        return done.stdout.strip() or done.stderr

    assert lines() == "None None"
    dev.user_settings('[atm.land]\ncheck = "mine"')
    assert lines() == "mine None"
    (dev.project / "check.sh").write_text("true")
    dev.settings('[atm.land]\ncheck = "sh check.sh"\n[atm.worktrees]\nsetup = "uv sync"')
    assert "check command that `atm trust` has not approved: sh check.sh" in lines(status=1)
    assert "setup command that `atm trust` has not approved: uv sync" in lines("check='typed'", status=1)
    assert lines("check='typed', setup=''") == "typed None"
    assert "land.check: sh check.sh\n  worktrees.setup: uv sync" in dev.atm("trust").stdout
    (dev.project / "check.sh").write_text("the agents' work")
    assert lines() == "sh check.sh uv sync"
    dev.settings('[atm.land]\ncheck = "uv sync"')
    assert "has not approved" in lines(status=1)
