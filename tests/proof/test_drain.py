"""Real processes drain a random plan while some are killed, at random moments and at a chosen write."""

import json
import random
import sys
import time
from pathlib import Path

from tests.proof.effort import size, strace

LEAD = "team-lead"


def random_plan(chance, count):
    folders = [f"src/{n}" for n in range(12)]
    paths = [*folders, *(f"{folder}/{n}.py" for folder in folders for n in range(3))]
    plan = {
        f"t{n}": {
            "after": [f"t{each}" for each in chance.sample(range(n), min(n, chance.randrange(4)))],
            "paths": chance.sample(paths, chance.randrange(3)),
        }
        for n in range(count)
    }
    return dict(chance.sample(list(plan.items()), count))


def overlap(one, other):
    return any(f"{a}/".startswith(f"{b}/") or f"{b}/".startswith(f"{a}/") for a in one for b in other)


def drain(world, names, chance):
    """Returns how many workers were killed."""
    command = [sys.executable, Path(__file__).with_name("drain_run.py"), world.folder / "journal"]

    def start(name):
        step = chance.choice(["write", "fsync"])
        at_a_write = strace(
            world, "-e", f"trace={step}", "-e", f"inject={step}:signal=KILL:when={chance.randint(2, 60)}"
        )
        traced = chance.random() < 0.5
        return world.spawn([*at_a_write, *command] if traced else command, who=name), traced

    running, kills, deadline = {name: start(name) for name in names}, 0, time.monotonic() + 1500
    while running:
        assert time.monotonic() < deadline, "the board never drained"
        time.sleep(0.4)
        process, traced = chance.choice(list(running.values()))
        if not traced and process.stdout.readline() == "ready\n":
            time.sleep(chance.random() / 2)
            process.kill()
        for name, (process, _) in list(running.items()):
            if process.poll() == 0:
                del running[name]
            elif process.returncode is not None:
                assert process.returncode in (-9, 137), process.stderr.read()
                running[name], kills = start(name), kills + 1
    return kills


def test_each_task_is_done_once_in_order_and_apart(world):
    chance, names = random.Random(1), [f"w{n}" for n in range(size(4, 16))]
    plan = random_plan(chance, size(20, 500))
    world.atm("init", "dev", *names)
    text = "".join(
        f'[[task]]\nid = "{name}"\n' + "".join(f"{key} = {json.dumps(value)}\n" for key, value in task.items())
        for name, task in plan.items()
    )
    world.atm("tasks", "add", "--plan", "-", input=text, who=LEAD)
    kills = drain(world, names, chance)
    assert kills >= 2 and world.json("tasks")["tasks"] == []

    given = [(each["task_id"], name) for name in names for each in world.records(name) if each["type"] == "message"]
    assert sorted(task for task, _ in given) == sorted(plan)
    told = [each for each in world.records(LEAD) if each.get("kind") == "notice"]
    assert sorted(each.get("task_id") or each["atmAlertKind"] for each in told) == sorted([*plan, "board_done"])

    journal = [line.split() for line in (world.folder / "journal").read_text().splitlines()]
    assert {(task, name) for _, task, name in journal} == set(given)
    first = {task: at for at, (_, task, _) in reversed(list(enumerate(journal)))}
    last = {task: at for at, (_, task, _) in enumerate(journal)}
    assert all(last[after] < first[name] for name, task in plan.items() for after in task["after"])

    held = set()
    for line in (world.team() / "board.jsonl").read_text().splitlines():
        record = json.loads(line)
        if record["type"] == "board_held":
            assert not any(overlap(plan[record["task_id"]]["paths"], plan[other]["paths"]) for other in held)
            held.add(record["task_id"])
        elif record["type"] == "board_closed":
            held.remove(record["task_id"])
    for name, task in plan.items():
        rivals = [other for other in plan if other != name and overlap(task["paths"], plan[other]["paths"])]
        assert all(last[name] < first[other] or last[other] < first[name] for other in rivals)
    print(f"{len(plan)} tasks, {len(names)} workers, {kills} kills")
