import pytest

from tests.relay.network import Network


@pytest.fixture
def net(world):
    """Two machines and an open server, none of them started."""
    made = Network(world)
    yield made
    made.stop()
