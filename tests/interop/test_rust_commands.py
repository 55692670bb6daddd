"""Scripts written for the Rust atm: each of its flags is accepted, and each key that it printed is still there."""

import json
import select

import pytest

from tests.interop.stores import an_id, rust_home
from tests.world import until

SEND = "action team agent sender outcome message_id requires_ack summary"
READ = "action team agent selection_mode history_collapsed mutation_applied count messages bucket_counts"
MESSAGE = "bucket class from text timestamp read source_team summary message_id"
CLEAR = "action team agent removed_total remaining_total removed_by_class"
MEMBER = "name agent_id agent_type model joined_at tmux_pane_id cwd extra"
EVENT = "timestamp severity service target action message fields"
FIELDS = "agent command dry_run requires_ack sender team"


def has(found, keys):
    assert set(keys.split()) - found.keys() == set()
    return found


@pytest.fixture
def moved(world):
    rust_home(world, "1.1")
    world.env |= {"ATM_IDENTITY": "builder", "ATM_TEAM": "dev"}
    return world


def test_global_options(moved):
    for flag in ("-V", "--version"):
        assert moved.atm(flag).stdout.startswith("atm ")
    assert "send" in moved.atm("-h").stdout and "--requires-ack" in moved.atm("send", "--help").stdout
    for words in (["--stderr-logs", "send", "reviewer", "hi"], ["send", "reviewer", "--stderr-logs", "--", "-x"]):
        assert "INFO atm.command send" in moved.atm(*words).stderr
    moved.atm("send", "reviewer", "hi", "--team", "dev", "--team", "dev", status=2)


def test_send(moved):
    (moved.project / "notes.txt").write_text("notes")
    flags = ["--from", "reviewer", "--team", "audit", "--summary", "S", "--requires-ack", "--task-id", "T-9"]
    sent = has(moved.json("send", "auditor", "hello", *flags), f"{SEND} task_id")
    assert [sent[key] for key in ("team", "sender", "summary", "outcome")] == ["audit", "reviewer", "S", "sent"]
    has(moved.json("send", "auditor@audit", "--stdin", input="piped"), SEND)
    has(moved.json("send", "reviewer", "--file", "notes.txt"), SEND)
    has(moved.json("send", "reviewer", "see this", "--file", "notes.txt"), SEND)
    assert has(moved.json("send", "reviewer", "dry", "--dry-run"), f"{SEND} message dry_run")["outcome"] == "dry_run"
    assert moved.atm("send", "reviewer", "plain").stdout.startswith("Sent to reviewer@dev [message_id: ")


def test_read(moved):
    calls = {
        "--all --no-mark": "all",
        "builder@dev --unread-only --no-mark --since-last-seen": "unread_only",
        "builder --team dev --as reviewer --pending-ack-only": "pending_ack_only",
        "--history --no-since-last-seen --no-update-seen --no-mark": "actionable_with_history",
        "--limit 1 --since 2026-01-01T00:00:00+01:00 --from team-lead --timeout 0": "actionable",
    }
    for words, mode in calls.items():
        read = has(moved.json("read", *words.split()), READ)
        assert read["selection_mode"] == mode and read["messages"]
        has(read["bucket_counts"], "unread pending_ack history")
        for message in read["messages"]:
            has(message, f"{MESSAGE} metadata")
    accepted, assigned, *_ = moved.mail("builder")
    has(accepted, "acknowledgedAt taskId")
    has(assigned, "pendingAckAt taskId")


def test_ack_and_clear(moved):
    acked = moved.json("ack", an_id(2).upper().replace("-", ""), "on it", "--team", "dev", "--as", "builder")
    has(acked, "action team agent message_id task_id reply_target reply_message_id reply_text")
    assert acked["reply_target"] == "team-lead@dev"
    for words in ("builder --as reviewer --team dev --older-than 1s --idle-only --dry-run", ""):
        cleared = has(moved.json("clear", *words.split()), CLEAR)
        has(cleared["removed_by_class"], "acknowledged read")
    assert cleared["removed_total"] == 1


def test_teams_and_members(moved):
    has(has(moved.json("teams"), "action team teams")["teams"][0], "name member_count")
    flags = ["--agent-type", "coder", "--model", "m", "--cwd", "/srv", "--pane-id", "7"]
    has(moved.json("teams", "add-member", "dev", "newcomer", *flags), "action team member created_inbox")
    members = has(moved.json("members", "--team", "dev"), "team members")["members"]
    assert [has(each, MEMBER)["tmux_pane_id"] for each in members] == ["", "", "", "%7"]
    path = has(moved.json("teams", "backup", "dev"), "action team backup_path")["backup_path"]
    planned = "action team backup_path dry_run would_restore_members would_restore_inboxes would_restore_tasks"
    has(moved.json("teams", "restore", "dev", "--from", path, "--dry-run"), planned)
    has(
        moved.json("teams", "restore", "dev"),
        "action team backup_path members_restored inboxes_restored tasks_restored",
    )


def test_doctor(moved):
    report = moved.json("doctor", "--team", "dev")
    has(report, "summary findings recommendations environment member_roster observability")
    has(report["summary"], "status message info_count warning_count error_count")
    has(report["findings"][0], "severity code message remediation")
    has(report["environment"], "atm_home atm_team atm_identity team_override")
    has(has(report["member_roster"], "team members")["members"][0], MEMBER)
    has(report["observability"], "active_log_path logging_state query_state detail")


def test_log(moved):
    moved.atm("send", "reviewer", "hi", "--task-id", "T-9")
    moved.atm("send", "nobody", "hi", status=3)
    flags = ["--level", "info", "--level", "warn", "--match", "command=send", "--match", "dry_run=false"]
    for words in (["snapshot", "--since", "2026-01-01T00:00:00Z"], ["filter", "--since", "1h", "--limit", "5"]):
        [event] = has(moved.json("log", *words, *flags), "records truncated")["records"]
        has(has(event, EVENT)["fields"], f"{FIELDS} message_id task_id")
    [failure] = moved.json("log", "filter", "--level", "error")["records"]
    has(has(failure, EVENT)["fields"], "command error_code error_message")
    moved.atm("log", "filter", status=2)

    tail = moved.start("log", "tail", *flags, "--since", "1h", "--limit", "9", "--poll-interval-ms", "10", "--json")
    until(lambda: moved.send("reviewer", "again") and select.select([tail.stdout], [], [], 0.2)[0])
    has(has(json.loads(tail.stdout.readline()), EVENT)["fields"], FIELDS)
