"""Runs the `console` blocks of a page in order, and compares what each command prints with what the page shows.

- `$ ` starts a command, and `# exit N` on that line gives its exit status if it is not 0.
- Ids, commits, times and the scratch folders may differ. The start of an id that the page showed stands for the real
  one in later commands.
- A line of `...` stands for any lines.
- A block of another language that starts with `# NAME.EXT` is saved as that file.

With ATM_TEST_REWRITE=1, output that differs is written into the page.
"""

import os
import re
import subprocess

from tests.world import REPOSITORY, finish

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*<<'END'.*\n(?:.*\n)*?END\n|(?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", re.MULTILINE)
ID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){0,3}(?:-[0-9a-f]{12})?\b")
COMMIT = re.compile(r"\b[0-9a-f]{10}\b")
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\b\d\d:\d\d(?::\d\d)?\b|\b\d+[smhd]\b")


def comparable(output):
    """A time's width moves the columns after it, so runs of spaces inside a line count as one."""
    return re.sub(r"(?<=\S) +", " ", TIME.sub("TIME", ID.sub("ID", COMMIT.sub("COMMIT", output))))


def agree(shown, printed):
    parts = re.split(r"^\.\.\.\n", comparable(shown), flags=re.MULTILINE)
    return re.fullmatch(r"(?:.*\n)*".join(map(re.escape, parts)), comparable(printed)) is not None


class Shell:
    """Each command gets a new process, with the variables that the last one left."""

    def __init__(self, world):
        self.world, self.real_ids, self.count = world, {}, 0
        self.variables = world.folder / "variables.sh"
        self.variables.write_text("")

    def run(self, command):
        status = re.search(r"# exit (\d)", command)
        typed = ID.sub(lambda found: self.real_ids.get(found[0], found[0]), command)
        script = f'. "$0"; set -a\n{typed}set -- $?; export -p >"$0"; exit $1'
        process = self.world.spawn(["sh", "-c", script, self.variables], stderr=subprocess.STDOUT)
        printed = finish(process, int(status[1]) if status else 0).stdout
        printed = printed.replace(str(self.world.project), "/home/you/project").replace(
            str(self.world.home), "/home/you"
        )
        self.count += 1
        return re.sub(r" +$", "", printed, flags=re.MULTILINE)

    def check(self, example):
        command, shown = example.groups()
        printed = self.run(command)
        for on_page, real in zip(ID.findall(shown), ID.findall(printed), strict=False):
            self.real_ids.setdefault(on_page[:8], real[:8])
        if agree(shown, printed):
            return example[0]
        assert os.environ.get("ATM_TEST_REWRITE"), f"$ {command}The page shows:\n{shown}It printed:\n{printed}"
        for on_page, real in self.real_ids.items():
            printed = printed.replace(real, on_page)
        return f"$ {command}{printed}"

    def block(self, block):
        language, text = block.groups()
        if language == "console":
            return f"```console\n{COMMAND.sub(self.check, text)}```"
        if name := re.match(r"# ([\w-]+\.\w+)\n", text):
            (self.world.project / name[1]).write_text(text)
        return block[0]


def check_page(world, name):
    page, shell = REPOSITORY / name, Shell(world)
    before = page.read_text()
    after = BLOCK.sub(shell.block, before)
    assert shell.count == len(re.findall(r"^\$ ", before, re.MULTILINE)) > 0, "a command was not run"
    if after != before:
        page.write_text(after)
