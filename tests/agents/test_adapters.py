"""What every adapter must do, shown with payloads typed as the clients send them."""

import ast
import json
import re
import tomllib
from pathlib import Path

import pytest

from atm.agents import adapters
from atm.agents.sessions import processes
from tests.agents.hooks import findings, hook, presence, unread
from tests.agents.test_waking import StandIn
from tests.world import REPOSITORY, message

_PLUGIN = {
    "start": {"hook_event_name": "start"},
    "prompt": {"hook_event_name": "prompt", "prompt": "hi"},
    "tool": {"hook_event_name": "tool"},
    "turn end": {"hook_event_name": "turn end"},
    "end": {"hook_event_name": "end", "reason": "exit"},
    "file": {"hook_event_name": "bell"},
    "permission": {"hook_event_name": "permission", "tool_name": "bash"},
    "answered": {"hook_event_name": "answered"},
    "failure": {"hook_event_name": "failure", "error": "HTTP 400"},
    "interrupt": {"hook_event_name": "interrupt"},
    "compaction": {"hook_event_name": "compaction"},
}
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
    "pi": _PLUGIN,
    "opencode": _PLUGIN,
    # Its payloads do not name the event: "hook_event_name" is the word that follows `atm hook copilot`.
    "copilot": {
        "prompt": {"hook_event_name": "userPromptSubmitted", "prompt": "hi"},
        "tool": {"hook_event_name": "postToolUse", "toolName": "bash", "toolResult": {"resultType": "success"}},
        "turn end": {"hook_event_name": "agentStop", "stopReason": "end_turn", "stop_hook_active": False},
        "end": {"hook_event_name": "sessionEnd", "reason": "complete"},
        "permission": {"hook_event_name": "notification", "notification_type": "permission_prompt"},
        "compaction": {"hook_event_name": "preCompact", "trigger": "manual"},
    },
    "kimi": {
        "start": {"hook_event_name": "SessionStart", "source": "startup"},
        "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": [{"type": "text", "text": "hi"}]},
        "turn end": {"hook_event_name": "Stop", "stop_hook_active": False},
        "end": {"hook_event_name": "SessionEnd", "reason": "exit"},
        "permission": {"hook_event_name": "PermissionRequest", "agent_id": "main", "tool_name": "Bash"},
        "answered": {"hook_event_name": "PermissionResult", "agent_id": "main", "decision": "rejected"},
        "job start": {"hook_event_name": "SubagentStart", "agent_name": "coder"},
        "job end": {"hook_event_name": "SubagentStop", "agent_name": "coder"},
        "compaction": {"hook_event_name": "PostCompact", "trigger": "manual"},
    },
}
# A new conversation, a resumed one, and one with nobody attached.
COMMANDS = {
    "claude": ("--model m -- -go", "--model m --resume ID -- -go", "--model m -p hi"),
    "codex": ("--model m -- -go", "resume --model m -- ID -go", "--model m review"),
    "gemini": ("--model m --prompt-interactive=-go", "--model m --resume ID", "--model m --prompt=hi"),
    "pi": ("--model m -- -go", "--model m --session ID -- -go", "--model m -p hi"),
    "opencode": ("--model m --prompt=-go", "--model m --session ID", "--model m run hi"),
    "copilot": ("--model m --interactive=-go", "--model m --resume=ID --interactive=-go", "--model m -p hi"),
    "kimi": ("--model m", "--model m --session ID", "--model m -p hi"),
}
each_client = pytest.mark.parametrize("client", adapters.NAMES)


def as_sent(client, moment, folder):
    """The payload, and the words after `atm hook CLIENT`."""
    payload = PAYLOADS[client][moment] | {"cwd": str(folder)}
    if client == "copilot":
        name = payload.pop("hook_event_name")
        return payload | {"sessionId": "s1"}, [name]
    return payload | {"session_id": "s1"}, []


def run_hook(world, client, moment):
    payload, words = as_sent(client, moment, world.project)
    return world.atm("hook", client, *words, input=json.dumps(payload), who="builder").stdout


def begin(world, client):
    """Some clients have no start hook, or drop its reply."""
    return ("start" in PAYLOADS[client] and run_hook(world, client, "start")) or run_hook(world, client, "prompt")


@each_client
def test_set_up_installs_the_events_that_the_client_sends(dev, client):
    adapter = adapters.named(client)
    for moment in PAYLOADS[client]:
        payload, words = as_sent(client, moment, "/work")
        event = adapter.parse(payload, *words)
        assert (event.moment, event.session, event.folder) == (moment, "s1", "/work")
        assert bool(event.reason) == (moment in ("permission", "failure"))
    written = [Path(each["path"]) for each in dev.json("setup", client)["files"]]
    text = written[0].read_text()
    if written[0].suffix == ".js":
        hooks = re.findall(r'\b(?:call|deliver)\("([a-z ]+)"', text)
    elif client == "kimi":
        hooks = [each["event"] for each in tomllib.loads(written[1].read_text())["hooks"]]
    else:
        hooks = set(json.loads(text)["hooks"]) - {"postToolUseFailure"}
    assert set(hooks) == {each["hook_event_name"] for each in PAYLOADS[client].values()}


