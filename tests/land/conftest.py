import pytest

from tests.land.project import Project


@pytest.fixture
def project(dev):
    """The team `dev` in a repository. The work of builder and reviewer lands on `feature` once `land` is called."""
    made = Project(dev)
    yield made
    made.stop()
