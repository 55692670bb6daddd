"""What `atm up` refuses before it starts anything, and whose word it takes."""

import re
import shutil
from pathlib import Path

import pytest

from atm.agents import adapters
from tests.launch.crew import states
from tests.world import ATM, until


def refused(world, crew, *words, status=2, **options):
    """The error, once it is seen that nothing was made or started."""

    def state():
        made = [*world.project.rglob("*"), *(world.root / "teams").rglob("*"), *world.home.glob(".[cg][oe][dm]*/**/*")]
        return {path: path.is_file() and path.read_bytes() for path in made}

    before = state()
    error = world.json("up", *words, status=status, **options)["error"]
    assert state() == before and crew.windows() == []
    return f"{error['message']}. {error['recovery']}"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "no member has a client yet. Name them once, as in: atm up team-lead="),
        (["a=claude", "b=codx"], "unknown client 'codx'. Did you mean codex?"),
        (["a=claude", "b="], "unknown client ''"),
        (["a=claude", "A=codex"], "two clients"),
        (["a:claude"], "Did you mean a=claude?"),
        (["a;b=claude"], "not a valid member name"),
        (["atm=claude"], "reserved for alerts"),
        ([f"m{at}=claude" for at in range(17)], "17 members to start, and the most is 16"),
        (["a=claude", "b=claude", "--role", "x"], "--role is for one member"),
        (["a=claude", "--role", "x" * 401], "longer than 400"),
        (["a=claude", "--timeout", "soon"], "not a duration"),
        (["a=claude", "b.lock=claude", "--worktrees"], "does not allow the branch name atm/b.lock"),
    ],
)
def test_bad_words(world, crew, words, said):
    assert said in refused(world, crew, *words)


def test_bad_settings(world, crew):
    world.settings('[atm.members.builder]\nclient = "codex"\n[atm.members.tester]\nclient = "sh"')
    assert ".atm.toml: atm.members.tester: unknown client 'sh'" in refused(world, crew)
    assert "Did you mean builder?" in refused(world, crew, "bulder", status=3)
    assert "describes the team dev" in refused(world, crew, "builder", "--team", "other")
    (world.project / ".mcp.json").write_text("{")
    assert ".mcp.json" in refused(world, crew, "builder", "lead=claude")


def test_missing_and_old_programs(world, crew):
    without_system = {"PATH": f"{crew.bin}:{Path(ATM).parent}"}
    assert "tmux was not found on PATH. Install" in refused(world, crew, "a=claude", env=without_system)
    (crew.bin / "tmux").symlink_to(shutil.which("tmux"))
    assert "git was not found" in refused(world, crew, "a=claude", "--worktrees", env=without_system)
    (crew.bin / "gemini").unlink()
    assert "Gemini CLI is not installed" in refused(world, crew, "a=claude", "b=gemini", env=without_system)
    (crew.bin / "version").write_text("codex-cli 0.9.0")
    needed = adapters.named("codex").tested_version
    assert f"Codex 0.9.0 is too old: atm needs {needed} or later. Update it" in refused(world, crew, "a=codex")


def test_worktrees_that_cannot_be_made(world, crew):
    words = ("team-lead=claude", "builder=codex", "--worktrees")
    crew.git("branch", "atm")
    assert "git branch -m atm NEW-NAME" in refused(world, crew, *words)
    crew.git("branch", "-D", "atm")
    (trees := world.project / ".atm-worktrees").symlink_to(world.home)
    assert "through a link" in refused(world, crew, *words)
    trees.unlink()
    (trees / "builder/.git").mkdir(parents=True)
    assert "is not a worktree of this repository" in refused(world, crew, *words)
    crew.git("worktree", "add", "-b", "atm/builder", elsewhere := world.folder / "elsewhere")
    assert f"atm/builder is checked out in {elsewhere}" in refused(world, crew, *words)
    crew.git("worktree", "remove", elsewhere)
    shutil.rmtree(trees)
    crew.git("worktree", "add", trees / "builder", "atm/builder")
    world.project = world.project.rename(world.folder / "moved")
    assert f"git worktree repair {world.project}/.atm-worktrees/builder" in refused(world, crew, *words)
    shutil.rmtree(world.project / ".git")
    assert "is not in a git repository. Run `git init`" in refused(world, crew, *words)
    crew.git("init")
    assert "has no commit" in refused(world, crew, *words)


