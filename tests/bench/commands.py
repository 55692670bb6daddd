"""The hot commands as whole processes: against `python -c pass`, and against themselves as mail piles up."""

import json
import os
from functools import partial

from tests.bench.timing import PYTHON, atm, medians, peak_megabytes, settle, team_with_aliases, timed
from tests.world import World, message, until

LEAD = "team-lead"
HOOK = json.dumps({"session_id": "s", "cwd": ".", "hook_event_name": "PostToolBatch", "tool_calls": []})


def request(world, name):
    made = message("Please look", requires_ack=True)
    world.append(name, made)
    return made["message_id"]


def send(world, run=atm):
    return run(world, LEAD, "send", "first", "Fix the build")


def read(world, run=atm):
    world.atm("read", who="builder")
    request(world, "builder")
    return run(world, "builder", "read", "--ack")


def ack(world, run=atm):
    return run(world, "builder", "ack", request(world, "builder"), "On it")


def hook(world, run=atm):
    world.atm("read", who="builder")
    assert request(world, "builder")[:8] in world.atm("hook", "claude", who="builder", input=HOOK).stdout
    world.atm("read", "--ack", who="builder")
    world.atm("hook", "claude", who="builder", input=HOOK)
    return run(world, "builder", "hook", "claude", input=HOOK.encode())


def hook_with_mail(world, run=atm):
    """This process stands for the client, so the session has a waker, as a real one does."""
    payload = json.dumps(json.loads(HOOK) | {"session_id": "watched"})
    world.atm("read", "--ack", who="builder")
    world.atm("hook", "claude", who="builder", input=payload, env={"ATM_RUN_PID": str(os.getpid())})
    world.append("builder", message())
    took = run(world, "builder", "hook", "claude", input=payload.encode())
    assert world.json("read", "--no-mark", who="builder")["messages"] == []
    return took


def installed_hook(world, prefix=()):
    """A job: the after-tool command as set-up writes it, with this process for its client."""
    world.atm("setup", "claude")
    hooks = json.loads((world.project / ".claude" / "settings.local.json").read_text())["hooks"]
    command = [*prefix, "/bin/sh", "-c", hooks["PostToolBatch"][0]["hooks"][0]["command"]]
    world.env["ATM_RUN_PID"] = str(os.getpid())

    def job():
        until(
            lambda: timed(world, command, "builder", HOOK.encode()) and any(world.root.glob("sessions/*-builder.quiet"))
        )
        return timed(world, command, "builder", HOOK.encode())

    return job


HOT = {"send": send, "read --ack": read, "ack": ack, "hook with nothing new": hook, "hook with mail": hook_with_mail}
TARGETS = {"send": "2.9", "read --ack": "3.7", "ack": "4", "hook with nothing new": "1.6", "hook with mail": "3.7"}


def measure(bench):
    empty = team_with_aliases(bench, "builder")
    worlds = {count: team_with_aliases(World(bench.folder / str(count)), "builder") for count in (10**5, 10**6)}
    for count, world in worlds.items():
        settle(world, "builder", count)
    backlog = team_with_aliases(World(bench.folder / "backlog"), "builder")
    backlog.append("builder", *(message() for _ in range(9000)))
    crowd = team_with_aliases(World(bench.folder / "crowd"), *(f"w{number}" for number in range(200)))
    watched = team_with_aliases(World(bench.folder / "watched"), *(f"w{number}" for number in range(200)))
    watched.send("*", "Freeze at noon", "--requires-ack")

    jobs = {
        (name, count): partial(job, world) for name, job in HOT.items() for count, world in {0: empty, **worlds}.items()
    }
    jobs["python"] = partial(timed, empty, PYTHON)
    jobs["installed"] = installed_hook(team_with_aliases(World(bench.folder / "installed"), "builder"))
    jobs["backlog"] = partial(send, backlog)
    jobs["broadcast"] = partial(atm, crowd, LEAD, "send", "*", "Freeze at noon")
    jobs["status"] = partial(atm, watched, LEAD, "status")
    took = medians(jobs)

    yield "`python -c pass`, in milliseconds", took["python"] * 1000, ""
    for name in HOT:
        yield f"{name} / python", took[name, 0] / took["python"], TARGETS[name]
    yield "installed after-tool command with nothing new / python", took["installed"] / took["python"], "0.3"
    for count in worlds:
        for name in HOT:
            yield f"{name} at {count:,} settled / at none", took[name, count] / took[name, 0], "1.25"
    peaks = [job(worlds[10**6], peak_megabytes) for job in HOT.values()]
    yield "peak MB of any of those at 1,000,000", max(peaks), "40"
    yield "send to 9,000 unread / to none", took["backlog"] / took["send", 0], "1.25"
    yield "broadcast to 200 / one send", took["broadcast"] / took["send", 0], "4"
    yield "status for 200 / one send", took["status"] / took["send", 0], "4"
