"""Set-up is all or nothing, takes out only what it added, and finds every work tree."""

import json
import shutil
import tomllib

import pytest

from tests.agents.test_setup import HOOKS, contents, write
from tests.world import finish

GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "protocol.file.allow=always"]
LINK = "~/.config/atm/bin/atm"


def git(world, *words, cwd=None):
    return finish(world.spawn([*GIT, *words], cwd=cwd)).stdout


def add_by_hand(path, error):
    """Append the lines that a refused set-up printed to a read-only file."""
    lines = [line.strip() for line in error.splitlines()]
    added = [line[1:] for line in lines if line.startswith("+") and not line.startswith("+++")]
    text = "\n".join([path.read_text(), *added])
    path.unlink()
    write(path, text).chmod(0o444)


def as_first_released(world, allowed=()):
    """The files of `atm setup claude` and `atm setup codex` in 0.1.0."""
    server = {"command": "sh", "args": ["-c", f"exec {LINK} mcp"], "type": "stdio"}
    for client in ("claude", "codex"):
        hook = {"type": "command", "command": f"test ! -x {LINK} || exec {LINK} hook {client}", "timeout": 30}
        settings = {"hooks": {"SessionStart": [{"hooks": [hook]}]}}
        if client == "claude":
            settings |= {"permissions": {"allow": [*allowed, "mcp__atm"]}, "enabledMcpjsonServers": ["atm"]}
        write(world.project / HOOKS[client], json.dumps(settings, indent=2))
    write(world.project / ".mcp.json", json.dumps({"mcpServers": {"atm": server}}))
    write(world.home / ".codex" / "config.toml", f'[sandbox_workspace_write]\nwritable_roots = ["{world.root}"]\n')
    write(world.home / ".config" / "atm" / "codex-setups", f"{world.project}\n")


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("claude", '{"permissions": {"allow": ["mcp__atm", "Bash(atm ack:*)"]}, "enabledMcpjsonServers": ["atm"]}'),
        ("claude", '{\n  "permissions": {\n    "allow": [],\n    "deny": []\n  }\n}\n'),
        ("claude", "{}\n"),
        ("gemini", '// mine\r\n{\r\n\t"hooks": {}, /* none yet */\r\n\t"n": 1.50 // last\r\n}'),
    ],
)
def test_removal_leaves_the_users_file_as_it_was(dev, client, text):
    path = write(dev.project / HOOKS[client], text)
    for _ in range(2):
        dev.atm("setup", client)
    assert "atm hook" in path.read_text()
    dev.atm("setup", client, "--remove")
    assert contents(dev.project) == {path: text.encode()}


@pytest.mark.parametrize("upgraded", [False, True])
def test_what_the_first_release_wrote_is_upgraded_and_removed(dev, upgraded):
    as_first_released(dev, allowed=["Bash(atm ack:*)"])
    for client in ("claude", "codex"):
        if upgraded:
            dev.atm("setup", client)
            assert (dev.project / HOOKS[client]).read_text().count('"SessionStart"') == 1
            assert "Bash(atm send:*)" in (dev.project / HOOKS["claude"]).read_text() or client == "codex"
        dev.atm("setup", client, "--remove")
    [left] = contents(dev.project).values()
    assert json.loads(left) == {"permissions": {"allow": ["Bash(atm ack:*)"]}}
    assert not (dev.home / ".codex" / "config.toml").exists()


def test_without_its_note_a_backup_shows_what_was_the_users(dev):
    path = write(dev.project / HOOKS["claude"], text := '{"permissions": {"allow": ["mcp__atm"]}}')
    dev.atm("setup", "claude")
    for note in (dev.home / ".config" / "atm" / "added").iterdir():
        note.unlink()
    dev.atm("setup", "claude", "--remove")
    assert contents(dev.project) == {path: text.encode()}


def test_a_read_only_file_changes_nothing_and_gives_the_lines_to_add(dev):
    stored = write(dev.folder / "store" / "config.toml", 'model = "m"\n')
    stored.chmod(0o444)
    (dev.home / ".codex").mkdir()
    (dev.home / ".codex" / "config.toml").symlink_to(stored)
    before = contents(dev.folder)
    error = dev.atm("setup", "codex", status=2).stderr
    assert contents(dev.folder) == before and str(stored) in error
    add_by_hand(stored, error)
    dev.atm("setup", "codex")
    dev.atm("setup", "codex", "--remove")
    assert tomllib.loads(stored.read_text())["sandbox_workspace_write"]["writable_roots"] == [str(dev.root)]


