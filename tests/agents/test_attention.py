"""Bytes and turns are exact, so their limits are tests as well as lines of the benchmark."""

import re

import pytest

from tests.bench.attention import LEAD, exchange, plan, size, team, told


def test_an_exchange_is_short(world):
    primer, wrapping, trip = exchange(team(world.folder))
    assert "atm tasks add" in primer and "NOTE --next" in primer and "--plan -" in primer
    assert size(primer) < 1400 and wrapping <= 80 and size("".join(trip)) <= 700
    assert trip[0].count("\n") == 1  # the recipient is running, so there is nothing to advise
    assert ", with ack " in trip[-1] and "Accepted" not in trip[-1] and "Green on main" in trip[-1]
    assert all(each["read"] for each in world.mail(LEAD))


def test_a_plan_takes_few_turns(world):
    cost = plan(team(world.folder))
    assert cost[LEAD] <= 3 and cost.total() <= 22


def test_an_ack_with_words_is_not_folded(dev):
    dev.send("builder", "Work", "--task-id", "T-1")
    dev.atm("ack", "T-1", "By noon", who="builder")
    dev.atm("tasks", "done", "T-1", who="builder")
    assert "By noon" in dev.atm("read", who=LEAD).stdout


def test_a_reminder_has_a_short_id(dev):
    told(dev, "builder", "start")
    dev.send("builder", "Work", "--task-id", "T-1")
    told(dev, "builder", "tool")
    assert re.search(r"^- \w{8} from .*\n  You have not", told(dev, "builder", "turn end"), re.MULTILINE)


@pytest.mark.parametrize(
    ("given", "owes_ack"),
    [("send builder Work --task-id T-1", True), ("tasks add T-1 Work --for builder", False)],
    ids=["mail", "board"],
)
def test_the_introduction_and_what_is_owed_agree_on_whether_to_ack(dev, given, owes_ack):
    [rule] = [line for line in told(dev, "builder", "start").splitlines() if "atm ack" in line]
    assert "owed" in rule and "task" not in rule
    dev.atm(*given.split(), who=LEAD)
    delivery, reminder = told(dev, "builder", "tool"), told(dev, "builder", "turn end")
    after_compaction = told(dev, "builder", "start").partition("Still open")[2]
    for text in (delivery, reminder, after_compaction, dev.atm("read", who="builder").stdout):
        assert ("atm ack" in text, "atm tasks done T-1" in text) == (owes_ack, not owes_ack), text
    assert ("not acknowledged" in reminder) == owes_ack
