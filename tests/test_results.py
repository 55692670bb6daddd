"""What `Client` returns, and how its blocking calls are cancelled."""

import json
import re

import pytest

LEAD = "team-lead"


def plain(shown):
    """Without what differs between two runs of one command."""
    return re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d{4}-\d\d-\d\dT[0-9:.]+Z", "X", json.dumps(shown))


@pytest.mark.parametrize(
    ("who", "words", "call", "warns"),
    [
        (LEAD, "ask builder which --no-wait", "ask('builder', 'which', wait=False)", False),
        (LEAD, "ask builder which --timeout 0", "ask('builder', 'which', timeout=0)", False),
        ("builder", "reply T-1 soon", "reply('T-1', 'soon')", False),
        ("script", "send builder hi", "send('builder', 'hi')", True),
        (LEAD, "send builder,reviewer hi --dry-run", "send(['builder', 'reviewer'], 'hi', dry_run=True)", False),
        (LEAD, "show T-1", "show('T-1')", False),
    ],
)
def test_to_json_is_what_the_command_prints(dev, who, words, call, warns):
    dev.send("builder", "work", "--task-id", "T-1")
    dev.atm("read", who="builder")
    printed = dev.json(*words.split(), who=who, status=None)
    returned = dev.run_python(f"import atm, json; print(json.dumps(atm.Client().{call}.to_json()))", who=who)
    assert plain(json.loads(returned)) == plain(printed)
    assert printed["action"] == words.split()[0] and ("warnings" in printed) == warns


def test_results_behave_as_they_look(dev):
    dev.run_python("""
from atm import Client
lead, builder = Client("team-lead"), Client("builder")
assert len(lead.tasks()) == 0 and not lead.tasks() and not builder.read(timeout=0) and list(lead.search("work")) == []
sent = lead.send("builder", "work", task_id="T-1")
assert sent and not lead.wait("T-1", timeout=0) and not lead.ask("reviewer", "which", timeout=0)
assert [task.task_id for task in lead.tasks(mine=False, sender="team-lead") if task.task_id] == ["T-1"]
assert [each.text for each in lead.search("work")] == [each.text for each in builder.read()] == ["work"]
assert [each.name for each in lead.members()] == [each.name for each in lead.status()]
assert (len(lead.members()), len(lead.teams()), lead.teams()[0].name, len(lead.log(limit=2))) == (3, 1, "dev", 2)
assert lead.wait("T-1", "read", timeout=0)
builder.fail("T-1")
failed = lead.wait("T-1", timeout=0)
assert not failed and not failed.timed_out
""")


def test_every_result_type_is_exported():
    import atm

    def kinds(base):
        return [each for child in base.__subclasses__() for each in (child, *kinds(child))]

    names = {kind.__name__ for kind in kinds(atm.Result)} - {"ListResult"}
    assert len(names) > 20 and names <= set(atm.__all__)


@pytest.mark.parametrize(
    "call",
    [
        "not lead.read(timeout=600, stop=stop)",
        "lead.claim(timeout=600, stop=stop).__enter__() == []",
        "not lead.wait(asked, timeout=600, stop=stop)",
        "not lead.ask('builder', 'which', key='k', timeout=600, stop=stop)",
        "not lead.send('builder', 'hi', wait='ack', timeout=600, stop=stop)",
        "list(lead.watch(stop=stop)) is not None",
        "list(lead.tail(stop=stop)) is not None",
    ],
)
def test_stop_ends_a_blocked_call_and_marks_nothing(dev, call):
    dev.run_python(f"""
import functools, itertools
from atm import Client
lead, builder = Client("team-lead"), Client("builder")
asked = lead.ask("builder", "which", key="k", wait=False).message_id
looks = itertools.count()
answer = functools.cache(lambda: builder.reply(asked, "this one"))
def stop():  # the answer comes at the very moment that the call is given up
    return next(looks) > 5 and bool(answer())
assert {call}
""")
    assert [(each["text"], each["read"]) for each in dev.mail(LEAD)] == [("this one", False)]
