"""One send and one quiet hook by other tools, beside ours.

They run with an empty environment, a scratch home and no network.
"""

import json
import subprocess
import sys
from functools import partial

from tests.bench.commands import installed_hook
from tests.bench.timing import PYTHON, medians, team_with_aliases, timed
from tests.world import ATM, World

# Everything timed here has this prefix, `python -c pass` too.
OFFLINE = ["unshare", "--net", "--map-root-user"]


def installed(folder, package, program):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run(
        [folder / "bin" / "pip", "install", "--quiet", "--no-cache-dir", package], check=True, stderr=subprocess.DEVNULL
    )
    return str(folder / "bin" / program)


def job(world, *command, who=None):
    return partial(timed, world, [*OFFLINE, *command], who)


def apart(bench, name):
    world = World(bench.folder / name)
    world.env["PATH"] = "/usr/bin:/bin"
    return world


def hcom_hook(world, hcom):
    """A job: hcom's after-tool hook with nothing new, in a session that is first shown to get its mail."""
    world.env |= {"CLAUDECODE": "1", "HCOM_LAUNCHED": "1", "HCOM_PROCESS_ID": "bench"}

    def run(*words, **payload):
        given = json.dumps({"session_id": "s", "transcript_path": "/none"} | payload)
        options = {"env": world.env, "cwd": world.project, "capture_output": True, "text": True, "check": True}
        return subprocess.run([*OFFLINE, hcom, *words], input=given, **options).stdout

    after_tool = {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": {}, "tool_response": {}}
    run("start", "--as", "hooked")
    run("sessionstart", hook_event_name="SessionStart", source="startup")
    outside = World(world.folder)
    job(outside, hcom, "start", "--as", "lead")()
    job(outside, hcom, "send", "@hooked", "--name", "lead", "--quiet", "--", "greeting")()
    assert "greeting" in run("post", **after_tool)
    given = json.dumps({"session_id": "s"} | after_tool).encode()
    return partial(timed, world, [*OFFLINE, "/bin/sh", "-c", f"exec {hcom} post"], None, given)


def measure(bench, packages, rust):
    team_with_aliases(bench, "w1")
    jobs = {"python": job(bench, *PYTHON), "atm": job(bench, ATM, "send", "w1", "hi", who="team-lead")}
    hooks = {"atm": installed_hook(team_with_aliases(World(bench.folder / "hooked"), "builder"), OFFLINE)}
    if packages:
        world = apart(bench, "hcom")
        hcom = installed(world.folder / "venv", "hcom==0.7.31", "hcom")
        for name in ("lead", "w1"):
            job(world, hcom, "start", "--as", name)()
        jobs["hcom 0.7.31"] = job(world, hcom, "send", "@w1", "--name", "lead", "--quiet", "--", "hi")
        hooks["hcom 0.7.31"] = hcom_hook(apart(bench, "hcom-hook"), hcom)
        world = apart(bench, "agent-mail")
        mail = installed(world.folder / "venv", "agent-mail-cli==0.5.1", "agent-mail")
        words = ["send", "--from", "t:lead", "--to", "t:w1", "--subject", "s", "--body", "hi"]
        jobs["agent-mail-cli 0.5.1"] = job(world, mail, *words)
    for history in (0, 10_000) if rust else ():
        world = apart(bench, f"rust-{history}")
        team = world.home / ".claude" / "teams" / "dev"
        (team / "inboxes").mkdir(parents=True)
        (team / "config.json").write_text(json.dumps({"members": ["team-lead", "w1"]}))
        old = {"from": "team-lead", "text": "the build is green", "timestamp": "2026-01-01T00:00:00Z", "read": True}
        (team / "inboxes" / "w1.json").write_text(f"{json.dumps(old)}\n" * history)
        jobs[f"the Rust atm at {history:,} settled"] = job(world, rust, "send", "w1@dev", "hi", who="team-lead")
    took = medians(jobs | {("hook", name): each for name, each in hooks.items()})
    for name in list(jobs)[1:]:
        yield f"send by {name} / python", took[name] / took["python"], ""
    for name in hooks:
        yield f"after-tool hook of {name} with nothing new / python", took["hook", name] / took["python"], ""
