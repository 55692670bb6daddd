"""The guides' examples print what the pages show. examples.py says how they are written."""

import pytest

from tests.interface.examples import agree, check_page


@pytest.mark.parametrize("page", ["workflows", "board", "person", "scripts"])
def test_a_guide(world, page):
    check_page(world, f"docs/{page}.md")


def test_only_ids_times_and_left_out_lines_may_differ():
    shown = "- 7f3c2a9e from builder, 1s ago\n  Done\n...\n"
    assert agree(shown, "- 0a1b2c3d from builder, 12s ago\n  Done\nmore\n")
    assert not agree(shown, "- 0a1b2c3d from tester, 1s ago\n  Done\n")
    assert not agree(shown, "- 0a1b2c3d from builder, 1s ago\nDone\n")
    assert not agree("", "a warning\n")


@pytest.mark.parametrize("page", ["settings", "upkeep", "audit-log"])
def test_a_reference_page(world, page):
    check_page(world, f"docs/{page}.md")
