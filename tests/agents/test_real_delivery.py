"""Mail is marked only if the model got it, and presence is true, in the real clients as people configure them."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from atm.agents import adapters
from tests.agents.clients import READY, program
from tests.agents.hooks import EVENTS, presence, unread
from tests.agents.test_real_clients import MID_TURN
from tests.agents.test_setup import write
from tests.proof.effort import strace
from tests.world import ATM, finish, message, until

CLIENTS = adapters.NAMES
BLOCKING = ["claude", "codex", "gemini"]  # those in which a hook of the user's can refuse a prompt
REPEAT = "Possible repeat"
# pi asks nothing by itself.
PI_GUARD = """export default (pi) => pi.on("tool_call", async (event, ctx) => {
  if (!(await ctx.ui.confirm("May it run?", event.input.command))) return { block: true, reason: "refused" };
});"""


def run(island, client, *more, who="builder", status=0, cwd=None):
    finish(island.start(ATM, "run", who, "--", *island.headless(client), *more, cwd=cwd), status, timeout=180)


def terminal(island, client, *command):
    pane = island.terminal(ATM, "run", "builder", "--", *(command or island.interactive(client)))
    island.prompt(pane, client, "first prompt")
    return pane


def change_user_settings(world, client, **keys):
    path = world.home / f".{client}" / ("hooks.json" if client == "codex" else "settings.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | keys))


def block_prompts(world, client):
    """The user's own hook, which refuses prompts until the file that this returns is removed."""
    (block := world.folder / "block").touch()
    command = f"test -e {block} || exit 0; sleep 2; touch {block}.ran; echo refused >&2; exit 2"
    if client == "kimi":
        with (world.home / ".kimi-code" / "config.toml").open("a") as file:
            file.write(f'\n[[hooks]]\nevent = "UserPromptSubmit"\ncommand = "{command}"\n')
        return block
    hooks = {EVENTS[client]["prompt"]: [{"hooks": [{"type": "command", "command": command}]}]}
    change_user_settings(world, client, hooks=hooks)
    return block


def reason(world):
    return next(each["reason"] for each in world.json("status")["members"] if each["name"] == "builder")


@pytest.mark.parametrize("client", [*BLOCKING, "kimi"])
def test_mail_given_to_a_blocked_prompt_comes_again(dev, island, client):
    dev.atm("setup", client)
    block = block_prompts(dev, client)
    dev.send("builder", "PRECIOUS", "--task-id", "T-1")
    run(island, client, status=None)
    assert island.model.requests() == [] and unread(dev) == ["PRECIOUS"]
    block.unlink()
    island.model.script({"shell": "atm tasks done T-1 finished"})
    run(island, client)
    first, second = island.model.requests()[:2]
    assert first.count("PRECIOUS") == second.count("PRECIOUS") == 1 and REPEAT in first
    assert unread(dev) == [] and dev.json("show", "T-1")["task"]["state"] == "done"


@pytest.mark.parametrize("client", BLOCKING)  # Kimi's terminal takes no prompt after a refused one
def test_a_wake_that_is_blocked_leaves_the_mail_unread_and_the_agent_idle(dev, island, client):
    dev.atm("setup", client)
    block = block_prompts(dev, client)
    block.unlink()
    pane = terminal(island, client)
    until(lambda: presence(dev) == "idle", 180)
    block.touch()
    dev.send("builder", "PRECIOUS")
    until(block.with_suffix(".ran").exists, 180)
    until(lambda: presence(dev) == "idle")
    assert unread(dev) == ["PRECIOUS"] and "PRECIOUS" not in "".join(island.model.requests())
    block.unlink()
    island.prompt(pane, client, "second prompt")
    until(lambda: unread(dev) == [])
    assert "PRECIOUS" in island.model.requests()[-1]


@pytest.mark.parametrize("client", ["gemini", "copilot", "kimi"])
def test_mail_comes_again_if_the_users_hook_displaces_atms_reply(dev, island, client):
    """The turn goes on all the same, so its later events prove nothing."""
    steps = [{"shell": "atm send builder PREC''IOUS --as team-lead >/dev/null"}]
    if client == "gemini":
        theirs = {"type": "command", "command": """cat >/dev/null; echo '{"decision": "deny", "reason": "THEIRS"}'"""}
        change_user_settings(dev, client, hooks={"AfterTool": [{"hooks": [theirs]}]})
    elif client == "copilot":
        theirs = {"type": "command", "bash": """cat >/dev/null; echo '{"additionalContext": "THEIRS"}'"""}
        hooks = {"version": 1, "hooks": {"userPromptSubmitted": [theirs]}}
        write(dev.project / ".github" / "hooks" / "a.json", json.dumps(hooks))
        dev.send("builder", "PRECIOUS")
        steps = [{"shell": "true"}]
    else:
        with (dev.home / ".kimi-code" / "config.toml").open("a") as file:
            file.write('\n[[hooks]]\nevent = "Stop"\ncommand = "echo THEIRS >&2; exit 2"\n')
    dev.atm("setup", client)
    island.model.script(*steps)
    run(island, client)
    if client == "kimi":  # nothing can keep its turn going twice
        until(lambda: presence(dev) == "offline")
        run(island, client)
    last = island.model.requests()[-1]
    assert "THEIRS" in last and REPEAT in last and last.count("PRECIOUS") == last.count("you are builder") == 1
    until(lambda: unread(dev) == [])


