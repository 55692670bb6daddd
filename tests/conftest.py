import pytest

from tests.world import World


@pytest.fixture
def world(tmp_path):
    """An empty scratch home."""
    made = World(tmp_path)
    yield made
    made.stop()


@pytest.fixture
def dev(world):
    """The team `dev`: team-lead, builder and reviewer. No settings file, so no test pays to validate one."""
    world.atm("init", "dev", "builder", "reviewer")
    (world.project / ".atm.toml").unlink()
    return world
