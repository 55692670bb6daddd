"""The guides' examples print what the pages show. examples.py says how they are written."""

import pytest

from tests.agents.hooks import said
from tests.interface.examples import agree, check_page
from tests.interface.test_docs import blocks
from tests.interop.stores import Store, an_id, entry
from tests.land.project import IDENTITY
from tests.launch.crew import Crew
from tests.relay.network import Network


@pytest.mark.parametrize("page", ["mail", "plans", "landing", "scripts", "settings", "upkeep", "troubleshooting"])
def test_a_guide(world, page):
    check_page(world, f"docs/{page}.md")


def test_the_quick_start(world):
    check_page(world, "README.md")


def test_starting_a_team(world):
    (world.home / ".gitconfig").write_text(IDENTITY)
    with Crew(world):
        check_page(world, "docs/team.md")


def test_what_a_model_sees(dev):
    dev.send("builder", "Fix the build", "--task-id", "T-1")
    [shown] = blocks("docs/delivery.md", "text")
    printed = said(dev, "tool")
    assert agree(f"...\n{shown}", f"{printed}\n"), printed


def test_moving_in(world):
    Store(world).lines("builder", entry("Fix the build", message_id=an_id(1)))
    check_page(world, "docs/upgrade.md")


def test_several_machines(world):
    net = Network(world)
    try:
        [settings] = blocks("docs/relay.md", "toml")
        net.laptop.user_settings(settings.replace("nats://127.0.0.1:4222", net.server.url))
        net.start().gpu1.start("work", "builder", "--", "echo", "The loss is 0.21")
        check_page(net.laptop, "docs/relay.md")
    finally:
        net.stop()


def test_only_ids_times_and_left_out_lines_may_differ():
    shown = "- 7f3c2a9e from builder, 1s ago\n  Done\n...\n"
    assert agree(shown, "- 0a1b2c3d from builder, 12s ago\n  Done\nmore\n")
    assert not agree(shown, "- 0a1b2c3d from tester, 1s ago\n  Done\n")
    assert not agree(shown, "- 0a1b2c3d from builder, 1s ago\nDone\n")
    assert not agree("", "a warning\n")
