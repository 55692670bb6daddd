from pathlib import Path

import pytest

from tests.proof.effort import size
from tests.world import finish


def run(world, script, *words):
    return int(finish(world.python(Path(__file__).with_name(script).read_text(), *words), timeout=600).stdout)


@pytest.mark.parametrize("seed", range(size(1, 6)))
def test_random_commands_agree_with_a_simple_model(dev, seed):
    assert run(dev, "model_run.py", seed, 250) >= 6  # distinct states reached, so the run was not trivial


@pytest.mark.parametrize("seed", range(size(1, 6)))
def test_tasks_show_and_wait_agree_and_nothing_unshown_is_marked(dev, seed):
    assert run(dev, "model_tasks.py", seed, size(80, 150)) >= 10  # distinct changes tried, with and without newer mail
