"""What `atm up` and `atm down` do with worktrees. The rules themselves are tested in tests/git."""

from tests.git.test_member_trees import add_submodule, commit, virtual_environment, write


def test_worktrees_are_furnished_catch_up_and_are_cleaned(world, crew):
    trees = world.project / ".atm-worktrees"
    commit(crew, world.project, {".mcp.json": "{}\n", ".gitignore": ".env\n.venv\n.atm.toml\n"})
    write(world.project, {".env": "KEY=1", ".worktreeinclude": ".env", ".git/hooks/post-checkout": "exit 2"})
    (world.project / ".git/hooks/post-checkout").chmod(0o755)
    world.atm("up", "a=claude", "b=claude", "--worktrees")
    assert (trees / "a/.env").read_text() == "KEY=1" and "atm" in (trees / "a/.mcp.json").read_text()
    assert [each["unmerged"] for each in world.json("down")["members"]] == [None] * 3
    virtual_environment(world.project)
    commit(crew, world.project, {".mcp.json": '{"new": 1}\n'})
    write(trees / "b", {"draft": ""})
    virtual_environment(trees / "a")
    (trees / "a/src/which.py").unlink()
    said = world.atm("up", env={"VIRTUAL_ENV": f"{world.project}/.venv"}).stderr
    assert "worktree of b is 1 commit behind" in said and "worktree of a" not in said
    assert all(each in (trees / "a/.mcp.json").read_text() for each in ("new", "atm"))
    assert f"Python in {trees}/b may import" in said and f"Python in {trees}/a" not in said
    assert crew.starts("a")[-1]["env"]["PATH"].startswith(f"{trees}/a/.venv/bin:")
    said = world.atm("down", "--clean", cwd=trees / "a").stdout
    assert "a has stopped\n  Its worktree and branch are removed\nb has stopped\n  Not committed: 1 file" in said
    assert not (trees / "a").exists() and crew.git("branch", "--list", "atm/*").split() == ["+", "atm/b"]


def test_the_next_member_is_told_the_branch_of_a_prerequisite(world, crew):
    world.atm("up", "team-lead=claude", "a=claude", "b=claude", "--worktrees")
    world.atm("down")
    for name in ("team-lead", "a", "b"):
        world.atm("tasks", "add", f"by-{name}", "Work", "--for", name, who="human")
        world.atm("tasks", "next", who=name)
        world.atm("tasks", "done", f"by-{name}", who=name)
    world.atm("tasks", "add", "test", "Test", "--after", "by-team-lead,by-a,by-b", "--for", "b", who="human")
    told = world.atm("tasks", "next", who="b").stdout
    assert "What a has committed is on the git branch atm/a." in told and told.count("branch") == 1


def test_set_up_writes_into_no_submodule(world, crew):
    add_submodule(crew, world.project, crew.repository(world.folder / "shared"), ".claude")
    assert "atm setup claude --user" in world.atm("up", "a=claude", "--worktrees", status=2).stderr
    world.atm("setup", "claude", "--user")
    world.atm("up", "a=claude", "--worktrees")
    assert [each.name for each in (world.project / ".atm-worktrees/a/.claude").iterdir()] == [".git"]
