"""Both directions of the link, with the real Claude Code client and the mock model."""

import json

from tests.interop.stores import Store
from tests.world import until

TEAMS = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}


def times_shown(island, marker):
    """The most that any one conversation holds of teammate messages with this body."""
    return max([0, *(each.count(f"\\n{marker}\\n</teammate-message>") for each in island.model.requests())])


def test_mail_and_sendmessage_cross_and_outlive_the_session(dev, island):
    island.model.script(
        {"shell": "atm teams link dev"},
        {"tool": "SendMessage", "input": {"to": "builder", "message": "FROM-CLAUDE", "summary": "hello"}},
        {"tool": "Agent", "input": {"name": "worker", "description": "helps", "prompt": "Stand by"}},
    )
    pane = island.terminal(*island.interactive("claude"), who="team-lead", env=TEAMS)
    island.prompt(pane, "claude", "link up")
    until((dev.team() / "link" / "claude.json").exists, 120)  # a wait watches only the links that it began with
    arrived = dev.json("read", "--timeout", "120", who="builder", timeout=150)["messages"]
    assert [(each["from"], each["text"]) for each in arrived] == [("team-lead", "FROM-CLAUDE")]

    [config] = (dev.home / ".claude" / "teams").glob("*/config.json")
    until(lambda: "worker" in [each["name"] for each in json.loads(config.read_text())["members"]], 120)
    for name in ("worker", "team-lead"):
        sent = dev.json("send", name, f"FOR-{name}", "--wait", "read", who="builder")
        assert sent["delivery"] == "hooked"
        until(lambda name=name: times_shown(island, f"FOR-{name}"), 120)
        assert dev.json("read", who=name)["count"] == 0
    assert times_shown(island, "FOR-worker") == times_shown(island, "FOR-team-lead") == 1

    pane.tmux.run("kill-pane", "-t", pane.id)
    until(lambda: not config.parent.exists(), 120)
    assert dev.texts("builder") == ["FROM-CLAUDE"] and dev.texts("worker") == ["FOR-worker"]
    assert "worker" in dev.atm("members").stdout


def test_the_idle_notices_of_a_teammate_collapse_for_a_lead_that_is_ours(dev, island):
    Store(dev, "proj", [{"name": name, "agentId": f"{name}@proj"} for name in ("team-lead", "bob")])
    dev.atm("teams", "link", "dev", "proj")

    def notices():
        dev.atm("status")
        return [each["text"] for each in dev.records("team-lead") if "idle_notification" in each.get("text", "")]

    joining = ["--agent-id", "bob@proj", "--agent-name", "bob", "--team-name", "proj"]
    island.terminal(*island.interactive("claude"), *joining, env=TEAMS).until("❯")
    for turn in (1, 2):
        dev.send("bob", f"TURN-{turn}", "--wait", "read")
        until(lambda turn=turn: times_shown(island, f"TURN-{turn}") and len(notices()) >= turn, 120)
    latest = notices()[-1]
    assert [each["text"] for each in dev.json("read", who="team-lead")["messages"]] == [latest]
