"""The manual stays true: its examples run, its links lead somewhere, and it names only what exists."""

import re
from pathlib import Path

import pytest

from atm.cli import shortcut
from tests.interface import reference
from tests.world import ATM, REPOSITORY, finish

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
APART = {"README", "commands", "store", "architecture", "performance", "upgrade"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)


def commands_in(text):
    """Each atm command in backquotes or in a shell block, as its first word, its second and the rest."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    typed = "\n".join([*lines, *re.findall(r"`(atm [^`\n]+)", text)])
    return re.findall(r"^ *atm ([a-z]+)(?: ([a-z][a-z-]*))?([^#\n&|;]*)", typed, re.MULTILINE)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_user_manual_stays_short():
    words = {page.name: len(page.read_text().split()) for page in PAGES if page.stem not in APART}
    assert len(words) <= 14, "add to a page on the same subject"
    assert sum(words.values()) <= 18_000, words


def test_the_demo(world):
    shown = finish(world.spawn(["sh", REPOSITORY / "config" / "demo.sh", Path(ATM).parent])).stdout
    typed = re.findall(r"^\$ .*", blocks("README.md", "console")[0], re.MULTILINE)
    assert re.findall(r"^\$ .*", shown, re.MULTILINE)[:6] == typed
    assert all(text in shown for text in ("  Fix the build", "accepted", ", with ack ", "Task T-1 done: Green on main"))
    assert "- Landed on tools: 4 tasks" in shown and "```mermaid" in shown and " Add page(), which" in shown
    assert (shown.count("| conflict |"), shown.count("| red check | title |")) == (1, 1)
    assert not world.root.exists()


def test_the_python_page(world):
    [example] = blocks("docs/scripts.md", "python")
    assert world.run_python(example).startswith("team-lead@dev Fix the build\nATM_AGENT_NOT_FOUND")


def test_the_python_page_lists_every_method():
    from atm import Client

    [table] = re.findall(r"\| Methods \|.*?\n\n", (REPOSITORY / "docs/scripts.md").read_text(), re.DOTALL)
    assert set(re.findall(r"`(\w+)`", table)) == {name for name in vars(Client) if not name.startswith("_")}


def test_the_store_pages_records_are_read(dev):
    dev.append("builder", blocks("docs/store.md", "json")[0].encode())
    assert [(each["text"], each["class"]) for each in dev.mail("builder")] == [("Fix the build", "acknowledged")]


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run: python -m tests.interface.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
    known = reference.commands()
    for first, second, rest in commands_in(text):
        function = known.get(f"{first} {second}") or known.get(first)
        flags = {shortcut.flag(name) for name in getattr(function, "__kwdefaults__", None) or ()} | {"--help"}
        used = set(re.findall(r"(?<= )--[a-z-]+", rest.partition(" -- ")[0]))
        inner = [name for name in known if name.startswith(f"{first} ")]
        assert function or inner, f"atm {first} is not a command"
        assert not (second and inner) or f"{first} {second}" in inner, f"atm {first} {second} is not a command"
        assert used <= flags, (first, second, used - flags)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_and_test_files_that_a_page_names_exist(page):
    for name in re.findall(r"`((?:[a-z_]+/)+[a-z_]+\.py)`", page.read_text()):
        if not name.startswith("src/"):  # an example of a user's file
            assert any((REPOSITORY / top / name).exists() for top in ("", "atm", "tests")), name
