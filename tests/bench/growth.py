"""Costs that must stay flat, or grow no faster than the work. Each is taken at one size and at ten times it."""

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


def cpu(world, who, *words, input=""):
    """Seconds of CPU, which a busy machine changes less than it does the time on the clock."""
    launcher = (
        "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]); _, status, used = os.wait4(pid, 0);"
        "print(used.ru_utime + used.ru_stime, file=sys.stderr); sys.exit(bool(status))"
    )
    run = world.atm(*words, who=who, input=input, prefix=[sys.executable, "-c", launcher], timeout=1200)
    return float(run.stderr.split()[-1])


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
    yield "an idle waiter after {} closed tasks with --due", cpu(world, "reviewer", "read", "--timeout", "3"), "1.25"
    yield "a backup after {} closed tasks with --due", cpu(world, LEAD, "teams", "backup", "dev"), "10"


def rounds_of_one_id(world, count):
    fill(world, tasks(count, task_id="nightly"), "read", "done")
    world.atm("status", timeout=1200)
    took = []
    for _ in range(3):
        world.send("builder", "Again", "--task-id", "nightly")
        world.atm("read", who="builder")
        took.append(cpu(world, "builder", "tasks", "done", "nightly"))
    yield "tasks done after {} rounds of that id", min(took), "1.25"


def read_and_ack(world, count):
    fill(world, (message(requires_ack=True) for _ in range(count)))
    yield "read --ack --json of {}", cpu(world, "builder", "read", "--ack", "--json"), "10"


def deadlines_together(world, count):
    world.send("builder", "Work", "--task-id", "mine")
    fill(world, tasks(count, due_at=PAST))
    status = world.start("status")
    time.sleep(0.2)
    yield "tasks done beside status, as {} deadlines pass", cpu(world, "builder", "tasks", "done", "mine"), "10"
    finish(status, timeout=1200)


def ignored_tasks(world, count):
    fill(world, tasks(count), "read")
    hook(world, "start")
    # Reminders and word to the senders go out a few at a time. What is measured is the hook once they all have.
    told = None
    while told != (told := world.inbox(LEAD).stat().st_size + world.inbox("builder").stat().st_size):
        hook(world, "turn end"), hook(world, "tool")
    took = [cpu(world, "builder", "hook", "claude", input=payload("claude", "turn end")) for _ in range(3)]
    yield "a repeated Stop hook with {} ignored tasks", min(took), "1.25"


def large_tasks(world, count):
    fill(world, tasks(count, "x " * 125_000))
    world.atm("status", timeout=1200)
    yield "memory of tasks with {} open tasks of 250 KB", peak_megabytes(world, LEAD, "tasks"), "1.5"
    removing = peak_megabytes(world, LEAD, "teams", "remove-member", "dev", "builder")
    yield "memory of remove-member with {} open tasks of 250 KB", removing, "1.5"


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
            yield f"{what.format(f'{larger:,}')} / {larger // 10:,}", large / small, target
