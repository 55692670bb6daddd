import pytest

from tests.launch.crew import Crew


@pytest.fixture
def crew(world):
    with Crew(world) as made:
        yield made