def test_a_write_that_fails_late_puts_the_other_files_back(dev):
    path = write(dev.project / HOOKS["codex"], "{}")
    write(dev.home / ".codex", "a file where the folder should be")
    assert "put back" in dev.atm("setup", "codex", status=5).stderr
    assert contents(dev.project) == {path: b"{}"}


def test_a_file_that_is_wholly_atms_goes_with_the_last_set_up_and_replaces_none(dev):
    policy = write(dev.home / ".gemini" / "policies" / "atm.toml", "# mine\n")
    assert "not written by atm" in dev.atm("setup", "gemini", status=2).stderr and not contents(dev.project)
    policy.unlink()
    for scope in ([], ["--user"]):
        dev.atm("setup", "gemini", *scope)
    dev.atm("setup", "gemini", "--remove")
    assert "atm ack" in tomllib.loads(policy.read_text())["rule"][0]["commandPrefix"]
    dev.atm("setup", "gemini", "--user", "--remove")
    assert not policy.exists()


@pytest.mark.parametrize("layout", ["bare", "separate", "submodule"])
def test_every_layout_of_work_trees_is_covered(dev, layout):
    git(dev, "init")
    git(dev, "commit", "--allow-empty", "-m", "start")
    first, second = dev.folder / "first", dev.folder / "second tree"
    if layout == "bare":
        (shared := dev.folder / "tmp").chmod(0o1777)
        (shared / ".git").mkdir()  # as Codex's sandbox has in /tmp
        git(dev, "clone", "--bare", ".", shared / "all.git")
        git(dev, "worktree", "add", first, cwd=shared / "all.git")
    elif layout == "separate":
        git(dev, "clone", "--separate-git-dir", dev.folder / "store", ".", first)
    else:
        git(dev, "init", outer := dev.folder / "outer")
        git(dev, "submodule", "add", dev.project, "inner", cwd=outer)
        first = outer / "inner"
    git(dev, "worktree", "add", "--detach", second, cwd=first)
    git(dev, "worktree", "add", "--detach", gone := dev.folder / "gone", cwd=first)
    (gone / ".git").unlink()
    (first / "pkg").mkdir()
    dev.atm("setup", "codex", cwd=first / "pkg")
    assert sorted(dev.folder.rglob("hooks.json")) == sorted(each / HOOKS["codex"] for each in (first, second))
    dev.atm("setup", "codex", "--remove", cwd=first if layout == "separate" else second)
    assert not [*dev.folder.rglob("hooks.json"), *dev.home.rglob("config.toml")]


@pytest.mark.parametrize("place", ["temporary folder", "subfolder"])
def test_the_empty_git_folder_of_a_sandbox_is_no_repository(dev, place):
    """Codex's sandbox has one in /tmp and in its own folder for as long as a command runs."""
    if place == "temporary folder":
        (shared := dev.folder / "tmp").chmod(0o1777)
        (top := shared / "work").mkdir()
        here, empty = top, shared / ".git"
    else:
        git(dev, "init")
        (here := dev.project / "pkg").mkdir()
        top, empty = dev.project, here / ".git"
    empty.mkdir()
    dev.atm("setup", "codex", cwd=here)
    assert [*dev.folder.rglob("hooks.json")] == [top / HOOKS["codex"]]
    as_agent = {"who": "builder", "env": {"CODEX_SESSION_ID": "s"}, "cwd": here}
    dev.send("reviewer", "ours", "--file", write(top / "notes", "ours"), **as_agent)
    dev.atm("send", "reviewer", "--file", write(top.parent / "notes", "not ours"), status=2, **as_agent)


def test_an_approval_holds_in_the_work_trees_of_a_bare_repository_and_no_other(dev):
    dev.settings('[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["touch", "ran"]')
    for words in (["init"], ["add", "."], ["commit", "-m", "start"], ["clone", "--bare", ".", "../all.git"]):
        git(dev, *words)
    first, second, stranger = (dev.folder / name for name in ("first", "second", "stranger"))
    for tree in (first, second):
        git(dev, "worktree", "add", tree, cwd=dev.folder / "all.git")
    shutil.copytree(second, stranger)
    dev.atm("trust", cwd=first)
    for tree in (second, stranger):
        dev.send("builder", "hello", cwd=tree, env={"GEMINI_CLI": "1"})
    assert (second / "ran").exists() and not (stranger / "ran").exists()


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_comment_is_refused_where_the_client_would_pass_over_the_file(dev, client):
    path = write(dev.project / HOOKS[client], "// mine\n{}")
    assert "has comments" in dev.atm("setup", client, status=2).stderr
    assert contents(dev.project) == {path: b"// mine\n{}"}
