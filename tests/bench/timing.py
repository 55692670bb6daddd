"""Timing for the benchmark. Jobs take turns, so that a noisy moment slows them all alike."""

import json
import random
import statistics
import subprocess
import sys
import time
import uuid

from tests.world import ATM, event, message

ROUNDS = 41
PYTHON = [sys.executable, "-c", "pass"]
_SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def medians(jobs, rounds=ROUNDS):
    """Each job returns the seconds that it took. Its first two runs only warm caches."""
    times = {name: [] for name in jobs}
    order = random.Random(0)
    for _ in range(rounds + 2):
        for name in order.sample(list(jobs), len(jobs)):
            times[name].append(jobs[name]())
    return {name: statistics.median(each[2:]) for name, each in times.items()}


def timed(world, command, who=None, input=b""):
    environment = world.environment(who)
    start = time.perf_counter()
    subprocess.run(command, env=environment, cwd=world.project, input=input, check=True, **_SILENT)
    return time.perf_counter() - start


def atm(world, who, *words, input=b""):
    return timed(world, [ATM, *words], who, input)


def peak_megabytes(world, who, *words, input=""):
    """Through a small launcher, because a child's peak starts from its parent's."""
    launcher = (
        "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "_, status, used = os.wait4(pid, 0); print(used.ru_maxrss, file=sys.stderr); sys.exit(bool(status))"
    )
    run = world.atm(*words, who=who, input=input, prefix=[sys.executable, "-c", launcher], timeout=1200)
    peak = int(run.stderr.split()[-1])
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def settle(world, name, count, team="dev"):
    """Give an inbox `count` messages that were read one by one, and index them."""
    words, chance = [f"word{number}" for number in range(5000)], random.Random(1)
    with world.inbox(name, team).open("a") as file:
        for _ in range(count):
            made = message("the build " + " ".join(chance.choices(words, k=10)), message_id=str(uuid.uuid4()))
            file.write(f"{json.dumps(made)}\n{json.dumps(event('read', made['message_id']))}\n")
    world.atm("status", "--team", team, timeout=1200)


def team_with_aliases(world, *members):
    world.atm("init", "dev", *members)
    world.settings('[atm.aliases]\nlead = "team-lead"\nboss = "team-lead"\n' + f'first = "{members[0]}"')
    return world
