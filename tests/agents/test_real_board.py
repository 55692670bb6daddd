"""A plan run by real clients against the mock model: Claude Code leads, and Claude Code and Codex work."""

import sys

from tests.agents import mock_model
from tests.agents.clients import READY
from tests.agents.hooks import presence
from tests.world import ATM, until

LEAD = "team-lead"
PLAN = """task = [
    {id = "a"}, {id = "b", after = "a"}, {id = "c", after = "a"}, {id = "join", after = ["b", "c"]},
]"""
# What a worker does with whichever task it was given. The first to get `long` never finishes it.
WORK = """task=$(atm tasks --mine | awk 'NR == 2 { print $1 }')
atm ack "$task"
if [ "$task" = long ] && [ ! -e started ]; then echo "$ATM_IDENTITY" > started; sleep 600; fi
atm tasks done "$task" "by $ATM_IDENTITY"
"""


def claude_with_its_own_model(world, island, name, port):
    model = mock_model.Model(world.folder / f"model-{name}")
    assert island.start(sys.executable, mock_model.__file__, model.folder, port).stdout.readline() == "listening\n"
    env = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}"}
    return model, island.terminal(ATM, "run", name, "--", *island.interactive("claude"), env=env)


def test_a_plan_flows_to_idle_agents_and_survives_the_loss_of_one(dev, island):
    for name, text in (("plan.toml", PLAN), ("work.sh", WORK)):
        (dev.project / name).write_text(text)
    for client in ("claude", "codex"):
        dev.atm("setup", client)
    lead, lead_pane = claude_with_its_own_model(dev, island, LEAD, 8100)
    builder, builder_pane = claude_with_its_own_model(dev, island, "builder", 8101)
    reviewer_pane = island.terminal(ATM, "run", "reviewer", "--", *island.interactive("codex"))
    island.prompt(reviewer_pane, "codex", "first prompt")
    lead_pane.until(READY["claude"])
    until(lambda: all(presence(dev, name) == "idle" for name in (LEAD, "builder", "reviewer")), 300)
    for model in (builder, island.model):
        model.script(*[{"shell": "sh work.sh"}, {"text": "finished"}] * 6)

    lead.script({"shell": "atm tasks add --plan plan.toml"})
    dev.send(LEAD, "Run the plan", who="person")
    until(lambda: any("4 tasks done" in each for each in lead.requests()), 400)
    until(lambda: all(presence(dev, name) == "idle" for name in (LEAD, "builder", "reviewer")), 300)
    assert len(lead.requests()) == 3  # the call that adds the plan, its result, and the one wake-up
    done = dev.json("tasks", "--all")["tasks"]
    assert [task["state"] for task in done] == ["done"] * 4 and done[-1]["task_id"] == "join"
    assert {task["assignee"] for task in done} == {"builder", "reviewer"}

    lead.script({"shell": "atm tasks release long"})
    dev.atm("tasks", "add", "long", who=LEAD)
    started = dev.project / "started"
    victim = until(lambda: started.exists() and started.read_text().strip(), 300)
    pane = builder_pane if victim == "builder" else reviewer_pane
    pane.tmux.run("kill-pane", "-t", pane.id)
    until(lambda: any("1 task done" in each for each in lead.requests()), 400)
    assert f"{victim} is no longer running" in lead.requests()[3]
    finished = dev.json("show", "long")["task"]
    assert finished["state"] == "done" and finished["assignee"] != victim
