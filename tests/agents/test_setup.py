"""`atm setup`, and the trust that hooks need."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.agents.hooks import findings, payload, said
from tests.world import finish

HOOKS = {"claude": ".claude/settings.local.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
THEIRS = {"theme": "söber", "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "./greet"}]}]}}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".atm" not in path.parts}


def worktree(world, name):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    if not (world.project / ".git").exists():
        for words in (["init"], ["add", "."], ["commit", "--allow-empty", "-m", "start"]):
            finish(world.spawn([*git, *words]))
    finish(world.spawn([*git, "worktree", "add", world.folder / name]))
    return world.folder / name


@pytest.mark.parametrize("client", HOOKS)
def test_it_merges_repeats_and_removes_only_its_own(dev, client):
    path = write(dev.project / HOOKS[client], original := json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n")
    before = contents(dev.folder)
    assert "Would be updated" in dev.atm("setup", client, "--dry-run").stdout and contents(dev.folder) == before
    done = dev.json("setup", client)
    assert Path(done["files"][0]["backup"]).read_text() == original and "trust" in done["trust_step"]
    theirs, ours = json.loads(path.read_text())["hooks"]["SessionStart"]
    assert theirs == THEIRS["hooks"]["SessionStart"][0]
    assert ours["hooks"][0]["timeout"] == (30_000 if client == "gemini" else 30)
    installed = contents(dev.folder)
    assert "already set up" in dev.atm("setup", client).stdout and contents(dev.folder) == installed
    for text in contents(dev.project).values():
        assert str(dev.folder).encode() not in text and b"/bin/python" not in text and b"venv" not in text
    assert "trust" in findings(dev)["ATM_HOOKS_NEVER_RAN"]["remediation"]

    script = f"echo '{payload(client, 'start')}' | {{ {ours['hooks'][0]['command']}; }}"
    assert "you are builder" in finish(dev.spawn(["/bin/sh", "-c", script], who="builder", env={"PATH": "/no"})).stdout
    assert f"{client} last ran" in findings(dev)["ATM_HOOKS_RAN"]["message"]
    dev.atm("setup", client, "--remove")
    assert contents(dev.project) == {path: original.encode()}


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"Stop": 3}}', '{"a": 1, "a": 2}'])
def test_a_file_that_it_cannot_understand_is_refused(dev, text):
    path = write(dev.project / HOOKS["claude"], text)
    assert str(path) in dev.atm("setup", "claude", status=2).stderr
    assert contents(dev.folder) == {path: text.encode()}


def test_another_server_named_atm_is_left_alone(dev):
    path = write(dev.project / ".mcp.json", text := '{"mcpServers": {"atm": {"command": "cash-machine"}}}')
    assert "another server" in dev.atm("setup", "claude", status=2).stderr
    dev.atm("setup", "claude", "--remove")
    assert contents(dev.folder) == {path: text.encode()}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them(dev, encoding):
    real = write(dev.folder / "dotfiles.json", '{\r\n\t"theme": "é",\r\n\t"hooks": null\r\n}'.encode(encoding))
    (dev.home / ".gemini").mkdir()
    (link := dev.home / ".gemini" / "settings.json").symlink_to(real)
    real.chmod(0o640)
    dev.atm("setup", "gemini", "--user")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert real.read_bytes().startswith('{\r\n\t"theme": "é",\r\n'.encode())
    assert "AfterTool" in json.loads(real.read_text())["hooks"] and not contents(dev.project)


def test_copilots_own_list_of_servers_may_have_comments_and_trailing_commas(dev):
    text = '{\n  "mcpServers": {\n    "x": {"args": [",]"]}, // mine,\n  },\n}\n'
    path = write(dev.home / ".copilot" / "mcp-config.json", text)
    dev.atm("setup", "copilot", "--user")
    assert '"atm"' in path.read_text()
    dev.atm("setup", "copilot", "--user", "--remove")
    assert path.read_text() == '{\n  "mcpServers": {\n    "x": {"args": [",]"]} // mine,\n  }\n}\n'


def test_codex_keeps_the_mail_root_until_the_last_set_up_goes(dev):
    mine = (
        '# mine\nmodel = "m"\n\n[sandbox_workspace_write]\nwritable_roots = ["/data"]\n\n[mcp_servers.x]\nurl = "u"\n'
    )
    config = write(dev.home / ".codex" / "config.toml", mine)
    dev.atm("setup", "codex")
    dev.atm("setup", "codex", "--user")
    assert "ATM_IDENTITY" in tomllib.loads(config.read_text())["mcp_servers"]["atm"]["env_vars"]
    dev.atm("setup", "codex", "--user", "--remove")
    assert tomllib.loads(config.read_text())["sandbox_workspace_write"]["writable_roots"] == ["/data", str(dev.root)]
    dev.atm("setup", "codex", "--remove")
    assert config.read_text() == mine

    write(config, mine := mine.replace("/data", str(dev.root)))
    dev.atm("setup", "codex")
    dev.atm("setup", "codex", "--remove")
    assert config.read_text() == mine


def test_set_up_reaches_every_worktree(dev):
    first = worktree(dev, "first")
    (first / "src").mkdir()
    dev.atm("setup", "gemini", cwd=first / "src")
    later = worktree(dev, "later")
    write(gemini := dev.folder / "gemini", "#!/bin/sh\n").chmod(0o700)
    assert dev.atm("run", "builder", "--", gemini, cwd=later).stderr == ""
    places = [each / HOOKS["gemini"] for each in (dev.project, first, later)]
    assert len({each.read_text() for each in places}) == 1
    dev.atm("setup", "gemini", "--remove")
    assert not any(each.exists() for each in places)


def test_a_client_hook_runs_project_hooks_only_once_they_are_trusted(dev):
    marker = dev.folder / "ran"
    script = write(dev.project / "notify.sh", f"#!/bin/sh\necho ran >> {marker}\n")
    script.chmod(0o700)
    dev.settings('[[atm.post_send_hooks]]\nrecipient = "team-lead"\ncommand = ["./notify.sh"]')
    tree = worktree(dev, "tree")

    def runs_for_an_idle_notice():
        dev.send("builder", "hello", "--notify-when-idle")
        for moment in ("tool", "turn end"):
            said(dev, moment, cwd=tree)
        return len(marker.read_text().split()) if marker.exists() else 0

    assert runs_for_an_idle_notice() == 0
    dev.atm("trust")
    assert runs_for_an_idle_notice() == 1
    write(tree / "notify.sh", script.read_text() + "# changed by an agent\n")
    assert runs_for_an_idle_notice() == 1


def test_dotted_toml_keys_keep_their_meaning(dev):
    text = 'mcp_servers.other.command = "x"\nsandbox_workspace_write.network_access = true\nmodel = "m" # mine\n'
    path = write(dev.home / ".codex" / "config.toml", text)
    dev.atm("setup", "codex", "--user")
    found = tomllib.loads(path.read_text())
    assert (found["model"], set(found["mcp_servers"])) == ("m", {"other", "atm"}) and "# mine" in path.read_text()
    dev.atm("setup", "codex", "--user", "--remove")
    assert tomllib.loads(path.read_text()) == tomllib.loads(text)


def test_commands_that_do_more_than_run_atm_are_the_users_own(dev):
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make lint && atm hook claude"}]}]}}
    write(dev.project / HOOKS["claude"], json.dumps(hooks, indent=2) + "\n")
    write(dev.project / ".mcp.json", '{"mcpServers": {"atm": {"command": "atm", "args": ["mcp", "--as", "builder"]}}}')
    before = contents(dev.project)
    dev.atm("setup", "claude")
    assert "make lint" in (dev.project / HOOKS["claude"]).read_text()
    dev.atm("setup", "claude", "--remove")
    assert contents(dev.project) == before
