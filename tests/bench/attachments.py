"""A large file for a whole team costs one copy and one hash."""

import os
from functools import partial

from tests.bench.timing import atm, medians, team_with_aliases
from tests.world import World

SIZES = (10, 100)


def measure(bench):
    (file := bench.folder / "large.bin").write_bytes(os.urandom(10 * 2**20))
    worlds = {
        size: team_with_aliases(World(bench.folder / str(size)), *(f"w{number}" for number in range(size)))
        for size in (1, *SIZES)
    }
    jobs = {size: partial(atm, world, "team-lead", "send", "*", "--file", file) for size, world in worlds.items()}
    took = medians(jobs, rounds=11)
    for size in SIZES:
        yield f"a 10 MiB --file to {size} members / to one", took[size] / took[1], "2"
