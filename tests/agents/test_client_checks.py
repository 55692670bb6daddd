"""What `doctor` says of a client's settings, and what an agent's own commands may do."""

import json

import pytest

from tests.agents.hooks import findings
from tests.agents.test_setup import write
from tests.agents.test_setup_undo import as_first_released

FILES = {"claude": ".claude/settings.json", "codex": ".codex/config.toml", "gemini": ".gemini/settings.json"}
ALL_FILES = FILES | {
    "pi": ".pi/mcp.json",
    "opencode": "opencode.jsonc",
    "copilot": ".github/copilot/settings.json",
}
AGENTS = [{"CLAUDE_CODE_SESSION_ID": "s"}, {"CODEX_SESSION_ID": "s"}, {"GEMINI_CLI": "1"}]


def trust(world):
    here = str(world.project)
    write(world.home / ".claude.json", json.dumps({"projects": {here: {"hasTrustDialogAccepted": True}}}))
    write(world.home / ".codex" / "config.toml", f'[projects."{here}"]\ntrust_level = "trusted"\n')
    write(world.home / ".gemini" / "trustedFolders.json", json.dumps({here: "TRUST_FOLDER"}))
    write(world.home / ".pi" / "agent" / "trust.json", json.dumps({here: True}))
    write(world.home / ".copilot" / "config.json", "// its own\n" + json.dumps({"trustedFolders": [here]}))
    write(world.home / ".copilot" / "settings.json", '{"theme": "dark",}')


def warnings(world, **options):
    found = world.json("doctor", "--team", "dev", status=None, **options)["findings"]
    return {each["code"] for each in found if each["severity"] != "info"} - {"ATM_HOOKS_NEVER_RAN"}


@pytest.mark.parametrize("client", [*FILES, "pi", "copilot"])
def test_trust_is_the_only_thing_left_after_set_up(dev, client):
    dev.atm("setup", client)
    assert warnings(dev) == {"ATM_CLIENT_UNTRUSTED"}
    trust(dev)
    dev.atm("setup", client)
    assert warnings(dev) == set()


@pytest.mark.parametrize(
    ("client", "text", "code"),
    [
        ("claude", '{"disableAllHooks": true}', "ATM_HOOKS_BROKEN"),
        ("claude", '{"disabledMcpjsonServers": ["atm"]}', "ATM_CLIENT_TOOLS_OFF"),
        ("claude", '{"permissions": {"deny": ["Bash(atm:*)"]}}', "ATM_SANDBOX_READ_ONLY"),
        ("claude", '{"permissions": {"deny": ["Bash(atm trust:*)", "Bash(atmos:*)"]}}', None),
        ("claude", '{"sandbox": {"enabled": true}}', None),
        ("codex", "features.hooks = false", "ATM_HOOKS_BROKEN"),
        ("codex", 'sandbox_mode = "read-only"', "ATM_SANDBOX_READ_ONLY"),
        ("codex", 'approval_policy = "untrusted"', "ATM_SANDBOX_READ_ONLY"),
        ("codex", 'sandbox_workspace_write.writable_roots = ["/data"]', "ATM_SANDBOX_READ_ONLY"),
        ("codex", 'sandbox_mode = "danger-full-access"', None),
        ("gemini", '{"hooksConfig": {"enabled": false}}', "ATM_HOOKS_BROKEN"),
        ("gemini", '{"mcp": {"allowed": ["other"]}}', "ATM_CLIENT_TOOLS_OFF"),
        ("gemini", '{"security": {"toolSandboxing": true}}', "ATM_SANDBOX_READ_ONLY"),
        ("gemini", '{"tools": {"allowed": ["run_shell_command(git)"]}}', "ATM_SANDBOX_READ_ONLY"),
        ("gemini", "// only a comment", None),
        ("pi", '{"mcpServers": {"atm": {"enabled": false}}}', "ATM_CLIENT_TOOLS_OFF"),
        ("opencode", '{"permission": {"edit": "ask"}, /* mine */ "mcp": {},}', None),
        ("opencode", '{"permission": {"bash": "ask"}}', "ATM_SANDBOX_READ_ONLY"),
        ("opencode", '{"permission": {"bash": {"*": "ask", "atm *": "allow"}}}', None),
        ("opencode", '{"mcp": {"atm": {"enabled": false}}}', "ATM_CLIENT_TOOLS_OFF"),
        ("copilot", '{"sandbox": {"enabled": true}}', "ATM_HOOKS_BROKEN"),
        ("copilot", '{"disableAllHooks": true}', "ATM_HOOKS_BROKEN"),
    ],
)
def test_settings_that_set_up_cannot_cure_are_named(dev, client, text, code):
    trust(dev)
    write(dev.project / ALL_FILES[client], text)
    dev.atm("setup", client)
    assert warnings(dev) == ({code} if code else set())


