"""Landing in a repository of 20,000 files, beside the plain git commands for the same."""

import itertools
import subprocess
import time

import psutil

from tests.agents.hooks import presence
from tests.bench.timing import medians
from tests.land.project import LEAD, Project
from tests.world import World, finish, until

FILES, ROUNDS, LANDINGS = 20_000, 11, 1000
_numbers = itertools.count()


def new_project(folder, files):
    world = World(folder)
    world.atm("init", "dev", "builder", "reviewer")
    project = Project(world)
    project.write({f"src/{number // 100}/{number}.txt": f"{number}\n" for number in range(files)})
    project.git("add", "-A"), project.git("commit", "-qm", "Files")
    return project


def start_landing(project):
    process = project.world.start("land", "--into=feature", stdout=subprocess.DEVNULL)
    project.world.atm("send", "builder", "Warm", "--task-id=warm", who=LEAD)
    return process


def by_atm(project):
    """From the record of `done` until the dependent is in another member's inbox, which is after it is laid out."""
    world, name = project.world, f"t{next(_numbers)}"
    world.atm("tasks", "add", name, "--for=builder", who=LEAD)
    world.atm("tasks", "add", f"after-{name}", f"--after={name}", "--for=reviewer", who=LEAD)
    world.atm("tasks", "next", "--timeout=300", who="builder", timeout=400)
    project.write({f"src/0/{name}.txt": "new\n"}, project.tree("builder"))
    waiter = world.start("tasks", "next", "--timeout=300", who="reviewer")
    until(lambda: presence(world, "reviewer") == "listening")
    time.sleep(1.1)  # for git, files of this very second are suspect, and are read again
    closer = world.start("tasks", "done", name, who="builder")
    waiter.stdout.read(1)
    took = time.time() - world.inbox("builder").stat().st_mtime
    finish(waiter), finish(closer)
    assert (project.tree("reviewer") / f"src/0/{name}.txt").exists()
    world.atm("tasks", "done", f"after-{name}", who="reviewer")
    return took


def by_git(project):
    one, other, name = project.world.folder / "one", project.world.folder / "other", f"t{next(_numbers)}"
    project.write({f"src/0/{name}.txt": "new\n"}, one)
    time.sleep(1.1)
    start = time.perf_counter()
    project.git("add", "-A", where=one), project.git("commit", "-qm", name, where=one)
    project.git("merge", "-q", "one")
    project.git("merge", "-q", "main", where=other)
    return time.perf_counter() - start


def land_many(project):
    project.world.client(team="dev")
    project.lead = project.member(LEAD)
    for number in range(LANDINGS):
        project.give(f"old{number}", "builder", {f"old/{number % 10}": str(number)})
    project.wait(f"old{LANDINGS - 1}")


def measure(bench):
    sizes = {"plain": FILES, "large": FILES, "new": 100, "old": 100}
    projects = {name: new_project(bench.folder / name, files) for name, files in sizes.items()}
    for name in ("one", "other"):
        projects["plain"].git("worktree", "add", "-q", "-b", name, projects["plain"].world.folder / name)
    try:
        processes = {name: start_landing(project) for name, project in projects.items() if name != "plain"}
        for name in processes:
            projects[name].world.atm("tasks", "next", "--timeout=300", who="builder", timeout=400)
            projects[name].world.atm("tasks", "done", "warm", who="builder")
        land_many(projects["old"])
        jobs = {name: lambda name=name: (by_git if name == "plain" else by_atm)(projects[name]) for name in projects}
        took = medians(jobs, ROUNDS)
        yield f"done to the dependent laid out / plain git, {FILES:,} files", took["large"] / took["plain"], "3"
        yield f"the same after {LANDINGS:,} landings / before, 100 files", took["old"] / took["new"], "1"
        projects["large"].world.atm("tasks", "add", "open", "--for=builder", who=LEAD)
        time.sleep(3)
        idle = psutil.Process(processes["large"].pid)
        before = sum(idle.cpu_times()[:4])
        time.sleep(30)
        yield "% of a core, `atm land` while a member works", 100 * (sum(idle.cpu_times()[:4]) - before) / 30, "1"
    finally:
        for project in projects.values():
            project.world.stop()
