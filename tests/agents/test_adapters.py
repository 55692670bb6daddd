"""What every adapter must do, shown with payloads typed as the clients send them."""

import ast
import json
import re
from pathlib import Path

import pytest

from atm.agents import adapters, processes
from tests.agents.hooks import hook, presence, unread
from tests.agents.test_waking import StandIn
from tests.world import REPOSITORY, message

PAYLOADS = {
    "claude": {
        "start": {"hook_event_name": "SessionStart", "source": "startup"},
        "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "hi"},
        "tool": {"hook_event_name": "PostToolBatch", "tool_calls": [{"tool_name": "Bash"}]},
        "turn end": {"hook_event_name": "Stop", "stop_hook_active": False},
        "end": {"hook_event_name": "SessionEnd", "reason": "other"},
        "file": {"hook_event_name": "FileChanged", "event": "change"},
        "permission": {"hook_event_name": "PermissionRequest", "tool_name": "Write"},
        "failure": {"hook_event_name": "StopFailure", "error": "rate_limit"},
    },
    "codex": {
        "start": {"hook_event_name": "SessionStart", "source": "startup"},
        "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "hi"},
        "tool": {"hook_event_name": "PostToolUse", "tool_name": "Bash"},
        "turn end": {"hook_event_name": "Stop", "stop_hook_active": False},
        "end": {"hook_event_name": "SessionEnd", "reason": "other"},
        "permission": {"hook_event_name": "PermissionRequest", "tool_name": "Bash"},
        "interrupt": {"hook_event_name": "Interrupt"},
    },
    "gemini": {
        "start": {"hook_event_name": "SessionStart", "source": "startup"},
        "prompt": {"hook_event_name": "BeforeAgent", "prompt": "hi"},
        "tool": {"hook_event_name": "AfterTool", "tool_name": "run_shell_command"},
        "turn end": {"hook_event_name": "AfterAgent", "prompt_response": "ok", "stop_hook_active": False},
        "end": {"hook_event_name": "SessionEnd", "reason": "exit"},
        "permission": {"hook_event_name": "Notification", "notification_type": "ToolPermission"},
        "failure": {"hook_event_name": "AfterAgent", "prompt_response": "[no response text]"},
        "subagent": {"hook_event_name": "BeforeTool", "tool_name": "invoke_agent"},
    },
}
# A new conversation, a resumed one, and one with nobody attached.
COMMANDS = {
    "claude": ("--model m -- -go", "--model m --resume ID -- -go", "--model m -p hi"),
    "codex": ("--model m -- -go", "resume --model m -- ID -go", "--model m review"),
    "gemini": ("--model m --prompt-interactive=-go", "--model m --resume ID", "--model m --prompt=hi"),
}
each_client = pytest.mark.parametrize("client", adapters.NAMES)


@each_client
def test_set_up_installs_the_events_that_the_client_sends(dev, client):
    adapter = adapters.named(client)
    for moment, payload in PAYLOADS[client].items():
        event = adapter.parse(payload | {"session_id": "s1", "cwd": "/work"})
        assert (event.moment, event.session, event.folder) == (moment, "s1", "/work")
        assert bool(event.reason) == (moment in ("permission", "failure"))
    written = [Path(each["path"]) for each in dev.json("setup", client)["files"]]
    hooks = json.loads(written[0].read_text())["hooks"]
    assert set(hooks) == {each["hook_event_name"] for each in PAYLOADS[client].values()}


@each_client
def test_a_session_gets_its_mail_once_and_within_the_limit(dev, client):
    def run(moment):
        given = json.dumps(PAYLOADS[client][moment] | {"session_id": "s1", "cwd": str(dev.project)})
        return dev.atm("hook", client, input=given, who="builder").stdout

    assert "you are builder" in run("start")
    dev.append("builder", *(message(f"<{at}> " + "語" * 300) for at in range(20)))
    replies = [run(moment) for moment in ("prompt", "tool", "turn end", "turn end")]
    assert ["".join(replies).count(f"<{at}>") for at in range(20)] == [1] * 20
    assert max(len(each.encode()) for each in replies) < 10_000
    assert (unread(dev), presence(dev)) == ([], "idle")
    assert (run("end"), presence(dev)) == ("", "offline")


@each_client
def test_command_lines(client):
    adapter, options = adapters.named(client), ["--model", "m"]
    start, resume, headless = (each.split() for each in COMMANDS[client])
    assert adapter.start_arguments(options, "-go") == start
    assert adapter.resume_arguments(options, "ID", "-go") == resume
    assert adapter.is_headless(headless)
    for arguments in (start, resume, ["please review -p the diff"], ["--model", "review"], ["--", "-p"]):
        assert not adapter.is_headless(arguments)
    for words in ([f"/My Tools/{client}", "x"], ["node", "--flag", f"/My Tools/{client}.js", "x"]):
        found = processes.client_in(words)
        assert (found.adapter, found.arguments) == (adapter, ["x"])


def test_a_hook_that_another_client_runs_takes_no_mail(dev):
    dev.send("builder", "kept")
    assert hook(dev, "tool", "claude", env={"COPILOT_CLI": "1"}).stdout == ""
    other = StandIn(dev, "codex").start()
    other.client = "claude"
    assert other.hook("tool") == "" and unread(dev) == ["kept"]


def test_no_client_is_named_outside_its_adapter():
    """Claude Code's own teams are another matter: they are a store that atm links to."""
    of_teams = ("atm/interop/", "atm/cli/commands/teams/", "atm/wiring.py")
    named = []
    for path in (REPOSITORY / "atm").rglob("*.py"):
        if str(path.relative_to(REPOSITORY)).startswith(("atm/agents/adapters/", *of_teams)):
            continue
        tree = ast.parse(path.read_text())
        docstrings = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr) and "cli" not in path.parts]
        for node in ast.walk(tree):
            text = node.value if isinstance(node, ast.Constant) and node not in docstrings else None
            if isinstance(text, str) and re.search(rf"\b({'|'.join(adapters.NAMES)})\b", text, re.IGNORECASE):
                named.append((path.name, text))
    assert named == []


def test_process_keys_of_the_first_release_still_match(dev):
    client = StandIn(dev, "gemini").start(who=None)
    ticks = Path(f"/proc/{client.process.pid}/stat").read_text().rpartition(")")[2].split()[19]
    (dev.root / "joined").mkdir()
    (dev.root / "joined" / f"process.{client.process.pid}.{ticks}").write_text("reviewer@dev\n")
    assert "you are reviewer" in client.hook("prompt")
    stored = json.loads((dev.root / "sessions" / "first.json").read_text())
    assert stored["process"] == f"process.{client.process.pid}.{ticks}"
    assert processes._calendar_stamp(1796483045.7) == "Dec51504052026"  # as `ps -o lstart=` gave it on macOS