@pytest.mark.parametrize("client", [each for each in MID_TURN if each != "gemini"])  # Gemini's is marked later
def test_mail_from_a_hook_that_is_killed_after_printing_is_a_labelled_repeat(dev, island, client):
    dev.atm("setup", client)
    # One hook dies at its first write to the inbox, which is the mark.
    killer = shlex.join(strace(dev, "-P", str(dev.inbox("builder")), "-e", "inject=write,pwrite64:signal=KILL"))
    (link := dev.home / ".config" / "atm" / "bin" / "atm").unlink()
    once = f'[ "$1" = hook ] && rm {dev.project}/armed 2>/dev/null && exec {killer} {ATM} "$@"'
    write(link, f'#!/bin/sh\n{once}\nexec {ATM} "$@"\n').chmod(0o700)
    island.model.script({"shell": "atm send builder PREC''IOUS --as team-lead && touch armed"}, {"shell": "true"})
    run(island, client)
    assert "killed by SIGKILL" in (dev.folder / "trace").read_text()
    last = island.model.requests()[-1]
    assert last.count(REPEAT) == 1 and "PRECIOUS" in last.partition(REPEAT)[2] and unread(dev) == []


def test_a_subagent_of_claude_leaves_the_mail_to_its_parent(dev, island):
    dev.atm("setup", "claude")
    job = {"tool": "Agent", "input": {"description": "a job", "prompt": "SUB-JOB", "run_in_background": False}}
    island.model.script(job, {"shell": "atm send builder FOR-PARENT --as team-lead"}, {"shell": "true"})
    run(island, "claude")
    assert [each.count("  FOR-PARENT") for each in island.model.requests()] == [0, 0, 0, 0, 1] and unread(dev) == []


def test_a_subagent_of_codex_leaves_the_mail_to_its_parent(dev, island):
    """The two work side by side, so the subagent has a model of its own."""
    config = dev.home / ".codex" / "config.toml"
    config.with_name("sub.toml").write_text('model = "sub"')
    config.write_text(config.read_text() + '[agents.default]\ndescription = "helps"\nconfig_file = "sub.toml"\n')
    dev.atm("setup", "codex")
    sub = island.model.named("sub")
    sub.script({"shell": "atm send builder FOR-PARENT --as team-lead", "gate": dev.folder / "go"}, {"shell": "true"})
    job = {"tool": "multi_agent_v1.spawn_agent", "input": {"message": "SUB-JOB"}}
    island.model.script(job, {"shell": "true", "gate": dev.folder / "done"})
    running = island.start(ATM, "run", "builder", "--", *island.headless("codex"))
    until(lambda: len(island.model.requests()) == 2, 180)
    (dev.folder / "go").touch()
    until(lambda: len(sub.requests()) == 3, 60)
    (dev.folder / "done").touch()
    finish(running, timeout=180)
    assert "  FOR-PARENT" not in sub.requests()[-1] and "  FOR-PARENT" in island.model.requests()[-1]


def test_a_subagent_of_gemini_leaves_the_mail_to_its_parent(dev, island):
    dev.atm("setup", "gemini")
    island.model.script(
        {"tool": "invoke_agent", "input": {"agent_name": "generalist", "prompt": "SUB-JOB"}},
        {"shell": "atm send builder FOR-PARENT --as team-lead"},
        {"shell": "true"},
        {"tool": "complete_task", "input": {"result": {"response": "done"}}},
    )
    run(island, "gemini")
    requests = island.model.requests()
    assert [each.count("  FOR-PARENT") for each in requests] == [0, 0, 0, 0, 1]
    assert "you are builder" in requests[4] and unread(dev) == []


