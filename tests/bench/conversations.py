"""Waiting, and the conversation commands as history grows."""

import itertools
import os
import random
import time
from functools import partial

from tests.bench.timing import PYTHON, atm, medians, settle, team_with_aliases, timed
from tests.world import World, finish, message, until

LEAD = "team-lead"
_keys = itertools.count()


def listening(world, name):
    return any(world.team().glob(f"presence/{name}/listen.*"))


def wake_up(world, asking):
    """From the append of a message to the moment that a blocked process prints it."""
    words = ["ask", "builder", "Well?"] if asking else ["read", "--timeout", "60", "--from", "builder"]
    waiter = world.start(*words, "--json", who=LEAD)
    until(lambda: listening(world, LEAD))
    keys = {"kind": "answer", "in_reply_to": world.records("builder")[-1]["message_id"]} if asking else {}
    time.sleep(0.1 + random.random() / 50)
    world.append(LEAD, message("here", "builder", **keys))
    start = time.perf_counter()
    waiter.stdout.read(1)
    took = time.perf_counter() - start
    finish(waiter)
    return took


def idle_percent(world, *words):
    """The CPU that nine more seconds of waiting cost."""
    used = [os.wait4(world.start(*words, "--timeout", wait, who=LEAD).pid, 0)[2] for wait in (1, 10)]
    short, long = (each.ru_utime + each.ru_stime for each in used)
    return 100 * (long - short) / 9


def commands(world):
    known = world.send("builder", "word1 needle in the build", "--task-id", "T-1")[:13]
    return {
        "show": partial(atm, world, LEAD, "show", known),
        "reply": partial(atm, world, "builder", "reply", known, "On it"),
        "send --key": lambda: atm(world, LEAD, "send", "builder", "Deploy", "--key", str(next(_keys))),
        "tasks": partial(atm, world, LEAD, "tasks"),
        "search for a rare word": partial(atm, world, LEAD, "search", "word1"),
        "search for a word in every message": partial(atm, world, LEAD, "search", "build"),
    }


def measure(bench):
    team_with_aliases(bench, "builder")
    jobs = {"read --timeout": partial(wake_up, bench, False), "ask": partial(wake_up, bench, True)}
    took = medians(jobs | {"python": partial(timed, bench, PYTHON)}, 21)
    for name in jobs:
        yield f"stored to printed, blocked {name} / python", took[name] / took["python"], "1"
    yield "% of a core while read --timeout waits", idle_percent(bench, "read"), "1"
    yield "% of a core while ask waits", idle_percent(bench, "ask", "builder", "Well?"), "1"

    empty, full = (team_with_aliases(World(bench.folder / name), "builder") for name in ("empty", "full"))
    settle(full, "builder", 100_000)
    jobs = {(name, world): job for world in (empty, full) for name, job in commands(world).items()}
    took = medians(jobs)
    for name in (name for name, world in jobs if world is full):
        yield (
            f"{name} at 100,000 settled / at none",
            took[name, full] / took[name, empty],
            "1.5" if "search" in name else "1.25",
        )
