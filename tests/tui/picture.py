"""Redraws docs/top.svg from a real run in a scratch home: python -m tests.tui.picture"""

import re
import tempfile

from tests.land.project import Project
from tests.tui.driver import piloted
from tests.world import REPOSITORY, World, until

PLAN = """
task = [
    {id = "lexer", text = "Split cron expressions into fields", for = ["builder"], review = ["reviewer"]},
    {id = "cases", text = "Collect test cases from real crontabs", for = ["tester"]},
    {id = "syntax", text = "Document the syntax", after = ["cases"], for = ["tester"], review = ["human"]},
    {id = "names", text = "Accept the names of months and days", after = ["lexer"], for = ["reviewer"]},
    {id = "parser", text = "Parse ranges and steps", after = ["lexer"], for = ["builder"], due = "45m"},
    {id = "fuzz", text = "Fuzz the parser", after = ["parser", "cases"]},
]
"""
ROLES = {
    "team-lead": "Plans the work",
    "builder": "Implements, and keeps the tests green",
    "tester": "Tries to break it",
    "reviewer": "Reviews each change",
}
WORKER = """[ "$ATM_REVIEW" ] && echo "It is sound" && exit
case $ATM_TASK_ID in
lexer) echo "In src/lex.py, with 14 tests" ;;
cases) echo "212 cases, in tests/crontabs.txt" ;;
syntax) echo "In docs/syntax.md" ;;
names) until [ -s "$HOME/.atm/teams/dev/inboxes/human.jsonl" ]; do sleep 0.1; done; sleep 5; echo "In any case" ;;
*) atm ask human "Should 7 mean Sunday, as 0 does?" --option "yes:most crons accept it" --option "no:POSIX allows 0-6" \
    --due 2h --default yes --no-wait; sleep 600 ;;
esac
echo >"$ATM_TASK_ID"
"""


@piloted(who=None, size=(110, 32))
async def draw(top, dev):
    dev.settings("".join(f'[atm.members.{name}]\nrole = "{role}"\n' for name, role in ROLES.items()))
    Project(dev, members=["builder", "tester", "reviewer"])
    dev.start("land", "--into=feature/cron", "--check=[ ! -e names ] || sleep 600")
    until(lambda: dev.json("status").get("landing"))
    dev.atm("tasks", "add", "--plan", "-", input=PLAN, who="team-lead")
    dev.start("wait", "fuzz", "--timeout", "600", who="team-lead")
    for name in ("reviewer", "tester", "builder"):
        dev.start("work", name, "--land", "--", "sh", "-c", WORKER)
    until(lambda: dev.inbox("human").exists())
    await top.open()
    await top.sees("Board: 2 of 6 done", "4 of 4 here", "builder asks", "Press v", "checking names for")
    svg = top.app.export_screenshot(title="atm top", simplify=True)
    # A picture in a README may load no font.
    svg = re.sub(r"\s*(@font-face \{.*?\}|<!--.*?-->)", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "DejaVu Sans Mono, Menlo, Consolas, monospace")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    (dev.folder / "top.svg").write_text(svg)


def picture(world):
    world.atm("init", "dev", "builder", "tester", "reviewer")
    draw(world)
    return (world.folder / "top.svg").read_text()


if __name__ == "__main__":
    from tests.tui import picture as module  # the screen's own process imports the scene by this name

    with tempfile.TemporaryDirectory() as folder:
        (REPOSITORY / "docs/top.svg").write_text(module.picture(World(folder)))