@pytest.mark.parametrize("client", CLIENTS)
def test_a_read_marks_only_what_the_client_passes_on(dev, island, client):
    dev.atm("setup", client)
    dev.atm("hold", "on", who="builder")  # so that no hook delivers it
    dev.append("builder", *(message(f"MARK{at:02} {'x' * 1000} END{at:02}") for at in range(60)))
    island.model.script({"shell": "atm read"}, {"mcp": "read", "input": {}})
    run(island, client)
    marked = [each["text"] for each in dev.mail("builder") if each["read"]]
    assert len(marked) >= {"codex": 10, "pi": 10, "opencode": 10, "copilot": 20}.get(client, 36)
    assert [text[:6] for text in marked if text not in island.model.requests()[-1]] == []


@pytest.mark.parametrize(
    ("client", "name", "text"),
    [
        ("codex", ".codex/config.toml", "tool_output_token_limit = 1_000\n"),
        ("gemini", ".gemini/settings.json", '{"tools": {"truncateToolOutputThreshold": 4000}}'),
        ("opencode", "opencode.json", '{"tool_output": {"max_bytes": 4000}}'),
    ],
)
def test_a_limit_that_the_user_has_lowered_is_kept(dev, island, client, name, text):
    write(dev.project / name, text)
    dev.atm("setup", client)
    island.model.script({"shell": "atm read", "gate": dev.folder / "go"}, {"mcp": "read", "input": {}})
    running = island.start(ATM, "run", "builder", "--", *island.headless(client))
    until(island.model.requests, 180)
    dev.append("builder", *(message(f"MARK{at:02} {'x' * 1000} END{at:02}") for at in range(30)))
    (dev.folder / "go").touch()
    finish(running, timeout=180)
    marked = [each["text"] for each in dev.mail("builder") if each["read"]]
    assert len(marked) > 1 and [text[:6] for text in marked if text not in island.model.requests()[-1]] == []


@pytest.mark.parametrize("client", CLIENTS)
def test_a_long_body_is_not_marked_by_its_first_part(dev, island, client):
    dev.atm("setup", client)
    dev.append("builder", message("word " * 20_000, requires_ack=True))
    island.model.script({"shell": "atm read --ack"}, {"mcp": "read", "input": {"ack": True}})
    run(island, client)
    assert len(re.findall(r"Cut\. For the other \d+ characters", island.model.requests()[2])) == 2
    assert unread(dev)[0].startswith("word")


def test_after_compaction_claude_has_the_whole_text_of_its_task(dev, island):
    dev.atm("setup", "claude")
    dev.send("builder", "Step one. " * 50 + "LAST-STEP", "--task-id", "T-1")
    dev.atm("read", "--ack", who="builder")
    pane = terminal(island, "claude")
    until(lambda: presence(dev) == "idle", 180)
    island.model.script({"text": "<summary>SHORTENED</summary>"})
    island.prompt(pane, "claude", "/compact")
    pane.until("Compacted")
    island.prompt(pane, "claude", "go on")
    last = island.model.requests()[-1]
    assert "SHORTENED" in last and "LAST-STEP" in last


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_a_cleared_conversation_is_told_its_name_and_its_task(dev, island, client):
    dev.atm("setup", client)
    dev.send("builder", "OPEN-TASK", "--task-id", "T-1")
    dev.atm("read", "--ack", who="builder")
    island.model.script(*[{"text": "OLD-ANSWER"}] * 2)  # the second follows the reminder of the task
    pane = terminal(island, client)
    until(lambda: presence(dev) == "idle", 180)
    pane.until("OLD-ANSWER")
    pane.type("/clear")
    pane.enter_until(lambda: "OLD-ANSWER" not in pane.screen())
    island.prompt(pane, client, "second prompt")
    first = next(each for each in island.model.requests() if "second prompt" in each)
    assert "OLD-ANSWER" not in first and first.count("you are builder") == 1
    assert re.search("Still open.*OPEN-TASK", first)


def test_a_resumed_conversation_is_the_member_that_it_is_started_as(dev, island):
    dev.atm("setup", "claude")
    island.model.script({"shell": "atm join builder"})
    finish(island.start(*island.headless("claude")), timeout=180)
    dev.send("builder", "FOR-BUILDER")
    dev.send("reviewer", "FOR-REVIEWER")
    run(island, "claude", "-c", who="reviewer")
    assert "FOR-REVIEWER" in island.model.requests()[-1] and unread(dev) == ["FOR-BUILDER"]


@pytest.mark.parametrize("client", CLIENTS)
def test_an_api_error_ends_the_turn_and_the_sender_hears(dev, island, client):
    dev.atm("setup", client)
    island.model.script(*[{"error": 400}] * 20)
    dev.send("builder", "PRECIOUS", "--notify-when-idle", "--no-wake")
    terminal(island, client)
    until(lambda: presence(dev) == "blocked", 120)
    assert "API error" in reason(dev) and unread(dev) == ["PRECIOUS"]
    assert "API error" in dev.texts("team-lead")[0]


