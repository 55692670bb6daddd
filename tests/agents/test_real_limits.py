"""The real clients at a usage limit, an overload and a failed login."""

import time

import pytest

from atm.agents.sessions.presence import summary
from tests.agents.hooks import presence
from tests.agents.test_pauses import end_of_pause_comes, happened, member, team_of
from tests.agents.test_real_delivery import terminal
from tests.agents.test_team_alerts import alerts
from tests.world import until


def at_work(world, island, client, trouble):
    """With a task accepted and no mail unread, its first request meets the trouble."""
    if client == "claude":
        island.subscribe()
    world.atm("setup", client)
    world.send("builder", "Work", "--task-id", "T-1")
    world.atm("read", "--ack", who="builder")
    island.model.script(trouble, {"shell": "atm tasks done T-1 finished"})
    pane = terminal(island, client, *(word.replace("flash", "pro") for word in island.interactive(client)))
    if client == "gemini":  # its trouble is read from its screen
        pane.tmux.run("resize-window", "-t", pane.id, "-x", "38")
    until(lambda: presence(world) == "blocked", 240)
    return pane


def is_done(world):
    return world.json("show", "T-1")["task"]["state"] == "done"


@pytest.mark.parametrize("client", ["claude", "codex", "kimi"])
def test_a_member_goes_on_at_the_reset(dev, island, client):
    at_work(dev, island, client, {"limit": 40})
    shown = member(dev)
    assert shown["reason"] == "usage limit" and shown["until"]
    assert dev.json("tasks", "add", "next", who="team-lead")["tasks"][0]["state"] == "ready"
    dev.send("builder", "Early")
    until(lambda: is_done(dev), 240)
    refused = island.model.refusals({"kimi": "chat"}.get(client, client))
    assert refused[-1] - refused[0] < 5 and len(alerts(dev, "blocked")) == 1
    assert bool(alerts(dev, "resumed", "builder")) == (client == "codex")  # the others resume by themselves
    until(lambda: happened(dev) == [("pause", "builder", "limit"), ("pause_end", "builder", "limit")])


@pytest.mark.parametrize(
    ("client", "kind", "reason"),
    [
        ("codex", "overload", "the model is overloaded"),
        ("gemini", "overload", "the model is overloaded"),
        ("copilot", "limit", "usage limit"),
    ],
)
def test_with_no_reset_time_it_is_tried_until_it_works(dev, island, client, kind, reason):
    at_work(dev, island, client, {"limit": None, "kind": kind})
    assert member(dev)["reason"] == reason
    island.model.lift({"copilot": "chat"}.get(client, client))
    end_of_pause_comes(dev)
    until(lambda: is_done(dev), 120)
    until(lambda: presence(dev) == "idle")


def test_gemini_which_tries_without_end_is_blocked_until_it_is_answered(dev, island):
    at_work(dev, island, "gemini", {"limit": None})
    assert summary(team_of(dev), "builder").paused == "limit"
    island.model.lift("gemini")
    until(lambda: is_done(dev), 120)
    until(lambda: presence(dev) == "idle")


@pytest.mark.parametrize(("client", "kind"), [("claude", "limit"), ("gemini", "daily")])
def test_a_limit_that_opens_a_dialog_calls_the_person(dev, island, client, kind):
    at_work(dev, island, client, {"limit": None, "kind": kind})
    [text] = until(lambda: alerts(dev, "blocked", "human"))
    assert "usage limit" in text and "a person must close: tmux attach" in text


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_a_failed_login_is_the_persons_to_mend(dev, island, client):
    at_work(dev, island, client, {"limit": None, "kind": "login"})
    assert (member(dev)["reason"], member(dev)["until"]) == ("login failed", None)
    island.model.lift(client)
    dev.send("builder", "Logged in")
    until(lambda: is_done(dev), 120)


def test_opencode_is_blocked_while_it_sleeps_for_the_provider(dev, island):
    at_work(dev, island, "opencode", {"limit": 600})
    assert member(dev)["reason"] == "usage limit"
    assert member(dev)["until"] > time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() + 400))
