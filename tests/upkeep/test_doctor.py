import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.upkeep.support import cleared, kills
from tests.world import message, until

HOLDER = """
import fcntl, os, sys, time
with open(sys.argv[1], "w") as file:
    fcntl.flock(file, fcntl.LOCK_EX)
    print(os.getpid(), file=file, flush=True)
    time.sleep(600)
"""


def faults(world, *words):
    run = world.atm("doctor", "--json", *words, status=None)
    found = {each["code"]: each for each in run.json["findings"] if each["severity"] != "info"}
    assert run.returncode == any(each["severity"] == "error" for each in found.values())
    return found


def cure(world, code, *words):
    """Expect this finding, run the commands of its remedy in a shell, and expect none at all."""
    finding = faults(world, *words)[code]
    commands = re.findall("(?:`|To add it: )(.*?)(?:`|$)", finding["remediation"].replace("MEMBER...", "builder"))
    assert commands
    for command in commands:
        subprocess.run(command, shell=True, env=world.env, cwd=world.project, check=True, capture_output=True)
    assert faults(world, *words) == {}
    return finding


def hook(world, content="#!/bin/sh\n", mode=0o700):
    (world.project / "a hook").write_bytes(content.encode())
    (world.project / "a hook").chmod(mode)
    world.settings('[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["./a hook"]')


def test_a_healthy_team_has_the_keys_of_the_rust_atm(dev):
    dev.settings('team_members = ["reviewer"]')
    before = dev.snapshot()
    report = dev.json("doctor", "--team", "dev")
    assert report["summary"]["status"] == "healthy"
    assert report["summary"].keys() == {"status", "message", "info_count", "warning_count", "error_count"}
    assert report["environment"].keys() == {"atm_home", "atm_team", "atm_identity", "team_override"}
    assert report["observability"]["logging_state"] == report["observability"]["query_state"] == "healthy"
    assert [each["name"] for each in report["member_roster"]["members"]] == ["team-lead", "reviewer", "builder"]
    text = dev.atm("doctor").stdout
    assert text.startswith("Doctor status: healthy\n") and ".atm.toml sets default_team, team_members" in text
    assert dev.snapshot() == before


def test_an_empty_home_stays_empty(world):
    assert "member_roster" not in world.json("doctor", "--fix")
    assert list(world.home.iterdir()) == []


def test_with_no_team_in_view_it_checks_them_all(dev):
    dev.atm("init", "qa")
    (dev.project / ".atm.toml").unlink()
    dev.append("team-lead", b"junk\n", team="qa")
    assert faults(dev, "--team", "dev") == {}
    cure(dev, "ATM_WARNING_MAILBOX_RECORD_SKIPPED")


def test_broken_settings_and_roster_are_findings(dev):
    dev.settings("oops")
    (dev.team() / "config.json").write_text("{")
    dev.append("builder", b"junk\n")
    assert faults(dev).keys() == {
        "ATM_CONFIG_PARSE_FAILED",
        "ATM_CONFIG_TEAM_PARSE_FAILED",
        "ATM_WARNING_MAILBOX_RECORD_SKIPPED",
    }
    dev.settings("")
    dev.atm("doctor", "--fix", who="builder", status=1)
    assert (dev.team() / "config.json").read_text() == "{"
    cure(dev, "ATM_CONFIG_TEAM_PARSE_FAILED")


@pytest.mark.parametrize("source", ["last known", "backup", "nothing"])
def test_a_missing_config_returns_without_outsiders_or_removed_members(dev, source):
    if source == "backup":
        dev.atm("teams", "backup", "dev")
    dev.send("builder", "hello", who="script")
    dev.atm("read", who="builder")
    dev.atm("teams", "remove-member", "dev", "reviewer")
    (dev.team() / "config.json").unlink()
    if source != "last known":
        (dev.team() / "config.last.json").unlink()
    cure(dev, "ATM_CONFIG_TEAM_MISSING")
    assert [each["name"] for each in dev.json("members")["members"]] == ["team-lead", "builder"]


