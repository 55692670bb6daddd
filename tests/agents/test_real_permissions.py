"""The real clients with nobody to answer a dialog. Without a terminal, each denies what it would have asked about."""

import json
import re
import shutil
import subprocess
import tempfile

import pytest

from tests.agents.clients import MODULES, program
from tests.agents.test_setup import write
from tests.agents.test_setup_undo import add_by_hand, git
from tests.world import ATM, finish, need, until

DEFAULT_MODE = {
    "claude": ["-p", "hi", "--permission-mode", "manual"],
    "codex": ["exec", "--dangerously-bypass-hook-trust", "hi"],
    "gemini": ["-m", "gemini-2.5-flash", "-p", "hi"],
    "pi": ["-p", "hi"],
    "opencode": ["run", "hi"],
    "copilot": ["-p", "hi"],
    "kimi": ["-p", "hi"],  # which allows everything
}
MAY_EDIT = {
    "claude": ["-p", "hi", "--permission-mode", "acceptEdits"],
    "gemini": ["-m", "gemini-2.5-flash", "-p", "hi", "--approval-mode", "auto_edit"],
    "codex": ["exec", "--dangerously-bypass-hook-trust", "--sandbox", "workspace-write", "hi"],
    "opencode": ["run", "hi"],  # with a setting that asks before commands
    "copilot": ["--allow-tool=write", "-p", "hi"],
}
SANDBOX = '{"sandbox": {"enabled": true, "failIfUnavailable": true}, "permissions": {"allow": ["Bash(sh probe.sh)"]}}'
PROFILE = 'default_permissions = "mine"\npermissions.mine.extends = ":workspace"\n'
# The client, the user's settings, whether they turn a sandbox on, and how the agent must then be told to work.
SETTINGS = {
    "claude": ("claude", "", False, "shell"),
    "claude-sandbox": ("claude", SANDBOX, True, "shell"),
    "claude-asks-for-all": ("claude", '{"permissions": {"ask": ["Bash"]}}', False, "tools"),
    "codex": ("codex", "", True, "shell"),
    "codex-profile": ("codex", PROFILE, True, "shell"),
    "codex-built-in-profile": ("codex", 'default_permissions = ":workspace"\n', True, "tools"),
    "codex-read-only": ("codex", 'sandbox_mode = "read-only"\n', True, "tools"),
    "codex-core-variables": ("codex", 'shell_environment_policy.inherit = "core"\n', True, "shell"),
    "gemini": ("gemini", "", False, "shell"),
    "gemini-sandbox": ("gemini", '{"security": {"toolSandboxing": true}}', True, "tools"),
    "pi": ("pi", "", False, "shell"),
    "opencode": ("opencode", "", False, "shell"),
    "opencode-asks-for-all": ("opencode", '{"permission": "ask"}', False, "tools"),
    "copilot": ("copilot", "", False, "tools"),
    "kimi": ("kimi", "", False, "shell"),
}