@pytest.mark.parametrize("client", CLIENTS)
def test_an_agent_at_a_dialog_is_blocked_until_it_is_answered_or_dismissed(dev, island, client):
    dev.atm("setup", client)
    options, question = {
        "claude": (["--permission-mode", "manual"], "Do you want to proceed"),
        "codex": (["--dangerously-bypass-hook-trust", "-s", "read-only", "-a", "on-request"], "Would you like to run"),
        "gemini": (["-m", "gemini-2.5-flash"], "Allow execution"),
        "pi": (["-e", dev.folder / "guard.js"], "May it run"),
        "opencode": ([], "Permission required"),
        "copilot": ([], "Do you want to run"),
        "kimi": ([], "Run this command"),
    }[client]
    (dev.folder / "guard.js").write_text(PI_GUARD)
    (dev.project / "opencode.json").write_text('{"permission": {"bash": "ask"}}')
    asking = {"input": {"sandbox_permissions": "require_escalated", "justification": "why"}}
    slow = "touch started; while [ ! -e go ]; do sleep 0.2; done"
    island.model.script({"shell": slow} | asking, {"shell": "mkdir other"} | asking)
    pane = terminal(island, client, program(client), *options)
    pane.until(question)
    until(lambda: presence(dev) == "blocked")
    assert "permission prompt" in reason(dev)
    dev.atm("send", "builder", "now", "--require-live", who="team-lead", status=2)
    until(lambda: (dev.project / "started").exists() or pane.press("Enter"))
    until(lambda: presence(dev) == "busy")
    (dev.project / "go").touch()
    until(lambda: presence(dev) == "blocked")
    pane.until("mkdir other")
    pane.until(question)
    pane.press("Escape")
    until(lambda: presence(dev) == "idle")


def test_a_word_in_codexs_prompt_does_not_make_it_headless(dev, island):
    dev.atm("setup", "codex")
    island.terminal(ATM, "run", "builder", "--", *island.interactive("codex"), "please review the diff")
    until(lambda: island.model.requests() and presence(dev) == "idle", 180)
    dev.send("builder", "WAKE-UP")
    until(lambda: "WAKE-UP" in island.model.requests()[-1], 180)


def test_a_client_under_any_name_is_watched(dev, island):
    dev.atm("setup", "claude")
    (renamed := dev.folder / "My Tools" / "assistant").parent.mkdir()
    if Path(program("claude")).stat().st_dev == dev.folder.stat().st_dev:
        renamed.hardlink_to(program("claude"))
    else:
        shutil.copy(program("claude"), renamed)
    island.model.script({"shell": "kill -9 $PPID"})
    finish(island.start(renamed, *island.headless("claude")[1:], who="builder"), None, timeout=180)
    assert "you are builder" in island.model.requests()[0]
    until(lambda: presence(dev) == "offline")


@pytest.mark.parametrize("look", ["vim insert", "vim normal", "borders", "screen reader"])
def test_an_idle_gemini_is_woken_however_it_looks(dev, island, look):
    dev.atm("setup", "gemini")
    if look.startswith("vim"):
        change_user_settings(dev, "gemini", general={"vimMode": True, "enableAutoUpdate": False})
    else:
        ui = {"useBackgroundColor": False} if look == "borders" else {"accessibility": {"screenReader": True}}
        change_user_settings(dev, "gemini", ui=ui)
    pane = island.terminal(ATM, "run", "builder", "--", *island.interactive("gemini"))
    pane.until("INSERT" if look.startswith("vim") else READY["gemini"])
    until(lambda: presence(dev) == "idle", 180)
    if look == "vim normal":
        pane.press("Escape")
        pane.until("[NORMAL]")
    dev.send("builder", "WAKE-UP")
    until(lambda: any("WAKE-UP" in each for each in island.model.requests()))


@pytest.mark.parametrize("client", MID_TURN)
def test_the_shell_skips_quiet_tool_hooks_and_misses_no_mail(dev, island, client):
    dev.atm("setup", client)
    large = "seq 40000"  # a payload that no pipe holds
    island.model.script(*[{"shell": "true"}] * 2, {"shell": large}, {"shell": "true", "gate": dev.folder / "go"})
    running = island.start(ATM, "run", "builder", "--", *island.headless(client))
    until(lambda: len(island.model.requests()) == 4, 180)
    assert len(list(dev.root.glob("sessions/*-builder.quiet"))) == 1
    dev.append("builder", message("APPENDED"))
    (dev.folder / "go").touch()
    assert not re.search("EPIPE|Broken pipe|Hook.* [Ff]ailed", finish(running, timeout=180).stderr)
    assert [each.count("APPENDED") for each in island.model.requests()] == [0, 0, 0, 0, 1]
