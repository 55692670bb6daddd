"""Redraws docs/top.svg from a real run in a scratch home: python -m tests.tui.picture"""

import re
import tempfile

from tests.tui.driver import piloted
from tests.world import REPOSITORY, World, until

PLAN = """
task = [
    {id = "lexer", text = "Split cron expressions into fields", for = ["builder"]},
    {id = "parser", text = "Parse ranges, steps and names", after = ["lexer"], for = ["builder"], due = "45m"},
    {id = "cases", text = "Collect test cases from real crontabs", for = ["tester"]},
    {id = "fuzz", text = "Fuzz the parser", after = ["parser", "cases"], for = ["tester"]},
    {id = "review", text = "Review the parser", after = ["parser"], for = ["reviewer"]},
    {id = "release", text = "Tag version 1.0", after = ["fuzz", "review"]},
]
"""
ROLES = {
    "team-lead": "Plans the work",
    "builder": "Implements, and keeps the tests green",
    "tester": "Tries to break it",
    "reviewer": "Reviews each change",
}
WORKER = """case $ATM_TASK_ID in
lexer) echo "In src/lex.py, with 14 tests" ;;
cases) echo "212 cases, in tests/crontabs.txt" ;;
*) atm ask human "Should 7 mean Sunday, as 0 does?" --option "yes:most crons accept it" --option "no:POSIX allows 0-6" \
    --due 2h --default yes --no-wait; sleep 600 ;;
esac"""


@piloted(who=None, size=(104, 31))
async def draw(top, dev):
    dev.settings("".join(f'[atm.members.{name}]\nrole = "{role}"\n' for name, role in ROLES.items()))
    dev.atm("tasks", "add", "--plan", "-", input=PLAN, who="team-lead")
    dev.start("wait", "release", "--timeout", "600", who="team-lead")
    for name in ("reviewer", "tester", "builder"):
        dev.start("work", name, "--", "sh", "-c", WORKER)
    until(lambda: dev.inbox("human").exists())
    await top.open()
    await top.sees("Board: 2 of 6 done", "4 of 4 here", "builder asks")
    await top.press("tab", "tab")
    svg = top.app.export_screenshot(title="atm top", simplify=True)
    # A picture in a README may load no font.
    svg = re.sub(r"\s*(@font-face \{.*?\}|<!--.*?-->)", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "DejaVu Sans Mono, Menlo, Consolas, monospace")
    (dev.folder / "top.svg").write_text(svg)


def picture(world):
    world.atm("init", "dev", "builder", "tester", "reviewer")
    draw(world)
    return (world.folder / "top.svg").read_text()


if __name__ == "__main__":
    from tests.tui import picture as module  # the screen's own process imports the scene by this name

    with tempfile.TemporaryDirectory() as folder:
        (REPOSITORY / "docs/top.svg").write_text(module.picture(World(folder)))
