"""Both directions of the link, with the real Claude Code client and the mock model."""

import json

from tests.agents.clients import Island
from tests.world import until

TEAMS = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}


def times_shown(island, marker):
    """The most that any one conversation holds of teammate messages with this body."""
    return max(request.count(f"\\n{marker}\\n</teammate-message>") for request in island.model.requests())


def test_mail_and_sendmessage_cross_and_outlive_the_session(dev):
    with Island(dev) as island:
        island.model.script(
            {"shell": "atm teams link dev"},
            {"tool": "SendMessage", "input": {"to": "builder", "message": "FROM-CLAUDE", "summary": "hello"}},
            {"tool": "Agent", "input": {"name": "worker", "description": "helps", "prompt": "Stand by"}},
        )
        pane = island.terminal(*island.interactive("claude"), who="team-lead", env=TEAMS)
        island.prompt(pane, "claude", "link up")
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
