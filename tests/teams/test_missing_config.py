import pytest

from tests.world import finish

LEAD = "team-lead"


@pytest.fixture
def config(dev):
    path = dev.team() / "config.json"
    saved = path.read_bytes()
    path.unlink()
    return path, saved


def alerts(world):
    return [each for each in world.mail("team-lead@dev") if each.get("atmAlertKind") == "missing_team_config"]


def test_one_alert_for_each_outage(dev, config):
    path, saved = config
    for sender in [dev.start("send", "builder", f"m{number}", who="reviewer") for number in range(16)]:
        assert "team config is missing" in finish(sender).stderr
    [alert] = alerts(dev)
    assert (alert["from"], alert["missingConfigPath"]) == ("atm-identity-missing", str(path))
    assert len(dev.texts("builder")) == 16
    path.write_bytes(saved)
    assert dev.atm("send", "builder", "found", who="reviewer").stderr == ""
    path.unlink()
    dev.send("builder", "lost again", who="reviewer")
    assert len(alerts(dev)) == 2


def test_only_existing_inboxes_get_mail(dev, config):
    assert dev.json("send", "stranger", "hi", who=LEAD, status=3)["error"]["code"] == "ATM_CONFIG_TEAM_MISSING"
    assert not dev.inbox("stranger").exists()


def test_read_and_ack_keep_working(dev, config):
    dev.send("builder", "task", "--task-id", "T-1")
    assert len(dev.json("read", "--ack", who="builder")["acked"]) == 1
    assert [each["kind"] for each in dev.json("read", who=LEAD)["messages"]] == ["ack", "notice"]


def test_no_lead_inbox_is_made_for_the_alert(dev, config):
    dev.inbox(LEAD).unlink()
    dev.send("builder", "hi", who="reviewer")
    assert not dev.inbox(LEAD).exists()


@pytest.mark.parametrize("damage", ["empty", "junk", "folder", "link"])
def test_damaged_alert_state_changes_nothing(dev, config, damage):
    mark = dev.team() / "missing-config.alert"
    {
        "empty": mark.touch,
        "junk": lambda: mark.write_bytes(b"\xff" * 5000),
        "folder": mark.mkdir,
        "link": lambda: mark.symlink_to("/nowhere"),
    }[damage]()
    for text in ("one", "two"):
        dev.send("builder", text, who="reviewer")
    assert len(alerts(dev)) == 1
    config[0].write_bytes(config[1])
    dev.send("builder", "three", who="reviewer")
    assert not mark.exists() and not mark.is_symlink()


def test_a_broken_config_is_an_error_and_never_a_fallback(dev):
    (dev.team() / "config.json").write_text('{\n  "members": [\n    "builder" "x"]}')
    before = dev.snapshot()
    assert "config.json: line 3, column 15" in dev.atm("send", "builder@dev", "hi", who=LEAD, status=2).stderr
    assert dev.snapshot() == before


def test_init_during_an_outage_keeps_the_old_members(dev, config):
    assert dev.json("init", "dev")["members"] == [LEAD, "builder", "reviewer"]


def test_an_outside_sender_can_still_be_answered(dev, config):
    dev.atm("reply", dev.send("builder", "hi", who="script"), "hello", who="builder")
    assert dev.texts("script") == ["hello"]
