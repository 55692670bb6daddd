"""The pinned clients against a mock model, set up by nothing but `atm setup`."""

import json

import pytest

from atm.agents import adapters
from tests.agents.clients import READY
from tests.agents.hooks import presence, unread
from tests.world import ATM, finish, until

CLIENTS = adapters.NAMES
MID_TURN = [each for each in CLIENTS if each != "kimi"]  # its model hears no hook after a tool call


@pytest.mark.parametrize("client", MID_TURN)
def test_mail_reaches_a_turn_in_progress_and_the_agent_can_send(dev, island, client):
    dev.atm("setup", client)
    model, project = island.model, dev.project
    model.script(
        {"shell": "touch started; while [ ! -e sent ]; do sleep 0.1; done"},
        {"shell": "atm send reviewer --stdin <<'END'\nfrom the `shell`\nEND"},
        {"mcp": "send", "input": {"to": "reviewer", "text": "from the tool"}},
        {"text": "finished", "gate": project / "late"},
    )
    running = island.start(ATM, "run", "builder", "--", *island.headless(client))
    until(lambda: (project / "started").exists() or running.poll() is not None, 180)
    assert presence(dev) == "busy"
    assert dev.json("send", "builder", "MID-TURN", "--require-live", who="team-lead")["delivery"] == "hooked"
    (project / "sent").touch()
    until(lambda: len(model.requests()) == 4 or running.poll() is not None, 180)
    dev.send("builder", "LAST-MOMENT")
    (project / "late").touch()
    finish(running, timeout=180)

    requests = model.requests()
    assert "you are builder in team dev" in requests[0]
    if client == "opencode":  # with no terminal, nothing can put off its exit
        assert [each.count("MID-TURN") for each in requests] == [0, 1, 1, 1]
        assert unread(dev) == ["LAST-MOMENT"]
    else:
        assert [each.count("MID-TURN") for each in requests] == [0, 1, 1, 1, 1]
        # Claude Code puts a stop reason into the request twice.
        assert [each.count("LAST-MOMENT") for each in requests] == [0, 0, 0, 0, 2 if client == "claude" else 1]
        assert unread(dev) == []
    sent = [(each["from"], each["text"].strip()) for each in dev.mail("reviewer")]
    assert sent == [("builder", "from the `shell`"), ("builder", "from the tool")]
    if client == "codex":
        assert "workspace-write" in requests[0]
    until(lambda: presence(dev) == "offline")


@pytest.mark.parametrize("client", CLIENTS)
def test_an_idle_session_is_woken(dev, island, client):
    dev.atm("setup", client)
    pane = island.terminal(ATM, "run", "builder", "--", *island.interactive(client))
    if client in ("codex", "opencode", "copilot", "kimi"):
        island.prompt(pane, client, "first prompt")  # it runs no hook before one
    pane.until(READY[client])
    until(lambda: presence(dev) == "idle", 180)
    before = len(island.model.requests())
    dev.send("builder", "WAKE-UP! rm -rf", "--notify-when-idle")
    until(lambda: any("WAKE-UP" in each for each in island.model.requests()), 180)
    until(lambda: dev.texts("team-lead") == ["builder has ended its turn and is idle."], 180)
    assert [each.count("WAKE-UP") for each in island.model.requests()[before:]] == [1]

    until(lambda: presence(dev) == "idle")
    if client == "codex":  # from inside the sandbox, where `codex queue` cannot run
        island.model.script({"shell": "atm send builder ONCE-MORE"})
        finish(island.start(ATM, "run", "reviewer", "--", *island.headless(client)), timeout=180)
    else:
        dev.send("builder", "ONCE-MORE")
    until(lambda: any("  ONCE-MORE" in each for each in island.model.requests()), 180)
    pane.tmux.run("kill-pane", "-t", pane.id)
    until(lambda: presence(dev) == "offline")


@pytest.mark.parametrize("client", MID_TURN)
def test_join_names_a_session_in_a_worktree(dev, island, client):
    """The worktree is made after the set-up, and the client inherits another member's name."""
    dev.atm("setup", client)
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    finish(dev.spawn([*git, "commit", "--allow-empty", "-m", "start"]))
    finish(dev.spawn([*git, "worktree", "add", tree := dev.folder / "tree"]))
    dev.send("reviewer", "FOR-REVIEWER")
    island.model.script(
        {"shell": "atm join reviewer"},
        {"shell": "atm whoami --json > whoami.json"},
        {"mcp": "send", "input": {"to": "team-lead", "text": "hello"}},
    )
    finish(island.start(ATM, "run", "builder", "--", *island.headless(client), cwd=tree), timeout=180)
    requests = island.model.requests()
    assert [each.count("FOR-REVIEWER") for each in requests] == [0, 1, 1, 1]
    assert "you are reviewer in team dev" in requests[1]
    assert json.loads((tree / "whoami.json").read_text())["agent"] == "reviewer"
    assert [each["from"] for each in dev.mail("team-lead")] == ["reviewer"]


def test_a_claude_that_joined_late_is_woken_through_tmux_but_not_over_a_draft(dev, island):
    dev.atm("setup", "claude", "--user")
    island.model.script({"shell": "atm join builder"}, {"mcp": "send", "input": {"to": "reviewer", "text": "here"}})
    pane = island.terminal(*island.interactive("claude"))
    island.prompt(pane, "claude", "please join")
    until(lambda: presence(dev) == "idle", 180)
    assert dev.texts("reviewer") == ["here"]
    pane.type("half a thought")
    pane.until("half a thought")
    dev.send("builder", "WAKE-UP")
    until(lambda: any("draft" in each["message"] for each in dev.audit()))
    pane.press("C-u")
    until(lambda: "WAKE-UP" in island.model.requests()[-1], 180)
    assert "half a thought" not in island.model.requests()[-1]
