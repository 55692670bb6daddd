"""The board against a small model of it, in random steps. `test_one_truth.py` has those that once went wrong."""

import random

import pytest

from tests.proof.effort import size
from tests.tasks.board_run import running
from tests.tasks.board_steps import Steps

SEEDS, STEPS = size(2, 2000), 50


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_steps(world, seed):
    world.client()
    with running(world.folder / "run") as run:
        steps = Steps(random.Random(seed), run)
        for _ in range(STEPS):
            run.take(next(steps))
