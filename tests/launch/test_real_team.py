"""A whole day of a started team: three real clients, the mock model, tmux and git."""

import json
import re
import shutil
import sys
import time

from tests.agents.clients import program
from tests.launch.crew import states
from tests.world import ATM, finish, until

MEMBERS = {"team-lead": "claude", "builder": "codex", "tester": "gemini"}
PLAN = """
[[task]]
id = "build"
text = "Write the parser"
for = ["builder"]

[[task]]
id = "check"
text = "CHECK-THE-PARSER"
after = ["build"]
for = ["tester"]
"""
PROCESSES = (
    "import psutil; found = psutil.process_iter(['status', 'cmdline']); "
    "[print(p.pid, *p.info['cmdline'] or ()) for p in found if p.info['status'] != 'zombie']"
)


class Day:
    def __init__(self, world, island):
        self.world, self.island = world, island
        self.models = {"team-lead": island.model.named("lead"), "builder": island.model.named("mock")}
        self.models["tester"] = island.model
        (programs := world.folder / "programs").mkdir()
        for client in MEMBERS.values():
            (programs / client).symlink_to(program(client))
        island.env |= {"ANTHROPIC_MODEL": "lead", "GEMINI_MODEL": "gemini-2.5-flash", "TMUX_TMPDIR": str(world.folder)}
        island.env["PATH"] += f":{programs}"
        shutil.rmtree(world.root)
        # Signed in, but no client has seen this folder.
        del island.env["GEMINI_CLI_TRUST_WORKSPACE"]
        claude, codex = world.home / ".claude.json", world.home / ".codex/config.toml"
        claude.write_text(json.dumps(json.loads(claude.read_text()) | {"projects": {}}))
        codex.write_text(codex.read_text().partition("[projects.")[0])
        self.run("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "--allow-empty", "-m", "x")

    def run(self, *command, status=0):
        return finish(self.island.start(*command), status, timeout=600).stdout

    def member(self, name):
        return next(each for each in self.world.json("status")["members"] if each["name"] == name)

    def screen(self, target):
        return self.run("tmux", "capture-pane", "-p", "-t", target)

    def until(self, condition):
        try:
            return until(lambda: condition() or time.sleep(0.5), 240)
        except AssertionError:
            panes = self.run("tmux", "list-panes", "-a", "-F", "#{pane_id}").split()
            raise AssertionError("\n".join(re.sub(r"\n\s*\n", "\n", self.screen(each)) for each in panes)) from None

    def kill(self, name):
        last = json.loads((self.world.team("project") / "presence" / name / "last-session.json").read_text())
        session = json.loads((self.world.root / "sessions" / f"{last['session']}.json").read_text())
        self.run("sh", "-c", f"kill -9 {session['process'].split('.')[1]}")

    def knows_its_name(self, name):
        return any(f"you are {name} in team project" in each for each in self.models[name].requests())

    def all_idle(self):
        return {self.member(name)["presence"] for name in MEMBERS} == {"idle"}

    def answer_dialogs(self):
        """As a person would: move to the choice that trusts, and press Enter."""
        for name in MEMBERS:
            if (member := self.member(name))["presence"] == "blocked":
                screen = self.screen(member["pane"])
                if chosen := re.search(r"(?s:.*)[❯›●] (.*)", screen):
                    key = "Enter" if re.search(r"Yes|Trust", chosen[1]) else "Down"
                    self.run("tmux", "send-keys", "-t", member["pane"], key)
                    time.sleep(1)


def test_a_team_is_started_works_is_stopped_and_resumes(world, island):
    day = Day(world, island)
    lead, builder, tester = day.models.values()
    world.user_settings("[atm.members.tester]\nrestart = true\nrole = 'Tries what was built'")
    before = day.run(sys.executable, "-c", PROCESSES).splitlines()[:-1]

    words = [f"{name}={client}" for name, client in MEMBERS.items()]
    first = json.loads(day.run(ATM, "up", *words, "--worktrees", "--timeout", "200", "--json", status=4))
    assert states(first) == dict.fromkeys(MEMBERS, "blocked")
    day.until(lambda: day.answer_dialogs() or all(map(day.knows_its_name, MEMBERS)))
    day.until(day.all_idle)
    assert states(json.loads(day.run(ATM, "up", "--json"))) == dict.fromkeys(MEMBERS, "ready")
    assert "tester (Tries what was built)" in builder.requests()[-1]
    assert "Your role: Tries what was built" in tester.requests()[-1]
    assert day.run("git", "status", "--porcelain") == "?? .atm.toml\n"

    (world.project / "plan.toml").write_text(PLAN)
    lead.script({"shell": "atm tasks add --plan plan.toml"}, {"text": "LEAD-REMEMBERS"})
    builder.script({"shell": "echo x > parser.py && atm tasks done build Written"}, {"text": "BUILDER-REMEMBERS"})
    tester.script(
        {"shell": "atm tasks next"},
        {"text": "never said", "gate": world.folder / "never"},
        {"shell": "atm ask human 'Ship it?' --option later --option TESTER-SHIPS"},
        {"shell": "atm tasks done check Checked"},
    )
    asked = len(tester.requests())
    world.send("team-lead", "Run plan.toml", who="human")
    day.until(lambda: len(tester.requests()) == asked + 2)
    assert (world.project / ".atm-worktrees/builder/parser.py").exists()

    day.kill("tester")
    day.until(lambda: len(tester.requests()) > asked + 2)
    assert re.search("Still open.*CHECK-THE-PARSER", tester.requests()[asked + 2])
    assert '"command": "atm tasks next"' in tester.requests()[asked + 2]  # and it has its earlier turns
    day.until(lambda: "Ship it?" in day.screen("atm-project:0"))
    day.run("tmux", "send-keys", "-t", "atm-project:0", "2")
    day.until(
        lambda: world.atm("wait", "build", "check", "--timeout", "0", who="team-lead", status=None).returncode == 0
    )
    assert world.mail("tester")[-1]["text"] == "TESTER-SHIPS"
    day.until(day.all_idle)

    stopped = json.loads(day.run(ATM, "down", "--json"))
    assert states(stopped) == dict.fromkeys(MEMBERS, "stopped")
    assert stopped["members"][1]["unmerged"]["changed_files"] == 1
    assert [each for each in day.run(sys.executable, "-c", PROCESSES).splitlines()[:-1] if each not in before] == []

    again = json.loads(day.run(ATM, "up", "--timeout", "200", "--json"))
    assert states(again) == dict.fromkeys(MEMBERS, "ready") and again.get("warnings") is None
    for name, earlier in zip(MEMBERS, ("LEAD-REMEMBERS", "BUILDER-REMEMBERS", "TESTER-SHIPS"), strict=True):
        world.send(name, "GOOD-MORNING", who="human")
        day.until(lambda: "GOOD-MORNING" in day.models[name].requests()[-1])  # noqa: B023
        assert earlier in day.models[name].requests()[-1]
