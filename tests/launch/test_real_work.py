"""Real clients, with atm's hooks installed, as a worker's command."""

import pytest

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
