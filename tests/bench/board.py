"""The board: taking and closing tasks as it grows, adding a plan, and waking a worker."""

import json
import random
import time
import uuid
from functools import partial

from tests.bench.timing import PYTHON, ROUNDS, atm, medians, team_with_aliases, timed
from tests.world import World, finish, message, until

LEAD = "team-lead"
NEEDED = 2 * (ROUNDS + 3)


def plan(count, name, after=None):
    """Tasks that wait are of mixed priority, above and below those that are ready."""

    def task(n):
        waits = f'after = ["{after}"]\npriority = {n % 7 - 3}\n' if after else ""
        return f'[[task]]\nid = "{name}{n}"\ntext = "Work"\n{waits}'

    return "".join(map(task, range(count))).encode()


def add(world, text):
    return atm(world, LEAD, "tasks", "add", "--plan", "-", input=text)


def close_many(world, count):
    """A board and two inboxes as `count` finished tasks leave them."""
    now = {"v": 1, "timestamp": "2026-03-01T09:30:02.000Z"}
    with (world.team() / "board.jsonl").open("a") as board, world.inbox("builder").open("a") as inbox:
        for n in range(count):
            task = message("Work", task_id=f"old{n}", requires_ack=True, message_id=str(uuid.uuid4()))
            held = {"type": "board_held", "task_id": f"old{n}", "owners": {"builder@dev": task["message_id"]}}
            closed = {"type": "board_closed", "task_id": f"old{n}", "state": "done"}
            board.writelines(
                f"{json.dumps(each)}\n" for each in (task | {"type": "board_task"}, now | held, now | closed)
            )
            done = now | {"type": "done", "ids": [task["message_id"]]}
            inbox.writelines(f"{json.dumps(each)}\n" for each in (task, done))
    for words in (["status"], ["tasks"]):
        world.atm(*words, timeout=1200)


class Worker:
    def __init__(self, world):
        self.world = world
        add(world, plan(NEEDED, "t"))

    def take(self):
        took = atm(self.world, "builder", "tasks", "next")
        self.world.atm("tasks", "done", self.held(), who="builder")
        return took

    def close_and_take(self):
        if not self.held("reviewer"):
            self.world.atm("tasks", "next", who="reviewer")
        return atm(self.world, "reviewer", "tasks", "done", self.held("reviewer"), "Fine", "--next")

    def held(self, who="builder"):
        return next((task["task_id"] for task in self.world.json("tasks", "--mine", who=who)["tasks"]), None)


def hand_over(world):
    """From the record that closes a prerequisite to the moment that a listening worker prints the next task."""
    name = uuid.uuid4().hex
    world.send("builder", "First", "--task-id", name)
    world.atm("tasks", "add", f"after-{name}", "--after", name, who=LEAD)
    waiter = world.start("tasks", "next", "--timeout", "60", who="reviewer")
    until(lambda: any(world.team().glob("presence/reviewer/listen.*")))
    time.sleep(0.1 + random.random() / 50)
    closer = world.start("tasks", "done", name, who="builder")
    waiter.stdout.read(1)
    took = time.time() - world.inbox("builder").stat().st_mtime
    finish(waiter), finish(closer)
    world.atm("tasks", "done", f"after-{name}", who="reviewer")
    return took


def measure(bench):
    def team(name):
        return team_with_aliases(World(bench.folder / name), "builder", "reviewer", "slow")

    worlds = {name: team(name) for name in ("small", "100,000 closed", "5,000 waiting")}
    close_many(worlds["100,000 closed"], 100_000)
    worlds["5,000 waiting"].atm("tasks", "add", "gate", "--for", "slow", who=LEAD)
    add(worlds["5,000 waiting"], plan(5000, "later", after="gate"))
    jobs = {"python": partial(timed, bench, PYTHON), "hand-over": partial(hand_over, team("listening"))}
    for size, world in worlds.items():
        worker = Worker(world)
        jobs |= {("tasks next", size): worker.take, ("tasks done --next", size): worker.close_and_take}
    took = medians(jobs)
    for name in ("tasks next", "tasks done --next"):
        yield f"{name} / python", took[name, "small"] / took["python"], "5"
        for size in list(worlds)[1:]:
            yield f"{name} with {size} / with few", took[name, size] / took[name, "small"], "1.25"
    yield "prerequisite closed to next task printed / python", took["hand-over"] / took["python"], "2"
    small, large = (add(team(f"plan of {count}"), plan(count, "t")) for count in (1000, 10_000))
    yield "adding a plan of 10,000 / of 1,000", large / small, "10"
