"""Plans that real clients finish under `atm up --into`. The mock model answers only to what its client was told."""

import json
import re

import psutil

from tests.agents.hooks import presence
from tests.land.project import IDENTITY
from tests.launch.test_real_mixed_team import Team
from tests.launch.test_real_unattended import WRITE

LEAD = "team-lead"


class Player:
    """One member's rules. A task's text is TASK-ID, and it writes ID.txt."""

    def __init__(self, world, name, client):
        self.tree, self.client = world.project / ".atm-worktrees" / name, client

    def write(self, name, text):
        path = str(self.tree / name)
        step = json.loads(json.dumps(WRITE[self.client](path)).replace('"x"', f'"{text}"').replace("+x", f"+{text}"))
        return [{"tool": "Read", "input": {"file_path": path}}, step] if self.client == "claude" else [step]

    def rules(self, tasks, first=()):
        rules = [*first]
        for name, (file, text) in tasks.items():
            asked, done = f"TASK-{name}", {"shell": f"atm tasks done {name} ok --next"}
            reject = {"shell": f"atm tasks reject {name} 'It is SLOPPY' --next"}
            rules += [{"if": [asked, "Review this"], "once": "reject", "then": [reject]}] if text == "sloppy" else []
            rules += [
                {"if": [asked, "Review this"], "then": [{"shell": "git diff HEAD"}, done]},
                {"if": [asked, "Settle the conflict markers"], "then": [*self.write(file, "both"), done]},
                {"if": [asked, "The check failed"], "then": [*self.write(file, "green"), done]},
                {"if": [asked, "rejected it: It is SLOPPY"], "then": [*self.write(file, "neat"), done]},
                {"if": [asked], "then": [*self.write(file, text), done]},
            ]
        return rules


def start(world, island, members, settings, plan, *flags):
    """Only the first run's trust dialogs are answered. Returns once the lead has added the plan and ended its turn."""
    (world.home / ".gitconfig").write_text(IDENTITY)
    (world.project / "check.sh").write_text("! grep -l BAD ./*.txt\n")
    (world.project / "plan.json").write_text(json.dumps([{"text": f"TASK-{each['id']}"} | each for each in plan]))
    world.user_settings(f'[atm.members.team-lead]\nclient = "claude"\nargs = ["--model", "lead"]\n{settings}')
    team, lead = Team(world, island, members), island.model.named("lead")
    team.run("sh", "-c", "git add check.sh && git commit -m 'Add the check'")
    words = [*map("=".join, members.items()), "--into=night", "--check=sh check.sh", "--review", *flags]
    team.run("atm", "up", *words, "--team=dev", "--timeout=0", status=4)

    def trusted():
        for name in members:
            screen = team.run("tmux", "capture-pane", "-p", "-t", f"atm-dev:{name}")
            if presence(world, name) == "blocked" and (chosen := re.search(r"(?s:.*)[❯›●] (.*)", screen)):
                team.run("tmux", "send-keys", "-t", f"atm-dev:{name}", "Enter" if "Trust" in chosen[1] else "Down")
        return all(presence(world, name) == "idle" for name in members) and lead.requests()

    team.until(trusted)
    team.until_idle()
    lead.script({"shell": "atm tasks add --plan plan.json"}, {"text": "It is on the board"})
    turns = len(lead.requests()) + 2
    world.send(LEAD, "Run plan.json", who="human")
    team.until(lambda: len(lead.requests()) >= turns)
    return team, lead, turns


def on_the_branch(team):
    names = [each for each in team.run("git", "ls-tree", "--name-only", "night").split() if each.endswith(".txt")]
    return {name: team.run("git", "show", f"night:{name}").strip() for name in names}


