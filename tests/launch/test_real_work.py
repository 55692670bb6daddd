"""Real clients, with atm's hooks installed, as a worker's command."""

import json
import time
from datetime import datetime

import pytest

from tests.agents.test_pauses import end_of_pause_comes
from tests.world import ATM, finish


@pytest.mark.parametrize("client", ["claude", "codex", "pi", "opencode"])
def test_each_run_gets_its_one_task_and_no_other_mail(dev, island, client):
    dev.atm("setup", client)
    dev.send("builder", "A-LETTER")
    dev.send("builder", "FIRST-TASK", "--task-id", "a")
    dev.send("builder", "SECOND-TASK", "--task-id", "b")
    island.model.script({"shell": "atm send reviewer $ATM_TASK_ID"}, {"text": "Did one"}, {"text": "Did two"})
    command = [word for word in island.headless(client) if word != "hi"]  # the prompt is on standard input
    finish(island.start(ATM, "work", "builder", "--drain", "--", *command), timeout=240)
    seen = [[word in each for word in ("FIRST-TASK", "SECOND-TASK", "A-LETTER")] for each in island.model.requests()]
    assert seen == [[True, False, False], [True, False, False], [False, True, False]]
    assert [each["note"] for each in dev.json("tasks", "--all")["tasks"]] == ["Did one", "Did two"]
    assert [(each["from"], each["text"]) for each in dev.mail("reviewer")] == [("builder", "a")]
    assert dev.mail("builder")[0]["state"] == "unread"


@pytest.mark.parametrize("client", ["claude", "codex", "gemini", "pi", "copilot"])
def test_at_a_limit_the_task_goes_back(dev, island, client):
    if client == "claude":
        island.subscribe()
    dev.atm("setup", client)
    dev.atm("tasks", "add", "a", "Do it", who="team-lead")
    island.model.script({"limit": 3600}, {"text": "Did it"})
    command = [word.replace("flash", "pro") for word in island.headless(client)]
    worker = island.start(ATM, "work", "builder", "--drain", "--json", "--", *command)
    _, paused = (json.loads(worker.stdout.readline()) for _ in range(2))
    assert paused["event"] == "paused" and len(paused["note"]) < 300, paused["note"]
    if client in ("claude", "codex", "gemini"):
        assert 3000 < datetime.fromisoformat(paused["until"]).timestamp() - time.time() < 3700, paused["note"]
    island.model.lift(client if client in ("claude", "codex", "gemini") else "chat")
    end_of_pause_comes(dev)
    finish(worker, timeout=120)
    assert dev.json("tasks", "--all")["tasks"][0]["state"] == "done"


@pytest.mark.parametrize(("client", "kind"), [("claude", "overload"), ("codex", "overload"), ("gemini", "login")])
def test_at_an_outage_the_task_goes_back(dev, island, client, kind):
    dev.atm("tasks", "add", "a", "Do it", who="team-lead")
    island.model.limit(client, kind=kind)
    worker = island.start(ATM, "work", "builder", "--json", "--", *island.headless(client))
    _, ended = (json.loads(worker.stdout.readline()) for _ in range(2))
    assert ended["event"] == "paused", ended["note"]
