"""What atm's own processes cost while a team of eight, started by `atm up`, has nothing to do."""

import time

from tests.agents.hooks import presence
from tests.bench.timing import settle
from tests.launch.crew import Crew
from tests.mcp.raw import Server
from tests.world import message, until

MEMBERS = ["team-lead", *(f"w{number}" for number in range(7))]
SECONDS = 30
# A word in each kind's command line, and how many of it the team has.
KINDS = {
    "`atm top`": ("top", 1),
    "a member's window": ("atm.cli.window", len(MEMBERS)),
    "a member's waker": ("atm.cli.waker", len(MEMBERS)),
    "a member's MCP server": ("mcp", len(MEMBERS)),
}


def start_team(world, crew):
    """Its clients are stand-ins. The screen has a page of old mail, and a task for each member."""
    world.atm("init", "dev", *MEMBERS[1:])
    for name in MEMBERS:
        settle(world, name, 100)
        world.append(name, message("Fix the build", requires_ack=True, task_id=f"T-{name}"))
        world.atm("ack", f"T-{name}", who=name)
    world.atm("read", who="team-lead")
    world.atm("up", *(f"{name}=claude" for name in MEMBERS), "--team", "dev")
    for name in MEMBERS:
        Server(world, who=name).call("status")
    until(lambda: all(presence(world, name) == "idle" for name in MEMBERS))
    until(lambda: "Fix the build" in crew.tmux("capture-pane", "-p", "-t", "atm-dev:0"))
    time.sleep(5)


def cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:4]) for each in processes)


def measure(bench):
    with Crew(bench).with_real_top() as crew:
        start_team(bench, crew)
        running = [each for each in crew.processes() if "tmux" not in each.name()]
        found = {kind: [each for each in running if word in each.cmdline()] for kind, (word, _) in KINDS.items()}
        assert all(len(found[kind]) == count for kind, (_, count) in KINDS.items()), found
        found["all of atm for a team of eight"] = every = [each for some in found.values() for each in some]
        before = {kind: cpu_seconds(processes) for kind, processes in found.items()}
        time.sleep(SECONDS)
        used = {kind: cpu_seconds(processes) - before[kind] for kind, processes in found.items()}
        for kind, processes in found.items():
            count = 1 if processes is every else len(processes)
            yield f"% of a core, {kind}", 100 * used[kind] / SECONDS / count, "1" if kind == "`atm top`" else ""
            yield f"MB resident, {kind}", megabytes(processes, "rss") / count, ""
        yield "MB for the team, with shared pages counted once", megabytes(every, "pss"), ""


def megabytes(processes, measure):
    return sum(getattr(each.memory_full_info(), measure) for each in processes) / 2**20