def test_a_dry_run_changes_nothing(world, crew):
    said = world.atm("up", "team-lead=claude", "builder=codex", "--worktrees", "--dry-run").stdout
    assert "Would write .atm.toml\n" in said and "Would write .atm-worktrees/builder/.codex/hooks.json\n" in said
    assert "builder    codex   would start  .atm-worktrees/builder" in said
    assert [each.name for each in world.project.iterdir()] == [".git"]
    assert list(world.home.iterdir()) == [] and crew.windows() == []


def test_a_projects_args_run_only_as_they_were_approved(world, crew):
    member = '[atm.members.builder]\nclient = "{}"\nargs = ["--settings=extra.json", "{}"]'
    world.settings(member.format("claude", "a b;"))
    (world.project / "extra.json").write_text("{}")
    assert "has not approved: --settings=extra.json 'a b;'" in refused(world, crew)
    assert "args of builder: --settings=extra.json 'a b;'" in world.atm("trust").stdout
    for changed in (member.format("claude", "other"), member.format("codex", "a b;")):
        world.settings(changed)
        assert "atm trust" in refused(world, crew)
    world.settings(member.format("claude", "a b;"))
    (world.project / "extra.json").write_text('{"hooks": {}}')
    assert "atm trust" in refused(world, crew)
    (world.project / "extra.json").write_text("{}")
    assert "may be for another client" in refused(world, crew, "builder=codex")

    world.user_settings('[atm.members.mine]\nclient = "claude"\nargs = ["--model", "m"]')
    world.atm("up", "builder", "mine", "new=gemini")
    assert crew.starts("builder")[0]["words"][:2] == ["--settings=extra.json", "a b;"]
    assert crew.starts("mine")[0]["words"][:2] == ["--model", "m"]


def test_a_strangers_hook_does_not_run_from_top(world, crew):
    crew.with_real_top()
    hook = '[[atm.post_send_hooks]]\nrecipient = "builder"\ncommand = ["touch", "ran"]'
    world.settings(f'{hook}\n[atm.members.builder]\nclient = "claude"')
    assert "post-send hooks will not run" in world.atm("up").stderr
    world.atm("ask", "human", "Which?", "--option", "this", "--option", "that", "--no-wait", who="builder")
    until(lambda: "Which?" in crew.tmux("capture-pane", "-p", "-t", "atm-dev:0"))
    crew.tmux("send-keys", "-t", "atm-dev:0", "2")
    until(lambda: any("post-send hooks" in each["message"] for each in world.audit()))
    assert world.texts("builder") == ["that"] and not (world.project / "ran").exists()


def test_an_agent_starts_and_stops_nobody_unless_the_user_allows_it(world, crew):
    agent = {"CLAUDECODE": "1", "ATM_IDENTITY": "team-lead"}
    world.settings("agents_may_launch = true")
    assert "an agent may not run `atm up`" in refused(world, crew, "a=codex", env=agent)
    assert "an agent may not run `atm down`" in world.atm("down", env=agent, status=2).stderr
    world.user_settings("[atm]\nagents_may_launch = true")
    assert states(world.json("up", "a=codex", env=agent)) == {"a": "ready"}
    assert "CLAUDECODE" not in crew.starts("a")[0]["env"]


@pytest.mark.parametrize("client", adapters.NAMES)
def test_set_up_allows_neither_command(dev, client):
    written = "".join(Path(each["path"]).read_text() for each in dev.json("setup", client)["files"])
    allowed = re.findall(r"""["(]atm ?([\w*]*)[^"]*"[,\n]""", written)
    assert not [word for word in allowed if word and ("up".startswith(word) or "down".startswith(word) or "*" in word)]
    assert "atm:*" not in written
