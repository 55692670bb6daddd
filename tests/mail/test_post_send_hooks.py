import json
import os
import signal
import subprocess

import pytest

LEAD = "team-lead"


def install(world, script, recipient="*"):
    path = world.project / "scripts" / "hook.sh"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    world.settings(f'[[atm.post_send_hooks]]\nrecipient = "{recipient}"\ncommand = ["scripts/hook.sh", "$HOME; x"]')
    return path


def payloads(world):
    path = world.project / "calls"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


RECORD = 'printf "%s\\n" "$ATM_POST_SEND" >> calls'


def test_hooks_run_after_sends_and_acks(dev):
    install(dev, f'{RECORD}; printf %s "$1" > argument; cat > input')
    message_id = dev.send("builder", "hi", "--task-id", "T-1", cwd=dev.project / "scripts", input="not for the hook")
    dev.atm("read", "--ack", who="builder")
    sent, acked = payloads(dev)
    assert sent == {
        **{"from": "team-lead@dev", "to": "builder@dev", "sender": LEAD, "recipient": "builder", "team": "dev"},
        **{"message_id": message_id, "requires_ack": True, "is_ack": False, "task_id": "T-1"},
        "hook_match": {"recipient": True, "sender": False},
        **{"kind": "message", "summary": "hi"},
    }
    assert (acked["is_ack"], acked["to"], acked["requires_ack"]) == (True, "team-lead@dev", False)
    assert (dev.project / "argument").read_text() == "$HOME; x" and (dev.project / "input").read_text() == ""


def test_only_matching_and_new_mail_runs_a_hook(dev):
    install(dev, RECORD, "Builder")
    dev.send("reviewer", "other")
    dev.send("builder", "dry", "--dry-run")
    for _ in range(2):
        dev.send("builder", "once", "--key", "k")
    assert len(payloads(dev)) == 1


def test_the_rust_1_0_keys(dev):
    install(dev, RECORD).rename(dev.project / "hook.sh")
    dev.settings(
        'post_send_hook = ["hook.sh"]\npost_send_hook_senders = ["reviewer"]\npost_send_hook_recipients = ["builder"]'
    )
    for sender, to in (("reviewer", "builder"), ("reviewer", LEAD), (LEAD, "reviewer")):
        dev.send(to, "hi", who=sender)
    assert [each["hook_match"] for each in payloads(dev)] == [
        {"recipient": True, "sender": True},
        {"recipient": False, "sender": True},
    ]


def test_a_hook_finds_the_message_stored_and_the_lock_free(dev):
    install(dev, "atm read --ack --as builder > seen", "builder")
    assert dev.atm("send", "builder", "already there", who=LEAD).stderr == ""
    assert "already there" in (dev.project / "seen").read_text()


@pytest.mark.parametrize(
    ("script", "warning"),
    [("echo why >&2; exit 3", "exited unsuccessfully"), (None, "failed to start"), ("sleep 600", "timed out after 5s")],
)
def test_a_failure_is_a_warning(dev, script, warning):
    path = install(dev, script)
    if script is None:
        path.unlink()
    run = dev.atm("send", "builder", "hi", "--json", who=LEAD)
    assert f"warning: post-send hook {warning}" in run.stderr and warning in run.json["warnings"][0]
    assert dev.texts("builder") == ["hi"]


def test_a_child_left_running_holds_nothing_up(dev):
    install(dev, "sleep 600 & echo $! > child")
    assert dev.atm("send", "builder", "hi", who=LEAD).stderr == ""
    os.kill(int((dev.project / "child").read_text()), signal.SIGKILL)


def test_a_hooks_report_goes_to_the_audit_log(dev):
    install(dev, """echo '{"level":"warn","message":"paged","fields":{"n":1}}'""")
    assert "WARN atm.command post_send paged" in dev.atm("--stderr-logs", "send", "builder", "hi", who=LEAD).stderr


def test_a_file_that_anyone_may_write_needs_approval(dev):
    install(dev, RECORD)
    (dev.project / ".atm.toml").chmod(0o666)
    assert "atm trust" in dev.atm("send", "builder", "hi", who=LEAD).stderr
    assert payloads(dev) == []


def test_approval_is_tied_to_content_and_shared_by_worktrees(dev):
    script = install(dev, f"cd {dev.project}; {RECORD}")
    dev.user_settings('[atm]\nhook_trust = "approved"')
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "x"], ["worktree", "add", "../tree"]):
        subprocess.run([*git, *words], cwd=dev.project, env=dev.env, check=True, capture_output=True)
    dev.send("builder", "unapproved")
    assert payloads(dev) == []
    dev.atm("trust")
    dev.send("builder", "approved", cwd=dev.folder / "tree")
    assert len(payloads(dev)) == 1
    script.write_text(script.read_text() + "# changed\n")
    assert "atm trust" in dev.atm("send", "builder", "changed", who=LEAD).stderr
    assert len(payloads(dev)) == 1


def test_an_alert_raised_in_passing_runs_no_unapproved_hook(dev):
    dev.send("builder", "late", "--due", "0")
    install(dev, RECORD)
    dev.atm("status")
    assert dev.mail(LEAD)[0]["atmAlertKind"] == "overdue" and payloads(dev) == []
