"""The names that users rely on, as this version offers them.

`python -m tests.interface.released` adds the new ones to released.txt. It never takes one out.
"""

import ast
import inspect
import json
import re
import tempfile
from pathlib import Path

import atm
from atm.cli import shortcut
from atm.mcp.tools import TOOLS
from atm.model import errors
from atm.settings import schema
from tests.interface import reference
from tests.world import REPOSITORY, World

LIST = Path(__file__).with_name("released.txt")
ATTRIBUTES = Path(__file__).with_name("attributes.py")
LEAD = "team-lead"


def keys(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key not in ("aliases", "sources", "extra"):  # their keys are the user's own
                yield from keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys(inner, f"{path}[]")


def printed(world):
    """The JSON keys of a day's commands, and of a post-send hook's payload."""
    found = []

    def run(line, who=LEAD, status=0):
        words = line.split()
        shown = world.json(*words, who=who, status=status)
        name = " ".join(words[:2]) if " ".join(words[:2]) in reference.commands() else words[0]
        found.extend(keys(shown, f"json {'error' if 'error' in shown else name} "))
        return shown

    run("init dev builder reviewer")
    world.settings('[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["sh", "-c", "printenv ATM_POST_SEND > sent"]')
    run("send builder work --task-id T-1 --due 1h --ttl 1h")
    found.extend(keys(json.loads((world.project / "sent").read_text()), "hook payload "))
    question = run("ask builder which --option a --no-wait")["message_id"]
    for line in ("read", "ack T-1", f"reply {question} a", "tasks", "tasks done T-1 note", "read --all", "clear"):
        run(line, "builder")
    run("send * all --task-id T-2 --wait ack --timeout 0", status=4)
    run("tasks fail T-2", "reviewer")
    run("send nobody hi", status=3)
    for line in (
        *("send builder dry --dry-run", "wait T-1", "read", f"show {question} --thread", "show T-1", "search work"),
        *("tasks reassign T-2 team-lead --assignee builder", "tasks cancel T-2", f"retract {question}", "status"),
        *("whoami", "config", "alias set b builder", "alias", "alias remove b", "trust", "teams", "members"),
        *("teams add-member dev new", "teams backup dev", "teams remove-member dev new", "teams restore dev --dry-run"),
        *("teams restore dev", "gc", "doctor", "log snapshot", "log filter --level error", "hold on", "hold off"),
        *("setup claude --dry-run", "relay init one two"),
    ):
        run(line)
    for line in ("tasks add a first", "tasks add b second --after a", "send reviewer third --task-id c --after b"):
        run(line)
    for line in ("tasks next", "tasks done a note --next", "tasks release b note"):
        run(line, "builder")
    run("wait a b --timeout 0", status=4)
    run("report")
    return found


def codes():
    """Every ATM_ name in the source: error and finding codes, wherever they are raised, and variables."""
    for path in (REPOSITORY / "atm").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and re.fullmatch(r"ATM_[A-Z_]*[A-Z]", str(node.value)):
                yield f"code {node.value}"


def first_lines(world):
    """Scripts take the id from the first line of a text `send`."""
    for _ in range(2):
        line = world.atm("send", "builder", "hi", "--key", "first-line", who=LEAD).stdout.split("\n")[0]
        yield "text send " + re.sub(r"[0-9a-f-]{36}", "ID", line)


def offered(world):
    names = [*printed(world), *codes(), *first_lines(world)]
    names += World(world.folder / "python").run_python(ATTRIBUTES.read_text()).splitlines()
    for name, function in reference.commands().items():
        names += [f"command {name}", *(f"flag {name} {shortcut.flag(each)}" for each in function.__kwdefaults__ or ())]
    names += [f"python {name}" for name in atm.__all__]
    for name, method in vars(atm.Client).items():
        if name == "__init__" or not name.startswith("_"):
            names += [f"python Client.{name}({each})" for each in inspect.signature(method).parameters]
    names += [f"mcp {name}({field})" for name, tool in TOOLS.items() for field in ["", *tool.model_fields]]
    for table, model in (("", schema.Schema), ("limits.", schema.Limits), ("relay.", schema.Relay)):
        names += [f"setting {table}{key}" for key in model.model_fields]
    kinds = [each for each in vars(errors).values() if isinstance(each, type) and issubclass(each, errors.AtmError)]
    return {*names, *(f"exit {kind.code} {kind.exit_code}" for kind in kinds)}


def released():
    return set(LIST.read_text().splitlines())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        LIST.write_text("".join(f"{name}\n" for name in sorted(released() | offered(World(folder)))))
