"""What scripts and other programs expect of any command."""

import json
import shutil

import pytest

LEAD = "team-lead"


def everything(world):
    found = [*world.home.rglob("*"), *(world.folder / "tmp").iterdir()]
    return {path: path.is_file() and path.read_bytes() for path in found}


def old_team(world, roster=True):
    folder = world.home / ".claude" / "teams" / "old"
    (folder / "inboxes").mkdir(parents=True)
    for name, tail in ((LEAD, "1111"), ("builder", "2222")):
        entry = {"from": "reviewer", "text": f"for {name}", "timestamp": "2026-03-01T09:30:00Z", "read": False}
        entry["message_id"] = f"01a2aba7-32e8-9873-8a72-40acf98c{tail}"
        (folder / "inboxes" / f"{name}.json").write_text(json.dumps([entry]))
    if roster:
        (folder / "config.json").write_text(json.dumps({"members": [LEAD, "builder"]}))
    return folder


@pytest.mark.parametrize("cache", ["behind", "missing"])
def test_a_dry_run_writes_nothing(dev, cache):
    dev.send("builder", "old")
    dev.atm("teams", "backup", "dev")
    dev.atm("read", who="builder")
    if cache == "missing":
        shutil.rmtree(dev.team() / "cache")
    dev.settings("")
    before = everything(dev)
    assert dev.json("clear", "builder", "--dry-run")["removed_total"] == 1
    for line in ("gc", "teams restore dev", "send builder hi --key k"):
        dev.atm(*line.split(), "--dry-run", who=LEAD)
    dev.atm("send", "nobody", "hi", "--dry-run", who=LEAD, status=3)
    assert everything(dev) == before


def test_a_dry_run_adopts_no_team(world):
    old_team(world)
    before = everything(world)
    run = world.atm("send", "builder@old", "hi", "--dry-run", who=LEAD)
    assert "would go to builder@old" in run.stdout and "not adopted yet" in run.stderr
    world.atm("send", "bulder@old", "hi", "--dry-run", who=LEAD, status=3)
    world.atm("clear", "builder@old", "--dry-run")
    world.atm("gc", "--team", "old", "--dry-run")
    assert everything(world) == before


def test_doctor_takes_a_roster_that_was_put_back_in_the_old_store(world):
    folder = old_team(world, roster=False)
    world.atm("teams", "import", "old")
    (folder / "config.json").write_text(json.dumps({"members": [LEAD, "builder"]}))
    assert f"to take it from {folder}" in world.atm("doctor", status=1).stdout
    world.atm("doctor", "--fix")
    assert [each["name"] for each in world.json("members")["members"]] == [LEAD, "builder"]


def test_the_id_that_read_prints_for_adopted_mail_can_be_shown(world):
    old_team(world)
    printed = world.atm("read", who="builder@old").stdout.partition("\n- ")[2].split()[0]
    assert world.json("show", printed, who="builder@old")["messages"][0]["text"] == "for builder"


def test_a_usage_error_is_in_the_audit_log(dev):
    dev.atm("send", "builder", "hi", "--bogus", who=LEAD, status=2)
    [event] = [each for each in dev.audit() if each["severity"] == "error"]
    assert (event["action"], event["fields"]["error_code"]) == ("send", "ATM_USAGE")


def test_stderr_logs_shows_the_fields_that_a_hook_reports(dev):
    report = json.dumps({"level": "info", "message": "paged", "fields": {"pager": "ops"}})
    dev.settings(f'[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = {json.dumps(["echo", report])}')
    assert '"pager":"ops"' in dev.atm("send", "builder", "hi", "--stderr-logs", who=LEAD).stderr


def test_crlf_is_stored_exactly_and_shown_as_line_ends(dev):
    dev.atm("send", "builder", "--stdin", who=LEAD, input="one\r\ntwo\rthree\r\n")
    assert dev.texts("builder") == ["one\r\ntwo\rthree\r\n"]
    assert dev.atm("read", who="builder").stdout.endswith("\n  one\n  two\\x0dthree\n")


def test_questions_with_no_other_text_are_each_shown_once(dev):
    asked = [{"id": name, "question": f"Which {name}?", "options": [f"{name}-a"]} for name in ("db", "port")]
    (dev.project / "q.json").write_text(json.dumps(asked))
    dev.atm("ask", "builder", "--questions", "q.json", "--no-wait", who=LEAD)
    shown = dev.atm("read", who="builder").stdout
    assert [shown.count(each) for each in ("Which db?", "Which port?", "[db-a]", "[port-a]")] == [1, 1, 1, 1]


def test_a_sqlite_without_fts5_is_named(dev):
    absent = "import atm.store.search as s; s._SCHEMA = s._SCHEMA.replace('fts5', 'fts0')"
    process = dev.python(f"{absent}; from atm.cli.main import run; run()", "search", "word")
    assert "FTS5 extension" in process.communicate()[1] and process.returncode == 2


def test_xdg_folders_are_honoured_unless_atm_home_is_set(dev):
    config, cache = dev.folder / "config", dev.folder / "cache"
    xdg = {"XDG_CONFIG_HOME": str(config), "XDG_CACHE_HOME": str(cache), "ATM_HOME": ""}
    dev.user_settings('[atm.aliases]\nusual = "builder"')
    assert list(dev.json("alias", env=xdg)["aliases"]) == ["usual"]
    (config / "atm").mkdir(parents=True)
    (config / "atm" / "config.toml").write_text('[atm.aliases]\nmoved = "builder"')
    assert list(dev.json("alias", env=xdg)["aliases"]) == ["moved"]
    assert list((cache / "atm").iterdir()) and not (dev.home / ".cache").exists()
    assert list(dev.json("alias", env=xdg | {"ATM_HOME": str(dev.home)})["aliases"]) == ["usual"]


def test_idle_notices_about_different_members_both_show(dev):
    for name in ("one", "two", "two"):
        dev.send("builder", json.dumps({"type": "idle_notification", "from": name}))
    assert [json.loads(each["text"])["from"] for each in dev.json("read", who="builder")["messages"]] == ["two", "one"]