def test_codex_is_said_to_run_both_of_two_set_ups(dev):
    trust(dev)
    assert dev.atm("setup", "codex").stderr == "" and "twice" in dev.atm("setup", "codex", "--user").stderr
    assert warnings(dev) == {"ATM_HOOKS_BROKEN"}


def test_kimi_is_said_to_ask_about_every_command(dev):
    dev.atm("setup", "kimi")
    assert warnings(dev) == {"ATM_CLIENT_TOOLS_OFF", "ATM_CLIENT_UNTRUSTED"}
    config = dev.home / ".kimi-code" / "config.toml"
    config.write_text('default_permission_mode = "yolo"\n' + config.read_text())
    write(config.parent / "workspace-trust" / "wd_project_0", json.dumps({"root": str(dev.project)}))
    write(config.parent / "workspace-trust" / ".DS_Store", b"\0\0\0\1Bud1")
    assert warnings(dev) == set()


def test_opencodes_chosen_file_is_read(dev):
    dev.atm("setup", "opencode")
    chosen = write(dev.folder / "mine.json", '{"permission": {"bash": "ask"}}')
    assert warnings(dev, env={"OPENCODE_CONFIG": str(chosen)}) == {"ATM_SANDBOX_READ_ONLY"}


def test_an_old_set_up_an_old_client_and_a_subfolder_are_named(dev):
    trust(dev)
    as_first_released(dev)
    assert "old or incomplete" in findings(dev)["ATM_SETUP_INCOMPLETE"]["message"]
    trust(dev)
    for client in FILES:
        dev.atm("setup", client)
    write(dev.folder / "bin" / "claude", "#!/bin/sh\necho '2.1.99 (Claude Code)'").chmod(0o700)
    assert warnings(dev, env={"PATH": str(dev.folder / "bin")}) == {"ATM_CLIENT_OLD", "ATM_NOT_WOKEN"}  # no tmux
    dev.settings("")
    (dev.project / "pkg").mkdir()
    assert warnings(dev, cwd=dev.project / "pkg") == {"ATM_SETUP_INCOMPLETE"}


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agents_command_reads_no_outside_file_and_runs_no_untrusted_hook(dev, agent):
    ran, outside = dev.folder / "ran", write(dev.home / "notes.json", "[]")
    dev.settings(f'[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["touch", "{ran}"]')
    (dev.folder / ".git").mkdir()  # a repository around the home folder is no work tree
    (dev.project / "link").symlink_to(outside)
    as_agent = {"who": "builder", "env": agent}
    for words in (
        ["send", "--file", outside],
        ["send", "--file", "link"],
        ["ask", "--questions", "../home/notes.json"],
    ):
        error = dev.json(words[0], "reviewer", *words[1:], status=2, **as_agent)["error"]
        assert error["code"] == "ATM_FILE_OUTSIDE_WORK_TREE"
    assert "atm trust" in dev.atm("send", "reviewer", "--file", ".atm.toml", **as_agent).stderr and not ran.exists()
    dev.atm("trust")
    dev.atm("send", "reviewer", "again", **as_agent)
    assert ran.exists() and len(dev.mail("reviewer")) == 2


def test_an_agent_may_pass_on_an_attachment_but_nothing_else_in_the_mail_root(dev):
    dev.send("builder", "See this", "--file", write(dev.folder / "build.log", "red"))
    attached, as_agent = dev.texts("builder")[0].rpartition(": ")[2], {"who": "builder", "env": AGENTS[0]}
    dev.atm("send", "reviewer", "--file", attached, **as_agent)
    dev.atm("send", "reviewer", "--file", dev.inbox("builder"), status=2, **as_agent)
    assert dev.texts("reviewer") == [f"File reference: {attached}"]
