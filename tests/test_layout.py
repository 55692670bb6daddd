"""Imports point down the layout and never form a circle, wherever in a file they stand."""

import ast
from functools import cache
from graphlib import TopologicalSorter

from tests.world import REPOSITORY

TOP_DOWN = """
__main__ __init__ public cli mcp tui async_client client wiring launch land agents relay interop upkeep render tasks
board mail teams git caller extensions audit process settings store model
""".split()  # noqa: SIM905


@cache
def imports():
    """Each module of atm, and the modules of atm that it imports."""
    paths = {
        ".".join(path.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (REPOSITORY / "atm").rglob("*.py")
    }
    found = {}
    for module, path in paths.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                inner = [f"{node.module}.{each.name}" for each in node.names if each.name != "__version__"]
                names |= {each if each in paths else node.module for each in inner}
        found[module] = names & paths.keys()
    return found


def height(module):
    return -TOP_DOWN.index([*module.split("."), "__init__"][1])


def test_no_import_points_up():
    upward = [(module, each) for module, used in imports().items() for each in used if height(each) > height(module)]
    assert upward == []


def test_no_imports_form_a_circle():
    TopologicalSorter(imports()).prepare()  # raises CycleError, which names the circle
