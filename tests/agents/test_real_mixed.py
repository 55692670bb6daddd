"""What is particular to pi, opencode, Copilot CLI and Kimi Code CLI."""

import json

import pytest

from tests.agents.clients import program
from tests.agents.hooks import presence, unread
from tests.agents.test_real_delivery import run, terminal
from tests.world import ATM, finish, until

CLIENTS = ["pi", "opencode", "copilot"]


def counts(island, text):
    return [each.count(text) for each in island.model.requests()]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_subagent_leaves_the_mail_to_its_parent_and_two_set_ups_deliver_it_once(dev, island, client):
    dev.atm("setup", client)
    dev.atm("setup", client, "--user")
    job = {"description": "a job", "prompt": "SUB-JOB"}
    island.model.script(
        {
            "pi": {"shell": f"{program('pi')} -p SUB-JOB </dev/null"},  # as its subagent extensions do
            "opencode": {"tool": "task", "input": job | {"subagent_type": "general"}},
            "copilot": {
                "tool": "task",
                "input": job | {"agent_type": "general-purpose", "name": "sub", "mode": "sync"},
            },
        }[client],
        {"shell": "atm send builder FOR-PARENT --as team-lead"},
    )
    dev.send("builder", "EARLY")
    run(island, client)
    assert counts(island, "  FOR-PARENT") == [0, 0, 0, 1] and unread(dev) == []
    assert counts(island, "you are builder") == counts(island, "EARLY") == [1, 0, 0, 1]


@pytest.mark.parametrize("client", ["pi", "opencode"])
def test_a_plugin_wakes_its_client_and_keeps_the_draft_and_the_mode(dev, island, client):
    dev.atm("setup", client)
    island.model.script({"text": "done", "gate": dev.folder / "go"})
    mode = ["--agent", "plan", "--model", "mock/other"] if client == "opencode" else []
    pane = terminal(island, client, program(client), *mode)
    dev.send("builder", "AT-THE-END")
    (dev.folder / "go").touch()
    until(lambda: "AT-THE-END" in island.model.requests()[-1] and presence(dev) == "idle", 180)
    pane.type("half a thought")
    pane.until("half a thought")
    assert dev.json("send", "builder", "WAKE-UP", who="team-lead")["delivery"] == "live"
    until(lambda: unread(dev) == [] and presence(dev) == "idle", 180)
    last = island.model.requests()[-1]
    assert (last.count("WAKE-UP"), last.count("AT-THE-END"), last.count("half a thought")) == (1, 1, 0)
    assert "half a thought" in pane.screen()
    if client == "opencode":
        assert json.loads(last)["model"] == "other"
        assert "Plan mode" in json.dumps(json.loads(last)["messages"][-1])

    island.model.script({"text": "never", "gate": dev.folder / "never"})
    dev.send("builder", "INTERRUPTED")
    until(lambda: "INTERRUPTED" in island.model.requests()[-1], 180)
    dev.atm("hold", "on", who="builder")  # or the mail would wake it again at once
    until(lambda: "idle" in next(dev.root.glob("sessions/*.state")).read_text() or pane.press("Escape"))
    assert unread(dev) == ["INTERRUPTED"]


def test_copilot_is_not_woken_over_a_draft_and_keeps_its_mode_and_settings(dev, island):
    dev.atm("setup", "copilot")
    pane = terminal(island, "copilot", program("copilot"), "--plan")
    until(lambda: presence(dev) == "idle", 180)
    pane.type("half a thought")
    pane.until("half a thought")
    dev.send("builder", "WAKE-UP")
    until(lambda: any("draft" in each["message"] for each in dev.audit()))
    pane.press("C-u")
    until(lambda: unread(dev) == [], 180)
    assert "half a thought" not in island.model.requests()[-1]
    pane.until("Plan")
    assert not any("experimental" in each.read_text() for each in dev.home.glob(".copilot/*.json"))


@pytest.mark.parametrize("client", ["pi", "opencode"])
@pytest.mark.parametrize("fault", ["missing", "failing"])
def test_a_plugin_does_not_break_its_host(dev, island, client, fault):
    dev.atm("setup", client)
    (link := dev.home / ".config" / "atm" / "bin" / "atm").unlink()
    if fault == "failing":
        link.write_text("#!/bin/sh\necho 'not JSON'; exit 3\n")
        link.chmod(0o700)
    dev.send("builder", "KEPT")
    island.model.script({"shell": "echo TOOL$((1 + 1))"})
    run(island, client)
    assert counts(island, "TOOL2") == [0, 1] and unread(dev) == ["KEPT"]


def test_the_hooks_of_claude_take_no_mail_when_copilot_runs_them(dev, island):
    dev.atm("setup", "claude")
    local = dev.project / ".claude" / "settings.local.json"
    settings = json.loads(local.read_text())
    settings["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": f"touch {dev.folder}/ran"}]})
    settings["hooks"]["PostToolUse"] = settings["hooks"]["PostToolBatch"]
    local.with_name("settings.json").write_text(json.dumps(settings))
    dev.send("builder", "KEPT")
    island.model.script({"shell": "true"})
    run(island, "copilot")
    assert (dev.folder / "ran").exists() and unread(dev) == ["KEPT"] and counts(island, "KEPT") == [0, 0]


def test_copilot_may_use_the_tools_when_atm_run_did_not_start_it(dev, island):
    dev.atm("setup", "copilot")
    (other := dev.folder / "other").mkdir()
    dev.atm("setup", "copilot", cwd=other)
    dev.atm("setup", "copilot", "--remove", cwd=other)
    island.model.script(
        {"shell": "atm run reviewer -- true"}, {"mcp": "send", "input": {"to": "reviewer", "text": "hi"}}
    )
    finish(island.start(program("copilot"), "-p", "hi", who="builder"), timeout=180)
    assert dev.texts("reviewer") == ["hi"] and "run" not in [each["action"] for each in dev.audit()]


def test_kimi_gets_mail_at_the_end_of_its_own_turn_and_not_of_a_subagents(dev, island):
    dev.atm("setup", "kimi")
    island.model.script(
        {"tool": "Agent", "input": {"description": "a job", "prompt": "SUB-JOB"}},
        {"shell": "atm send builder FOR-PARENT --as team-lead"},
        {"text": "The job is done. " * 20},
        {"text": "finished", "gate": dev.folder / "go"},
    )
    running = island.start(ATM, "run", "builder", "--", *island.headless("kimi"))
    until(lambda: len(island.model.requests()) == 4, 180)
    until(lambda: not list(dev.root.glob("sessions/*.subagent.*")))  # it does not wait for that hook
    (dev.folder / "go").touch()
    finish(running, timeout=180)
    assert counts(island, "  FOR-PARENT") == [0, 0, 0, 0, 1]
    until(lambda: unread(dev) == [] and presence(dev) == "offline")


def test_kimi_joins_and_is_idle_after_a_turn_that_mail_kept_going(dev, island):
    dev.atm("setup", "kimi", "--user")
    dev.send("builder", "FOR-BUILDER", "--notify-when-idle")
    island.model.script({"shell": "atm join builder"}, {"mcp": "send", "input": {"to": "reviewer", "text": "here"}})
    pane = island.terminal(*island.interactive("kimi"))
    island.prompt(pane, "kimi", "please join")
    until(lambda: dev.texts("team-lead") == ["builder has ended its turn and is idle."], 180)
    assert (presence(dev), unread(dev), counts(island, "FOR-BUILDER")) == ("idle", [], [0, 0, 0, 1])
    assert [each["from"] for each in dev.mail("reviewer")] == ["builder"]