@each_client
def test_a_session_gets_its_mail_once_and_within_the_limit(dev, client):
    def run(moment):
        return run_hook(dev, client, moment)

    assert "you are builder" in begin(dev, client)
    dev.append("builder", *(message(f"<{at}> " + "語" * 300) for at in range(20)))
    middle = "tool" if "tool" in PAYLOADS[client] else "turn end"
    replies = [run(moment) for moment in ("prompt", middle, "turn end", "turn end")]
    assert ["".join(replies).count(f"<{at}>") for at in range(20)] == [1] * 20
    assert max(len(each.encode()) for each in replies) < 10_000
    assert (unread(dev), presence(dev)) == ([], "idle")
    assert (run("end"), presence(dev)) == ("", "offline")


@each_client
def test_set_up_can_be_repeated_and_removed(dev, client):
    def files():
        ours = (dev.root, dev.home / ".config" / "atm")
        paths = [*dev.project.rglob("*"), *(each for each in dev.home.rglob("*") if each.is_file())]
        return [each for each in paths if not any(each.is_relative_to(folder) for folder in ours)]

    for scope in ([], ["--user"]):
        assert "created" in {each["change"] for each in dev.json("setup", client, *scope)["files"]}
        assert {each["change"] for each in dev.json("setup", client, *scope)["files"]} == {"unchanged"}
        assert "ATM_CLIENT" in (found := findings(dev)) and "ATM_SETUP_INCOMPLETE" not in found
        dev.atm("setup", client, *scope, "--remove")
        assert files() == []


@pytest.mark.parametrize("client", [each for each in PAYLOADS if "compaction" in PAYLOADS[each]])
def test_the_primer_comes_again_after_compaction(dev, client):
    begin(dev, client)
    assert (run_hook(dev, client, "turn end"), run_hook(dev, client, "prompt")) == ("", "")
    assert run_hook(dev, client, "compaction") == ""
    assert "you are builder" in run_hook(dev, client, "prompt")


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
    assert hook(dev, "tool", "claude", env={"CURSOR_PROJECT_DIR": str(dev.project)}).stdout == ""
    other = StandIn(dev, "codex").start()
    other.client = "claude"
    assert other.hook("tool") == "" and unread(dev) == ["kept"]


def test_a_hook_that_another_client_runs_leaves_that_clients_session_alone(dev):
    begin(dev, "copilot")
    run_hook(dev, "copilot", "tool")
    hook(dev, "turn end", "claude", session="s1", env={"COPILOT_CLI": "1"})
    assert presence(dev) == "busy"


def test_a_turn_end_that_may_be_a_subagents_takes_no_mail(dev):
    begin(dev, "kimi")
    run_hook(dev, "kimi", "job start")
    dev.send("builder", "for the parent")
    assert (run_hook(dev, "kimi", "turn end"), presence(dev)) == ("", "busy")
    run_hook(dev, "kimi", "job end")
    assert "for the parent" in run_hook(dev, "kimi", "turn end")


@pytest.mark.parametrize("client", ["copilot", "kimi"])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("work ask", ("permission", 2000)),
        ("work ask answer", ("tool", 3000)),
        ("work ask answer abort", ("interrupt", 4000)),
        ("work ask abort answer", ("interrupt", 3000)),
        ("work ask ask abort answer answer", ("interrupt", 4000)),
        ("work ask abort answer work", ("tool", 5000)),
    ],
)
def test_a_dialog_that_closes_after_its_turn_is_no_sign_of_work(tmp_path, client, steps, expected):
    record, types = {
        "copilot": (".copilot/s1", "assistant.turn_start permission.requested permission.completed abort"),
        "kimi": (
            ".kimi-code/sessions/project/s1/agents/main/wire.jsonl",
            "llm.request interaction.request interaction.resolved turn.ended",
        ),
    }[client]
    named = dict(zip(("work", "ask", "answer", "abort"), types.split(), strict=True))
    lines = [
        {"type": named[step], "reason": "cancelled", "time": at * 1000, "timestamp": f"1970-01-01T00:00:0{at}.000Z"}
        for at, step in enumerate(steps.split(), 1)
    ]
    (path := tmp_path / record).parent.mkdir(parents=True)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    assert adapters.named(client).activity(0, "s1", {"HOME": str(tmp_path)}) == expected


def test_each_client_is_found_by_each_of_its_variables():
    for adapter in adapters.every():
        for variable in filter(None, (adapter.session_variable, *adapter.shell_variables)):
            assert adapters.around({variable: "1"}) == [adapter]


def test_no_client_is_named_outside_its_adapter():
    """Claude Code's own teams are another matter: they are a store that atm links to."""
    of_teams = ("atm/interop/", "atm/cli/commands/teams/", "atm/wiring.py")
    named, name = [], re.compile("|".join(adapters.NAMES), re.IGNORECASE)
    for path in (REPOSITORY / "atm").rglob("*.py"):
        if str(path.relative_to(REPOSITORY)).startswith(("atm/agents/adapters/", *of_teams)):
            continue
        if not name.search(source := path.read_text()):
            continue
        tree = ast.parse(source)
        docstrings = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr) and "cli" not in path.parts]
        for node in ast.walk(tree):
            text = node.value if isinstance(node, ast.Constant) and node not in docstrings else None
            if isinstance(text, str) and re.search(rf"\b({name.pattern})\b", text, re.IGNORECASE):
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