def test_missing_inboxes_and_folders(dev):
    shutil.rmtree(dev.team() / "inboxes")
    assert cure(dev, "ATM_MAILBOX_MISSING")["severity"] == "error"
    dev.append("builder", *cleared(message()))
    saved = dev.inbox("builder").read_bytes()
    dev.atm("teams", "backup", "dev")
    dev.inbox("builder").unlink()
    cure(dev, "ATM_MAILBOX_MISSING")
    shutil.rmtree(dev.team())
    cure(dev, "ATM_TEAM_NOT_FOUND", "--team", "dev")
    assert dev.inbox("builder").read_bytes() == saved


def test_an_unfinished_restore(dev):
    dev.atm("teams", "backup", "dev")
    next(kills(dev, ["teams", "restore", "dev"], ["/^unlink"], lambda: None))
    cure(dev, "ATM_WARNING_RESTORE_IN_PROGRESS")


def test_damage_is_quarantined_and_cleared_mail_is_left(dev):
    dev.append("builder", *cleared(message("cleared")), b"junk\n", b'{"torn')
    assert "2 damaged lines; line 4" in cure(dev, "ATM_WARNING_MAILBOX_RECORD_SKIPPED")["message"]
    assert [each.read_bytes() for each in dev.team().glob("quarantine/*")] == [b'junk\n{"torn']
    assert dev.records("builder")[1]["text"] == "cleared"
    dev.append("builder", {"v": 2, "type": "message"})
    assert faults(dev, "--fix").keys() == {"ATM_WARNING_NEWER_FORMAT"}


def test_an_index_that_hides_mail(dev):
    dev.append("builder", message("hidden"))
    dev.mail("builder")
    with closing(sqlite3.connect(dev.team() / "cache" / "builder.index.db")) as db, db:
        db.execute("DELETE FROM messages")
    assert dev.texts("builder") == []
    assert "ATM_INDEX_MISMATCH" in faults(dev)
    assert [each["code"] for each in dev.json("doctor", "--fix")["fixed"]] == ["ATM_INDEX_MISMATCH"]
    assert dev.texts("builder") == ["hidden"]


def test_a_held_lock_and_then_a_stale_one(dev):
    path = dev.team() / "inboxes" / "builder.jsonl.lock"
    path.touch(0o600)
    holder = dev.python(HOLDER, path)
    until(path.read_text)
    assert f"`kill {holder.pid}`" in faults(dev, "--fix")["ATM_MAILBOX_LOCK_TIMEOUT"]["remediation"]
    holder.terminate()
    holder.wait()
    inode = path.stat().st_ino
    cure(dev, "ATM_WARNING_STALE_MAILBOX_LOCK")
    assert path.stat().st_ino == inode


def test_permissions_and_links(dev):
    dev.inbox("builder").chmod(0o666)
    cure(dev, "ATM_WARNING_PERMISSIONS_LOOSE")
    dev.inbox("builder").parent.chmod(0)
    cure(dev, "ATM_PERMISSIONS_DENIED")
    os.mkfifo(dev.inbox("pipe"))
    cure(dev, "ATM_FILE_POLICY_REJECTED")


def test_names_in_the_settings(dev):
    dev.settings('[atm.aliases]\nghost = "nobody"')
    cure(dev, "ATM_WARNING_ALIAS_BROKEN")
    dev.settings('team_members = ["tester"]')
    cure(dev, "ATM_WARNING_BASELINE_MEMBER_MISSING")
    dev.settings('[atm.groups]\nall = ["builder", "writer"]')
    cure(dev, "ATM_WARNING_GROUP_BROKEN")
    dev.settings('identity = "builder"\nack_polcy = "all"')
    assert faults(dev).keys() == {"ATM_WARNING_IDENTITY_DRIFT", "ATM_WARNING_CONFIG_KEY_IGNORED"}


def test_a_full_inbox(dev):
    dev.settings("[atm.limits]\nmax_open = 1")
    dev.append("builder", message(requires_ack=True, sender="script"))
    cure(dev, "ATM_INBOX_FULL")


def test_hook_scripts(dev):
    hook(dev, mode=0o600)
    cure(dev, "ATM_WARNING_HOOK_EXECUTION_FAILED")
    dev.user_settings('[atm]\nhook_trust = "approved"')
    cure(dev, "ATM_WARNING_HOOK_SKIPPED")
    for content, cause in (("#!/bin/sh\r\n", "CRLF"), ("#!/no/such/shell\n", "interpreter")):
        hook(dev, content)
        assert cause in faults(dev)["ATM_WARNING_HOOK_EXECUTION_FAILED"]["message"]
