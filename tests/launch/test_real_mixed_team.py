"""Teams of the other real clients, started by `atm up`."""

import json
import time

from tests.agents.clients import program
from tests.agents.hooks import presence, unread
from tests.launch.crew import states
from tests.world import ATM, finish, until

PLAN = """task = [
    {id = "build", text = "WRITE-THE-PARSER", for = ["builder"]},
    {id = "review", text = "REVIEW-THE-PARSER", for = ["reviewer"], after = ["build"]},
]"""


class Team:
    def __init__(self, world, island, members):
        self.world, self.island, self.members = world, island, members
        (programs := world.folder / "programs").mkdir()
        for client in set(members.values()):
            (programs / client).symlink_to(program(client))
        island.env |= {"TMUX_TMPDIR": str(world.folder), "PATH": f"{island.env['PATH']}:{programs}"}
        self.run("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "--allow-empty", "-m", "x")

    def run(self, *command, status=0):
        return finish(self.island.start(*command), status, timeout=600).stdout

    def up(self, *words, status=0):
        return states(json.loads(self.run(ATM, "up", *words, "--team=dev", "--timeout=300", "--json", status=status)))

    def until(self, condition):
        try:
            until(lambda: condition() or time.sleep(0.5), 300)
        except AssertionError:
            panes = self.run("tmux", "list-panes", "-a", "-F", "#{pane_id}").split()
            screens = "".join(self.run("tmux", "capture-pane", "-p", "-t", each) for each in panes)
            raise AssertionError("\n".join(filter(str.strip, screens.splitlines()))) from None

    def until_idle(self):
        self.until(lambda: all(presence(self.world, name) == "idle" for name in self.members))

    def check_resume(self, models):
        """Each is stopped and started again, and then woken with what it said before."""
        self.until_idle()
        assert states(json.loads(self.run(ATM, "down", *self.members, "--json"))) == dict.fromkeys(
            self.members, "stopped"
        )
        assert self.up() == dict.fromkeys(self.members, "ready")
        for name in self.members:
            self.world.send(name, "GOOD-MORNING", who="human")
        self.until(lambda: not any(unread(self.world, name) for name in self.members))
        for model in models:
            assert "GOOD-MORNING" in model.requests()[-1] and "SAID-BEFORE" in model.requests()[-1]


def test_a_pi_lead_an_opencode_builder_and_a_copilot_reviewer_finish_a_plan(dev, island):
    members = {"team-lead": "pi", "builder": "opencode", "reviewer": "copilot"}
    team = Team(dev, island, members)
    lead, builder, reviewer = models = [island.model.named(name) for name in ("lead", "mock", "reviewer")]
    dev.user_settings('[atm.members.team-lead]\nclient = "pi"\nargs = ["--model", "lead"]')
    island.env["COPILOT_MODEL"] = "reviewer"
    (dev.project / "plan.toml").write_text(PLAN)
    assert team.up(*map("=".join, members.items()), "--worktrees") == dict.fromkeys(members, "ready")
    team.until(lambda: all(each.requests() for each in models))
    team.until_idle()

    said = {"text": "SAID-BEFORE"}
    lead.script({"shell": "atm tasks add --plan plan.toml"}, said)
    builder.script({"shell": "echo x > parser.py && atm tasks done build BUILT-IT"}, said)
    reviewer.script({"mcp": "tasks", "input": {"action": "done", "id": "review", "text": "It is sound"}}, said)
    dev.send("team-lead", "Run plan.toml", who="human")
    team.until(lambda: "2 tasks done" in lead.requests()[-1])
    closed = [(each["task_id"], each["assignee"], each["state"]) for each in dev.json("tasks", "--all")["tasks"]]
    assert closed == [("build", "builder", "done"), ("review", "reviewer", "done")]
    assert (dev.project / ".atm-worktrees" / "builder" / "parser.py").exists()
    assert "WRITE-THE-PARSER" in builder.requests()[1]
    assert "REVIEW-THE-PARSER" in reviewer.requests()[1] and "BUILT-IT" in reviewer.requests()[1]
    team.check_resume(models)


def test_kimi_is_given_its_first_prompt_only_after_its_trust_dialog_and_resumes(dev, island):
    team = Team(dev, island, {"builder": "kimi"})
    for path in (dev.home / ".kimi-code" / "workspace-trust").iterdir():
        path.unlink()
    island.model.script({"text": "SAID-BEFORE"})
    assert team.up("builder=kimi", status=4) == {"builder": "blocked"}
    team.run("tmux", "send-keys", "-t", "atm-dev:builder", "Enter")
    team.until(island.model.requests)
    assert "you are builder" in island.model.requests()[0]
    team.check_resume([island.model])
