"""Costs that must stay flat, or grow no faster than the work. Each is taken at one size and at ten times it."""

import statistics
import sys
import time

from tests.agents.hooks import hook, payload
from tests.bench.timing import peak_megabytes
from tests.world import World, event, finish, message

LEAD = "team-lead"
PAST = "2026-03-01T09:31:00.000Z"
_CLOSE_MANY = """
import sys
from atm import Client
lead, builder = Client("team-lead", "dev"), Client("builder", "dev")
for number in range(int(sys.argv[1])):
    lead.send("builder", "Work", task_id=f"t{number}", due="1d")
    builder.done(f"t{number}")
"""


_AGAINST_PYTHON = """
import os, sys
def cpu(*command):
    _, status, used = os.wait4(os.spawnv(os.P_NOWAIT, command[0], command), 0)
    assert status == 0
    return used.ru_utime + used.ru_stime
took = cpu(*sys.argv[1:])
print(took / sorted(cpu(sys.executable, "-c", "pass") for _ in range(9))[4], file=sys.stderr)
"""


def cpu(world, who, *words, input=""):
    """CPU time, which a busy machine changes less than it does the time on the clock, over that of `python -c pass`."""
    run = world.atm(*words, who=who, input=input, prefix=[sys.executable, "-c", _AGAINST_PYTHON], timeout=1200)
    return float(run.stderr.split()[-1])


def usual(job, runs=9):
    return statistics.median(job() for _ in range(runs))


def fill(world, messages, *events):
    world.append(
        "builder",
        *(line for each in messages for line in (each, *(event(kind, each["message_id"]) for kind in events))),
    )


def tasks(count, text="Work", **keys):
    return (message(text, **{"task_id": f"t{number}", "requires_ack": True} | keys) for number in range(count))


def closed_with_deadlines(world, count):
    """Their deadlines are set and dropped by the real commands, since those are what could leave files behind."""
    finish(world.python(_CLOSE_MANY, count), timeout=7200)
    world.atm("status", timeout=1200)
    waiter = usual(lambda: cpu(world, "reviewer", "read", "--timeout", "3"), 3)
    yield "a waiter's 3 s after {} closed tasks with --due / python", waiter, "flat"
    backup = usual(lambda: cpu(world, LEAD, "teams", "backup", "dev"), 3)
    yield "a backup after {} closed tasks with --due / python", backup, "linear"


def rounds_of_one_id(world, count):
    fill(world, tasks(count, task_id="nightly"), "read", "done")
    world.atm("status", timeout=1200)
    took = []
    for _ in range(9):
        world.send("builder", "Again", "--task-id", "nightly")
        world.atm("read", who="builder")
        took.append(cpu(world, "builder", "tasks", "done", "nightly"))
    yield "tasks done after {} rounds of that id / python", statistics.median(took), "flat"


def read_and_ack(world, count):
    def once():
        fill(world, (message(requires_ack=True) for _ in range(count)))
        return cpu(world, "builder", "read", "--ack", "--json")

    yield "read --ack --json of {} / python", usual(once, 3), "linear"


def deadlines_together(world, count):
    world.send("builder", "Work", "--task-id", "mine")
    fill(world, tasks(count, due_at=PAST))
    status = world.start("status")
    time.sleep(0.2)
    took = cpu(world, "builder", "tasks", "done", "mine")
    yield "tasks done beside status, as {} deadlines pass / python", took, "it succeeds"
    finish(status, timeout=1200)


def ignored_tasks(world, count):
    fill(world, tasks(count), "read")
    hook(world, "start")
    # Reminders and word to the senders go out a few at a time. What is measured is the hook once they all have.
    told = None
    while told != (told := world.inbox(LEAD).stat().st_size + world.inbox("builder").stat().st_size):
        hook(world, "turn end"), hook(world, "tool")
    took = usual(lambda: cpu(world, "builder", "hook", "claude", input=payload("claude", "turn end")))
    yield "a repeated Stop hook with {} ignored tasks / python", took, "flat"


def large_tasks(world, count):
    fill(world, tasks(count, "x " * 125_000))
    world.atm("status", timeout=1200)
    yield "peak MB of tasks with {} open tasks of 250 KB", peak_megabytes(world, LEAD, "tasks"), "under 256"
    removing = peak_megabytes(world, LEAD, "teams", "remove-member", "dev", "builder")
    yield "peak MB of remove-member with {} open tasks of 250 KB", removing, "under 256"


LARGER_SIZE = {
    closed_with_deadlines: 20_000,
    rounds_of_one_id: 10_000,
    read_and_ack: 10_000,
    deadlines_together: 5000,
    ignored_tasks: 2000,
    large_tasks: 1200,
}


def measure(bench, sizes=LARGER_SIZE):
    for case, larger in sizes.items():
        figures = []
        for count in (larger // 10, larger):
            world = World(bench.folder / f"{case.__name__}-{count}")
            world.atm("init", "dev", "builder", "reviewer")
            try:
                figures.append(list(case(world, count)))
            finally:
                world.stop()
        for (what, small, target), (_, large, _) in zip(*figures, strict=True):
            yield what.format(f"{larger // 10:,}"), small, ""
            yield what.format(f"{larger:,}"), large, target