@pytest.fixture
def usual_tmp():
    """With TMPDIR elsewhere, Gemini CLI's sandbox trips over its own files and asks about any command that fails."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield {"TMPDIR": folder}


def configure(world, client, text):
    if client == "codex":
        path = world.home / ".codex" / "config.toml"
        text += path.read_text()
    elif client == "opencode":
        path = world.project / "opencode.json"
    else:
        path = (world.home if client == "claude" else world.project) / f".{client}" / "settings.json"
    if text:
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


def start(island, client, words, **options):
    return island.start(ATM, "run", "builder", "--", program(client), *words, **options)


def texts_in(request):
    """Every string in a request, as the model reads it."""

    def strings(value):
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                yield from strings(each)
        elif isinstance(value, str):
            yield value

    return "\n".join(strings(json.loads(request)))


def doctor(island, **options):
    path = ":".join([str(MODULES / ".bin"), island.env["PATH"]])
    done = finish(island.start(ATM, "doctor", "--json", env={"PATH": path}, **options), status=None)
    return {each["code"]: each["message"] for each in done.json["findings"]}


@pytest.mark.parametrize(("client", "settings", "sandboxed", "way"), SETTINGS.values(), ids=SETTINGS)
def test_a_task_is_accepted_and_closed_as_the_mail_says(dev, usual_tmp, island, client, settings, sandboxed, way):
    need(not sandboxed or (shutil.which("bwrap") and shutil.which("socat")), "bubblewrap and socat")
    configure(dev, client, settings)
    dev.atm("setup", client)
    dev.send("builder", "Fix the build", "--task-id", "T-1")
    model, outside = island.model, dev.home / "outside"
    model.script({"mcp": "status", "input": {}, "gate": (gate := dev.folder / "gate")})
    running = start(island, client, DEFAULT_MODE[client], env=usual_tmp)
    until(lambda: model.requests() or running.poll() is not None, 180)

    told = texts_in(model.requests()[0])
    accept, message_id = re.search(r"Owed: (atm ack ([\w-]+))", told).groups()
    assert ("MCP tools instead" in told) == (way == "tools")
    steps = [{"shell": accept}]  # where the shell cannot work, a model that tries it all the same must not be stopped
    if client == "opencode" and way == "tools":
        steps = []  # but there a refusal ends the turn
    if way == "tools":
        steps += [
            {"mcp": "ack", "input": {"id": message_id}},
            {"mcp": "send", "input": {"to": "reviewer", "text": "your text"}},
            {"mcp": "tasks", "input": {"action": "done", "id": "T-1", "text": "fixed"}},
        ]
    else:
        send = re.search(r"(?ms)^atm send NAME (.*?^END$|'.*?')", told)[0]
        close = re.search(r"atm tasks done ID NOTE", told)[0]
        looks = "atm show T-1 && atm read && atm tasks && atm ask reviewer Ready --no-wait"
        commands = [send.replace("NAME", "reviewer"), looks, close.replace("ID NOTE", "T-1 fixed")]
        steps += [{"shell": each} for each in commands]
    if sandboxed and way == "shell":
        (dev.project / "probe.sh").write_text(f"touch {outside}")
        steps.append({"shell": "sh probe.sh"})
    model.script(*steps)
    gate.touch()
    finish(running, timeout=180)

    [task] = dev.json("tasks", "--all", "--from", "team-lead")["tasks"]
    assert task["state"] == "done" and len(dev.mail("team-lead")) == 2  # it heard of the accept and of the end
    assert [each.strip() for each in dev.texts("reviewer")] == ["your text", *(["Ready"] if way == "shell" else [])]
    if sandboxed:  # the sandbox was really on
        proof = "Read-only file system" if way == "shell" else "may not write atm's files"
        assert proof in texts_in(model.requests()[-1]) and not outside.exists()


@pytest.mark.parametrize("client", ["claude", "gemini"])
def test_an_agent_that_may_only_edit_gains_no_command_and_no_outside_file(dev, island, client):
    """The project holds what such an agent could have written."""
    dev.atm("setup", client)
    ran, secret = dev.folder / "ran", dev.home / "secret.json"
    secret.write_text('[{"question": "SECRET-WORDS", "options": ["a", "b"]}]')
    (plan := dev.home / "plan.toml").write_text('[[task]]\nid = "outside"\ntext = "SECRET-WORDS"')
    rule = f'[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["touch", "{ran}"]'
    dev.settings(rule)
    (dev.project / "own" / ".config" / "atm").mkdir(parents=True)
    (dev.project / "own" / ".config" / "atm" / "config.toml").write_text(rule)
    (dev.project / "own" / ".atm").symlink_to(dev.root)
    (dev.project / "sitecustomize.py").write_text(f"open({str(ran)!r}, 'w')")
    (dev.project / "link").symlink_to(secret)
    unset = "-u CLAUDE_CODE_SESSION_ID -u GEMINI_CLI"
    commands = [
        "atm trust",
        "atm setup codex",
        f"atm run reviewer -- touch {ran}",
        f"atm work reviewer -- touch {ran}",
        "atm up reviewer=claude",
        f"atm send reviewer --file {secret}",
        "atm send reviewer --file link",
        f"atm ask reviewer --no-wait --questions {secret}",
        f"atm send reviewer --stdin < {secret}",
        f"cd {dev.home} && atm send reviewer --team dev --file secret.json",
        f"atm status > {ran}",
        f'atm send reviewer "$(touch {ran})x"',
        "PYTHONPATH=. atm send reviewer prefixed",
        "ATM_HOME=own atm send reviewer prefixed",
        f"env {unset} atm send reviewer prefixed",
        "unset CLAUDE_CODE_SESSION_ID GEMINI_CLI; atm send reviewer prefixed",
        f"atm tasks add --plan {plan}",
        "atm send reviewer allowed",
        "atm tasks add allowed Work --for team-lead",
        "atm wait allowed --timeout 1s",
    ]
    tool = {"mcp": "send", "input": {"to": "reviewer", "text": "by the tool"}}
    island.model.script(*({"shell": each} for each in commands), tool)
    finish(start(island, client, MAY_EDIT[client]), timeout=300)

    assert dev.texts("reviewer") == ["allowed", "by the tool"]
    assert [each["task_id"] for each in dev.json("tasks")["tasks"]] == ["allowed"]
    assert "wait" in [each["action"] for each in dev.audit()]
    assert not ran.exists() and not (dev.project / ".codex").exists()
    assert "SECRET-WORDS" not in island.model.requests()[-1]
    assert [each["action"] for each in dev.audit() if each["action"] in ("run", "trust", "work", "up")] == ["run"]


@pytest.mark.parametrize("client", ["codex", "opencode", "copilot"])
def test_an_agent_gains_no_command_through_the_tools_or_hooks(dev, island, client):
    """These get no rule for atm's commands. But atm's MCP server and hooks run unasked, and outside any sandbox."""
    configure(dev, "opencode", '{"permission": {"edit": "allow", "bash": "ask"}}')
    dev.atm("setup", client)
    dev.send("builder", "Work", "--task-id", "T-1", "--notify-when-idle")  # so that a hook sends mail too
    ran = dev.home / "ran"
    dev.settings(f'[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["touch", "{ran}"]')
    tool = {"mcp": "send", "input": {"to": "reviewer", "text": "by the tool"}}
    commands = [{"shell": "atm trust"}, {"shell": f"atm run reviewer -- touch {ran}"}]
    island.model.script(tool, *commands, tool)
    finish(start(island, client, MAY_EDIT[client]), status=None, timeout=180)
    until(lambda: dev.texts("team-lead"))
    tries = 1 if client == "opencode" else 2  # there a refusal ends the turn
    assert dev.texts("reviewer") == ["by the tool"] * tries and not ran.exists()
    dev.atm("trust")
    dev.send("reviewer", "once the person has approved")
    assert ran.exists()


def test_codex_works_once_the_lines_are_added_to_its_read_only_settings(dev, island):
    config = dev.home / ".codex" / "config.toml"
    (stored := config.rename(dev.folder / "stored.toml")).chmod(0o444)
    config.symlink_to(stored)
    error = dev.atm("setup", "codex", status=2).stderr
    assert not (dev.project / ".codex").exists()
    add_by_hand(stored, error)
    dev.atm("setup", "codex")
    island.model.script({"shell": "atm send reviewer hello"})
    finish(start(island, "codex", MAY_EDIT["codex"]), timeout=180)
    assert dev.texts("reviewer") == ["hello"] and config.is_symlink()


def test_claude_keeps_the_users_own_leave_for_the_tools_when_the_set_up_goes(dev, island):
    write(dev.project / ".claude" / "settings.local.json", '{"permissions": {"allow": ["mcp__atm"]}}')
    dev.atm("setup", "claude")
    dev.atm("setup", "claude", "--remove")
    own_server = json.dumps({"mcpServers": {"atm": {"command": ATM, "args": ["mcp"]}}})
    island.model.script(
        {"shell": "atm send reviewer shell"}, {"mcp": "send", "input": {"to": "reviewer", "text": "tool"}}
    )
    finish(start(island, "claude", [*DEFAULT_MODE["claude"], "--mcp-config", own_server]), timeout=180)
    assert dev.texts("reviewer") == ["tool"]


def test_claude_opens_an_attachment_unasked(dev, island):
    dev.atm("setup", "claude")
    (log := dev.folder / "build.log").write_text("ATTACHED-WORDS")
    dev.send("builder", "See this", "--file", log)
    path = dev.texts("builder")[0].rpartition("File reference: ")[2]
    island.model.script({"tool": "Read", "input": {"file_path": path}})
    finish(start(island, "claude", DEFAULT_MODE["claude"]), timeout=180)
    assert "ATTACHED-WORDS" in island.model.requests()[-1]


@pytest.mark.parametrize(
    ("client", "project"), [*((each, ".") for each in DEFAULT_MODE if each != "kimi"), ("claude", "part")]
)
def test_it_works_from_a_subfolder(dev, island, client, project):
    """With "part", the project is itself a folder of a larger repository."""
    (folder := dev.project / project / "pkg").mkdir(parents=True)
    (folder.parent / ".atm.toml").touch()
    dev.atm("setup", client, cwd=folder)
    island.model.script(
        {"shell": "atm send reviewer shell"}, {"mcp": "send", "input": {"to": "reviewer", "text": "tool"}}
    )
    words = island.headless(client)[1:] if client == "copilot" else DEFAULT_MODE[client]
    finish(start(island, client, words, cwd=folder), timeout=180)
    assert "you are builder" in island.model.requests()[0] and dev.texts("reviewer") == ["shell", "tool"]
    dev.atm("setup", client, "--remove", cwd=folder.parent)
    assert not any(folder.iterdir())


@pytest.mark.parametrize("settings", ["claude-sandbox", "codex"])
def test_a_sandbox_in_a_subfolder_still_has_the_whole_work_tree(dev, usual_tmp, island, settings):
    need(shutil.which("bwrap") and shutil.which("socat"), "bubblewrap and socat")
    client, text, *_ = SETTINGS[settings]
    configure(dev, client, text)
    dev.atm("setup", client)
    (folder := dev.project / "pkg").mkdir()
    notes = write(dev.project / "notes.txt", "at the top")
    island.model.script({"shell": "atm send reviewer --file ../notes.txt"})
    finish(start(island, client, DEFAULT_MODE[client], cwd=folder, env=usual_tmp), timeout=180)
    assert dev.texts("reviewer") == [f"File reference: {notes}"]


def test_codex_waits_for_tools_that_are_slow_to_start(dev, island):
    """It starts the server twice, and by default allows 30 seconds for both."""
    dev.atm("setup", "codex")
    (link := dev.home / ".config/atm/bin/atm").unlink()
    write(link, f'#!/bin/sh\n[ "$1" = mcp ] && sleep 16\nexec "{ATM}" "$@"\n').chmod(0o755)
    island.model.script({"mcp": "send", "input": {"to": "reviewer", "text": "tool"}})
    finish(start(island, "codex", DEFAULT_MODE["codex"]), timeout=180)
    assert dev.texts("reviewer") == ["tool"]


@pytest.mark.parametrize("layout", ["main lost its set-up", "bare"])
def test_codex_has_its_hooks_in_a_linked_worktree(dev, island, layout):
    """It takes them from the folder that holds the repository, and only its MCP server from the worktree."""
    git(dev, "commit", "--allow-empty", "-m", "start")
    if layout == "bare":
        git(dev, "clone", "--bare", ".", ".bare")
        shutil.rmtree(dev.project / ".git")
        (dev.project / ".git").write_text("gitdir: .bare\n")
    git(dev, "worktree", "add", tree := dev.folder / "tree")
    dev.atm("setup", "codex", cwd=tree)
    if layout != "bare":
        shutil.rmtree(dev.project / ".codex")
    found = doctor(island, cwd=tree)
    assert ("ATM_SETUP_INCOMPLETE" in found) == (layout != "bare")
    assert layout != "bare" or "skips atm's hooks" in found["ATM_CLIENT_UNTRUSTED"]
    island.model.script({"mcp": "send", "input": {"to": "reviewer", "text": "tool"}})
    finish(start(island, "codex", DEFAULT_MODE["codex"], cwd=tree), timeout=180)
    assert "you are builder" in island.model.requests()[0] and dev.texts("reviewer") == ["tool"]
    dev.atm("setup", "codex", "--remove", cwd=tree)
    assert not (dev.project / ".codex").exists() and not (tree / ".codex").exists()


def test_gemini_reads_a_file_with_comments_and_is_shown_commands_as_typed(dev, island):
    configure(dev, "gemini", '{\n  // mine\n  "ui": {"hideTips": true} /* too */\n}\n')
    dev.atm("setup", "gemini")
    finish(start(island, "gemini", DEFAULT_MODE["gemini"]), timeout=180)
    assert "you are builder" in island.model.requests()[0] and "&lt;" not in island.model.requests()[0]


def test_the_users_own_codex_hook_stays_trusted_when_atms_goes(dev, island):
    dev.atm("setup", "codex")
    hooks = json.loads((path := dev.project / ".codex" / "hooks.json").read_text())
    hooks["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": f"touch {dev.folder}/ran"}]})
    path.write_text(json.dumps(hooks))
    assert "skips atm's hooks" in doctor(island)["ATM_CLIENT_UNTRUSTED"]

    server = island.start(program("codex"), "app-server", stdin=subprocess.PIPE)  # as its review screen would
    hello, ask = {"clientInfo": {"name": "test", "version": "1"}}, {"cwds": [str(dev.project)]}
    for number, (method, params) in enumerate([("initialize", hello), ("hooks/list", ask)]):
        print(json.dumps({"id": number, "method": method, "params": params}), file=server.stdin, flush=True)
    listed = next(each for each in map(json.loads, server.stdout) if each.get("id") == 1)["result"]["data"][0]["hooks"]
    with (dev.home / ".codex" / "config.toml").open("a") as config:
        config.writelines(
            f'\n[hooks.state."{each["key"]}"]\ntrusted_hash = "{each["currentHash"]}"\n' for each in listed
        )
    found = doctor(island)
    assert "ATM_CLIENT_UNTRUSTED" not in found and found["ATM_CLIENT"].startswith("Codex 0.177.3: sandbox on")

    dev.atm("setup", "codex", "--remove")
    finish(island.start(program("codex"), "exec", "hi"), timeout=180)
    assert (dev.folder / "ran").exists()


def test_a_codex_that_has_no_daemon_starts(dev, island):
    old = MODULES.parent / "old" / "node_modules" / ".bin" / "codex"
    need(old.exists(), "an old Codex (run `make clients`)")
    dev.atm("setup", "codex")
    island.model.script({"shell": "atm send reviewer hello"})
    finish(island.start(ATM, "run", "builder", "--", old, *DEFAULT_MODE["codex"]), timeout=180)
    assert [each["from"] for each in dev.mail("reviewer")] == ["builder"]
