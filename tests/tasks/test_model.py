import sys
from pathlib import Path

import pytest

from tests.world import finish


@pytest.mark.parametrize("seed", range(3))
def test_random_commands_agree_with_a_simple_model(dev, seed):
    run = finish(dev.spawn([sys.executable, Path(__file__).with_name("model_run.py"), seed, 250]))
    assert int(run.stdout) >= 6  # distinct states reached, so the run was not trivial


@pytest.mark.parametrize("seed", range(2))
def test_tasks_show_and_wait_agree_and_nothing_unshown_is_marked(dev, seed):
    run = finish(dev.spawn([sys.executable, Path(__file__).with_name("model_tasks.py"), seed, 150]), timeout=600)
    assert int(run.stdout) >= 10  # distinct changes tried, with and without newer mail
