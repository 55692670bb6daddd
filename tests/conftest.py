import contextlib
import os
import shutil
import signal
import tempfile
from unittest import mock

import pytest

from tests.agents.clients import Island, TypingTimeout, program
from tests.proof.effort import SOAK
from tests.warm import Warm
from tests.world import World

SLOW = (
    *("proof/", "relay/test_failures.py", "land/test_kills.py", "upkeep/test_backup.py::test_a_killed"),
    *("launch/test_up.py", "launch/test_down.py", "launch/test_worktrees.py", "land/test_up.py", "tui/"),
    *("agents/test_waking.py", "agents/test_pauses.py", "tasks/test_model.py"),
    *("interface/test_install.py", "interop/test_adoption.py::test_an_adoption_killed"),
)


def roomy_memory_folder():
    with contextlib.suppress(OSError):
        shared = os.statvfs("/dev/shm")
        if shared.f_bavail * shared.f_frsize > 2**31 and not shared.f_flag & (os.ST_NOEXEC | os.ST_RDONLY):
            return "/dev/shm"
    return None


def pytest_configure(config):
    if not (SOAK or os.environ.get("TMPDIR")):
        tempfile.tempdir = roomy_memory_folder()  # atm flushes every write, which on a disk is much of a run
    config.addinivalue_line("markers", "real_clients: runs a real agent client, so it is slow and needs `make clients`")
    config.addinivalue_line("markers", "slow: most of its time goes to kills, load, installs, wakers or a terminal")
    # `make test &` and nohup ignore these signals, and so would every process that a test signals.
    # A handler, unlike "ignored", is not inherited.
    for name in ("SIGINT", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker("slow")
        if "island" in item.fixturenames:
            item.add_marker("real_clients")
            # Their terminals lose keys on a crowded machine. A second try is listed in the summary.
            item.add_marker(pytest.mark.flaky(reruns=1, only_rerun=[TypingTimeout]))


@pytest.fixture(scope="session", autouse=True)
def _warm(tmp_path_factory):
    """With ATM_TEST_COLD=1, every command is a process of its own."""
    home = tmp_path_factory.mktemp("warm")
    warm = {"any": Warm(home), "mcp": Warm(home, "atm.mcp.server"), "top": Warm(home, "atm.tui.app", "pytest")}
    if not os.environ.get("ATM_TEST_COLD"):
        World.warm = warm
    yield
    for each in warm.values():
        each.stop()


@pytest.fixture(autouse=True)
def _surroundings():
    """`World.client` changes both."""
    with mock.patch.dict(os.environ), contextlib.chdir(os.curdir):
        yield


@pytest.fixture
def world(request, tmp_path):
    """An empty scratch home."""
    folder = tmp_path
    if "island" in request.fixturenames:
        # Sandboxes leave /tmp writable or hide it, so a home there would prove nothing about them.
        scratch = tempfile.TemporaryDirectory(prefix="atm-", dir="/var/tmp", ignore_cleanup_errors=True)
        request.addfinalizer(scratch.cleanup)
        folder = os.path.realpath(scratch.name)
    made = World(folder)
    yield made
    made.stop()


@pytest.fixture
def island(dev):
    """The real clients, shut in with the mock model."""
    program("codex")
    with Island(dev) as made:
        yield made


@pytest.fixture(scope="session")
def new_team(tmp_path_factory):
    """One real `atm init`, which `dev` copies: running it for every test would add half a minute."""
    made = World(tmp_path_factory.mktemp("new-team"))
    made.atm("init", "dev", "builder", "reviewer")
    return made


@pytest.fixture
def dev(world, new_team):
    """The team `dev`: team-lead, builder and reviewer. No settings file, so no test pays to validate one."""
    shutil.copytree(new_team.root, world.root, copy_function=shutil.copy)
    for roster in world.team().glob("config*.json"):
        roster.write_text(roster.read_text().replace(str(new_team.project), str(world.project)))
    return world
