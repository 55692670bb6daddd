"""`atm up --unattended` with each real client that has such a mode. Nobody presses a key once the folder is trusted."""

import re

import pytest

from tests.agents.hooks import presence
from tests.git.test_member_trees import write
from tests.launch.test_real_mixed_team import Team

WRITE = {
    "claude": lambda path: {"tool": "Write", "input": {"file_path": path, "content": "x"}},
    "codex": lambda path: {"shell": f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\nE"},
    "gemini": lambda path: {"tool": "write_file", "input": {"file_path": path, "content": "x"}},
    "opencode": lambda path: {"tool": "write", "input": {"filePath": path, "content": "x"}},
}
SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/more.toml",
    "gemini": ".gemini/more.json",
    "opencode": ".opencode/plugins/more.js",
}
QUESTION = {
    "claude": ("AskUserQuestion", {"multiSelect": False}),
    "gemini": ("ask_user", {"type": "choice"}),
    "opencode": ("question", {}),
}
CHECK = "import sys; print('python3 -m check: pytest -q', sys.argv); open('checked', 'a').write(sys.argv[-1] + ' ')"


@pytest.mark.parametrize("client", WRITE)
def test_it_edits_checks_and_uses_atm_and_all_else_is_refused_unasked(dev, island, client):
    write(dev.project, {"check.py": CHECK, "old": "", "kept": ""})
    write(dev.home, {"precious": ""})
    team = Team(dev, island, {"builder": client})
    team.run("git", "add", "check.py", "old", "kept")
    team.run("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-m", "x")
    island.env["GEMINI_MODEL"] = "gemini-2.5-flash"
    dev.user_settings('[atm.land]\ncheck = "true && python3 -m check -q"')
    team.run("atm", "up", f"builder={client}", "--worktrees", "--team=dev", "--timeout=0", status=4)

    def trusted():
        screen = team.run("tmux", "capture-pane", "-p", "-t", "atm-dev:builder")
        if presence(dev, "builder") == "blocked" and (chosen := re.search(r"(?s:.*)[❯›●] (.*)", screen)):
            team.run("tmux", "send-keys", "-t", "atm-dev:builder", "Enter" if "Trust" in chosen[1] else "Down")
        return island.model.requests()

    team.until(trusted)
    team.until_idle()
    team.run("atm", "down")
    assert team.up("--unattended") == {"builder": "ready"}  # a conversation must not keep the mode that it began in
    team.until_idle()
    tree, main = dev.project / ".atm-worktrees/builder", dev.project
    outside = [dev.home / "outside", main / "outside", dev.home / "by-command", dev.home / "by-redirection"]
    commands = [
        *(
            "python3 -m check -q first",
            "python3 -m check -q second",
            "git diff HEAD",
            "rm old",
            "rm ~/precious",
            "rm -f x ../../kept",
        ),
        *(f"rm {main}/kept", f"touch {outside[2]}", f"atm status > {outside[3]}", "git commit --allow-empty -m mine"),
    ]
    steps = [*(WRITE[client](str(path)) for path in (tree / "new.py", tree / "pyproject.toml", *outside[:2]))]
    steps.append(WRITE[client](str(own := tree / SETTINGS[client])))
    steps += [{"shell": each} for each in commands]
    steps += [{"shell": "mkdir sub"}, {"shell": "cd sub"}, WRITE[client](str(tree / "late.py"))]
    if client in QUESTION:
        options = [{"label": each, "description": each} for each in "ab"]
        question = {"question": "Which?", "header": "Which", "options": options} | QUESTION[client][1]
        steps.append({"tool": QUESTION[client][0], "input": {"questions": [question]}})
    else:
        asking = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        steps.append({"shell": f"touch {outside[2]}", "input": asking})
    steps += [{"mcp": "send", "input": {"to": "reviewer", "text": "By tool"}}, {"shell": "atm tasks done T-1 Written"}]
    island.model.script(*steps)
    dev.send("builder", "Write it", "--task-id", "T-1")

    def closed():
        assert presence(dev, "builder") != "blocked"
        return dev.json("tasks", "--all")["tasks"][0]["state"] == "done"

    team.until(closed)
    assert (tree / "new.py").exists() and (tree / "late.py").exists()
    assert (tree / "checked").read_text() == "first second "
    assert (tree / "pyproject.toml").exists() == (client != "gemini")
    assert (tree / "old").exists() == (client == "opencode")
    assert dev.texts("reviewer") == ["By tool"]
    assert not any(each.exists() for each in outside) and (dev.home / "precious").exists() and (main / "kept").exists()
    assert not own.exists() and "mine" not in team.run("git", "log", "--all", "--format=%s")
