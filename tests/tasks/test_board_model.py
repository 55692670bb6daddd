"""The board against a small model of it: random steps, and stories that once went wrong."""

import random

import pytest

from tests.proof.effort import size
from tests.tasks.board_run import LEAD, running
from tests.tasks.board_steps import Steps

SEEDS, STEPS = size(3, 2000), 50
ALL = ("ann", "bob", "cy", LEAD, "planner")


def add(assigner=LEAD, **plan):
    return "add", assigner, plan


def task(text="Work", after="", for_="", paths=""):
    return text, *(tuple(words.split()) for words in (after, for_, paths))


PLAN = add(a=task(for_="ann"), b=task(after="a", for_="bob"))
STORIES = {
    "a cancelled task stays cancelled after gc": [
        *(add(a=task()), ("next", "ann"), ("release", "a"), ("cancel", "a")),
        *(("gc",), add(b=task(after="a"))),
    ],
    "a release outlasts a clock that went back": [
        *(add(a=task()), ("clock", -300), ("next", "ann"), ("send", "a", "ann"), ("release", "a"), ("next", "bob")),
    ],
    "a task that was moved and done stays done after gc": [
        *(add(a=task(for_="ann")), ("reassign", "a", "bob"), ("done", "a"), ("gc", "bob")),
    ],
    "gc keeps an ending that the board lacks": [PLAN, ("locked", ("done", "a"), ("gc", "ann"))],
    "a plan does not run again after gc": [
        plan := add(a=task(for_="ann"), b=task(after="a", for_="ann"), c=task(after="b")),
        *(("done", "a"), ("done", "b"), ("gc", *ALL), plan),
    ],
    "what follows a changed task runs again": [
        *(PLAN, ("done", "a"), ("done", "b"), add(**PLAN[2] | {"a": task("Other work", for_="ann")})),
    ],
    "a round of fixes keeps its place in the plan": [
        *(PLAN, ("done", "a"), ("done", "b"), ("send", "b", "bob"), ("done", "b"), PLAN),
    ],
    "the report has both uses of an id": [add(a=task(for_="ann")), ("done", "a"), add(a=task("More", for_="ann"))],
    "done --next can be repeated": [add(a=task(for_="ann"), b=task(), c=task()), ("done_next", "a")],
    "a release that widens for says so": [add(a=task(for_="ann")), ("fail", "a"), ("release", "a"), ("next", "bob")],
    "a later assigner hears of a failed prerequisite": [PLAN, ("fail", "a"), add("planner", c=task(after="a"))],
    "a task that was released and then cancelled is lost to a wait": [PLAN, ("release", "a"), ("cancel", "a")],
    "a rejection holds back what follows in the same inbox": [
        *(add(a=task(for_="ann"), b=task(after="a", for_="ann")), ("done", "a"), ("reject", "a")),
    ],
    "an updated plan takes a review from its reviewer": [
        *(add(a=(*task(for_="ann"), 0, ("bob",))), ("done", "a"), (*add(a=(*task(for_="ann"), 0, ("cy",))), True)),
    ],
    "a restored board does not finish twice": [PLAN, ("backup",), ("done", "a"), ("done", "b"), ("lose_board",)],
}


@pytest.fixture
def run(world):
    world.client()
    with running(world.folder / "run") as made:
        yield made


@pytest.mark.parametrize("story", STORIES)
def test_a_story(run, story):
    for step in STORIES[story]:
        run.take(step)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_steps(run, seed):
    steps = Steps(random.Random(seed), run)
    for _ in range(STEPS):
        run.take(next(steps))
