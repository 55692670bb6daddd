"""What `--help` adds to the commands' own words: their groups, the daily ones first, and an example of each."""

from __future__ import annotations

from atm.agents.adapters import NAMES as CLIENTS

GROUPS = {
    "Mail": {
        "send": 'builder "Fix the build" --task-id T-1',
        "read": "--ack",
        "ack": 'T-1 "On it"',
        "ask": 'reviewer "Which database?" --option postgres --option sqlite',
        "reply": "7f3c2a9e postgres",
        "wait": "T-1 --timeout 10m",
        "show": "T-1 --thread",
        "search": "flaky test --since 1d",
        "retract": '7f3c2a9e "Wrong branch"',
    },
    "Tasks": {
        "tasks": "--mine",
        "work": "tester -- ./run-tests.sh",
        "land": '--into feature/cron --check "make test"',
        "report": "--since 2h",
    },
    "Who is there": {
        "status": "--team dev",
        "top": "--team dev",
        "watch": "--json",
        "whoami": "--json",
    },
    "Starting a team": {
        "init": "dev builder reviewer",
        "setup": CLIENTS[0],
        "up": f"builder={CLIENTS[1]} reviewer={CLIENTS[0]}",
        "down": "builder",
        "run": f"builder -- {CLIENTS[1]}",
        "join": "builder",
        "hold": "on",
    },
    "Members and settings": {
        "teams": "--json",
        "members": "--team dev",
        "alias": "--json",
        "config": "--json",
        "trust": "",
    },
    "Upkeep": {
        "doctor": "--fix",
        "clear": "--older-than 7d",
        "gc": "--dry-run",
        "log": "snapshot --level error",
    },
    "For clients and other machines": {
        "relay": "",
        "mcp": "",
        "hook": CLIENTS[0],
    },
}
_SUBCOMMANDS = {
    "tasks add": 'review "Review the parser" --after parser --for reviewer',
    "tasks next": "--timeout 90s",
    "tasks done": 'T-1 "Green on main" --next',
    "tasks fail": 'T-1 "The fixture is missing"',
    "tasks reject": 'T-1 "It has no test"',
    "tasks diff": "T-1 --stat",
    "tasks edit": "T-1 --priority 5",
    "tasks release": 'T-1 "I am out of context"',
    "tasks reassign": "T-1 reviewer",
    "tasks cancel": 'T-1 "No longer needed"',
    "teams add-member": "dev tester",
    "teams remove-member": "dev tester",
    "teams backup": "dev",
    "teams restore": "dev --dry-run",
    "teams import": "dev",
    "teams link": "dev",
    "alias set": "lead team-lead",
    "alias remove": "lead",
    "log snapshot": "--limit 20",
    "log filter": "--match command=send",
    "log tail": "--level error",
    "relay init": "laptop server",
}
PLAN = """\
  atm tasks add --plan - <<'END'
  [[task]]
  id = "parser"
  text = "Parse cron expressions"
  paths = ["src/parse.py"]
  [[task]]
  id = "review"
  text = "Review the parser"
  after = ["parser"]
  for = ["reviewer"]
  END"""
_ARGUMENTS = {name: words for group in GROUPS.values() for name, words in group.items()} | _SUBCOMMANDS
ORDER = list(_ARGUMENTS)


def example(name: str) -> str | None:
    return f"atm {name} {_ARGUMENTS[name]}".rstrip() if name in _ARGUMENTS else None


def listing(summaries: dict[str, str]) -> str:
    """The top commands by group. `summaries` has the first sentence of each."""
    width = max(map(len, summaries))
    groups = {title: [name for name in group if name in summaries] for title, group in GROUPS.items()}
    groups["Other"] = [name for name in summaries if name not in _ARGUMENTS]
    lines = []
    for title, names in groups.items():
        if names:
            lines += ["", f"{title}:"]
        for name in names:
            lines.append(f"  {name:{width}}  {summaries[name]}")
            if typed := example(name):
                lines.append(f"  {'':{width}}    {typed}")
    return "\n".join([*lines, "", "For a command's options: atm COMMAND --help", ""])
