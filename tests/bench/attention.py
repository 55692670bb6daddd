"""What atm costs a model: bytes, and the wake-ups and calls that each re-read a whole context. All are exact."""

import re
from collections import Counter

from tests.agents.hooks import hook, said
from tests.world import World

LEAD = "team-lead"
WORKERS = ("builder", "reviewer", "tester")
# Ten tasks with two joins.
AFTER = {**dict.fromkeys("abcd", ()), "join1": "abcd", **dict.fromkeys("efgh", ("join1",)), "join2": "efgh"}


def size(text):
    return len(text.encode())


def team(folder, workers=WORKERS):
    world = World(folder)
    world.atm("init", "dev", *workers)
    return world


def told(world, who, moment):
    return said(world, moment, who=who, session=who)


def exchange(world):
    """The primer; what a delivery adds to a message; and all that both sides are shown of one task."""
    primer = told(world, "builder", "start")
    told(world, LEAD, "start")
    world.atm("send", "builder", "Fix the build", who=LEAD)
    wrapping = size(told(world, "builder", "tool")) - size("Fix the build")
    trip = [
        world.atm("send", "builder", "Fix the build", "--task-id", "T-1", who=LEAD),
        told(world, "builder", "tool"),
        world.atm("ack", "T-1", who="builder"),
        world.atm("tasks", "done", "T-1", "Green on main", who="builder"),
        told(world, LEAD, "tool"),
    ]
    return primer, wrapping, [each if isinstance(each, str) else each.stdout + each.stderr for each in trip]


def plan(world, after=AFTER, workers=WORKERS, review="false"):
    """Each member's wake-ups plus atm calls, when all take turns and do just what they are told."""
    cost, holding, finished = Counter({LEAD: 1}), {}, False
    for who in (LEAD, *workers):
        told(world, who, "start")
    tasks = [f'[[task]]\nid = "{name}"\ntext = "Work"\nafter = {list(its)}\n' for name, its in after.items()]
    tasks = [f"{each}review = {review}\n" for each in tasks]
    world.atm("tasks", "add", "--plan", "-", input="".join(tasks), who=LEAD)
    for _ in range(5 * len(after)):
        for who in (*workers, LEAD):
            if holding.get(who):
                text = world.atm("tasks", "done", holding[who], "Fine", "--next", who=who).stdout
            else:  # at the end of a turn, as when idle, only mail that wakes gets through
                text = told(world, who, "turn end")
                if text:
                    hook(world, "tool", who=who, session=who)
            cost[who] += bool(text)
            holding[who] = next(iter(re.findall(r"atm tasks done (\w+) NOTE --next", text)), None)
            finished = finished or f"{len(after)} tasks done" in text
        if finished:
            return cost
    raise AssertionError("the plan did not finish")


def measure(bench):
    primer, wrapping, trip = exchange(team(bench.folder / "exchange"))
    yield "bytes of the primer", size(primer), "1,400"
    yield "bytes that a delivery wraps a message in", wrapping, "80"
    yield "bytes of a task's round trip: send, delivery, ack, done, delivery", size("".join(trip)), "700"
    cost = plan(team(bench.folder / "plan"))
    yield "wake-ups and calls of the lead, for ten tasks with two joins", cost[LEAD], "3"
    yield "wake-ups and calls of the lead and three workers", cost.total(), "30"
    cost = plan(team(bench.folder / "reviews", WORKERS[:2]), dict.fromkeys("abcdef", ()), WORKERS[:2], "true")
    yield "wake-ups and calls of the lead, for six tasks with reviews", cost[LEAD], "2"
    yield "wake-ups and calls of the lead and two members, for the same", cost.total(), "24"