def test_claude_and_codex_land_a_join_a_conflict_and_a_rejection(dev, island):
    tasks = {"a": ("shared.txt", "a"), "b": ("shared.txt", "b"), "join": ("join.txt", "sloppy")}
    plan = [{"id": "a", "for": "builder"}, {"id": "b", "for": "reviewer"}, {"id": "join", "after": ["a", "b"]}]
    members = {LEAD: "claude", "builder": "codex", "reviewer": "claude"}
    models = {"builder": island.model.named("mock"), "reviewer": island.model.named("reviewer")}
    for name, model in models.items():
        model.rules(*Player(dev, name, members[name]).rules(tasks))
    edits = (
        '[atm.members.reviewer]\nclient = "claude"\nargs = ["--model", "reviewer", "--permission-mode", "acceptEdits"]'
    )
    team, lead, turns = start(dev, island, members, edits, plan)

    def finished():
        assert "blocked" not in [presence(dev, name) for name in members]
        return "3 tasks done" in lead.requests()[-1]

    team.until(finished)
    assert on_the_branch(team) == {"shared.txt": "both", "join.txt": "neat"}
    assert len(lead.requests()) == turns + 1 and "put no git in a task" in lead.requests()[0]
    history = [(each["cause"], each["who"]) for each in dev.json("show", "join")["history"]]
    (_, author), (_, other) = history[:2]
    assert history == [("handed in", author), ("rejected", other), ("handed in", author), ("approved", other)]
    for model in models.values():
        assert "run no git that writes" in model.requests()[0]
        assert "diff --git" in model.requests()[-1]  # as a reviewer
    assert "\n- Not landed: nothing.\n- Needs you: nothing.\n" in dev.atm("report").stdout


def test_a_night_with_two_limits_a_crash_a_conflict_a_red_check_and_a_rejection(dev, island):
    tasks = {name: (f"{name}.txt", name) for name in ("moves", "six", "seven", "last")}
    tasks |= {"waits": ("shared.txt", "a"), "dies": ("shared.txt", "b")}
    tasks |= {"red": ("red.txt", "BAD"), "poor": ("poor.txt", "sloppy")}
    plan = [{"id": "waits", "for": "reviewer"}, {"id": "dies", "for": "tester"}, {"id": "moves"}]
    plan += [{"id": name, "after": ["dies"]} for name in ("red", "poor", "six", "seven")]
    plan += [{"id": "last", "after": [each["id"] for each in plan]}]
    members = {LEAD: "claude", "builder": "codex", "reviewer": "claude", "tester": "gemini"}
    codex, claude, gemini = (Player(dev, name, members[name]) for name in ("builder", "reviewer", "tester"))
    half = {"if": ["TASK-moves"], "then": [*codex.write("half.txt", "half"), {"limit": None}]}
    island.model.named("mock").rules(half)
    *_, usual = claude.rules({"waits": tasks["waits"]})
    pause = {"if": ["TASK-waits"], "once": "limit", "then": [{"limit": 15}, *usual["then"]]}
    island.model.named("reviewer").rules(*claude.rules(tasks, [pause]))
    hang = {"if": ["TASK-dies"], "once": "hang", "then": [{"gate": dev.folder / "never"}]}
    island.model.rules(*gemini.rules(tasks, [hang]))
    island.subscribe()
    island.env["GEMINI_MODEL"] = "gemini-2.5-flash"
    settings = '[atm.members.reviewer]\nclient = "claude"\nargs = ["--model", "reviewer"]'
    team, lead, turns = start(dev, island, members, settings, plan, "--unattended")

    team.until((island.model.folder / "used-hang").exists)
    for process in psutil.process_iter(["environ", "cmdline"]):
        its = process.info["environ"] or {}
        is_tester = (its.get("ATM_HOME"), its.get("ATM_IDENTITY", "").split("@")[0]) == (str(dev.home), "tester")
        if is_tester and any(word.endswith("/gemini") for word in process.info["cmdline"]):
            process.kill()
    team.until(lambda: dev.json("show", "dies")["task"]["state"] == "done")
    team.until(lambda: "8 tasks done" in lead.requests()[-1])
    assert len(lead.requests()) == turns + 1
    plain = {f"{name}.txt": name for name in ("moves", "half", "six", "seven", "last")}
    assert on_the_branch(team) == plain | {"shared.txt": "both", "red.txt": "green", "poor.txt": "neat"}
    assert len(team.run("git", "log", "--format=%(trailers:key=Atm-Reviewed-By,valueonly)", "night").split()) == 8
    report = dev.atm("report").stdout
    assert "\n- Landed on night: 8 tasks, up to " in report and "\n- Not landed: nothing.\n" in report
    for event in (
        *("limit |  | reviewer", "limit |  | builder", "restart |  | tester", "move | moves | builder"),
        *("conflict | ", "red check | red", "rejection | poor"),
    ):
        assert f"| {event}" in report, report
