"""A random plan lands while the workers and `atm land` are killed, and the person commits to the branch."""

import os
import random
import shutil
import subprocess
import time

from tests.land.project import Project
from tests.proof.effort import SOAK

WORKER = r"""#!/bin/sh
id=$ATM_TASK_ID task=$(cat)
has() { case $task in *"$1"*) ;; *) return 1 ;; esac; }
if [ "$ATM_REVIEW" ]; then
    echo junk >"junk-$id"
    has POOR && ! has "objected before" && exit 1
    exit 0
fi
mkdir -p work && echo "$id run $$" >>"work/$id" && echo "$id run $$" >>"$WROTE"
for shared in shared-*; do
    sed -i '/^[<=>]\{7\}/d' "$shared"
    if has "$shared" && ! grep -qx "$id" "$shared"; then echo "$id" >>"$shared"; fi
done
if has HOPELESS || { has RED && ! has "check failed" && [ ! -e "tried-$id" ]; }; then
    touch "bad-$id" "tried-$id"
else
    rm -f "bad-$id"
fi
sleep 0.1
"""
# Only `atm land` has this git. It is killed before or after a call, most often one that moves a ref.
GIT = """#!/bin/sh
case "$*" in *" update-ref "* | *" merge "*) odds=24 ;; *) odds=600 ;; esac
luck=$(($(od -An -N2 -tu2 /dev/urandom) % odds))
[ $luck = 0 ] && kill -9 $PPID
{git} "$@"
status=$?
[ $luck = 1 ] && kill -9 $PPID
exit $status
"""


def random_plan(chance, count):
    plan = []
    for number in range(count):
        kinds = [each for each in ("RED", "POOR", f"shared-{number % 3}") if chance.random() < 0.25]
        after = [each["id"] for each in chance.sample(plan, min(len(plan), chance.choice([0, 0, 1, 2])))]
        review = "POOR" in kinds or chance.random() < 0.1
        plan.append({"id": f"t{number}", "text": " ".join(["Work", *kinds]), "after": after, "review": review})
    return [*plan, {"id": "hopeless", "text": "HOPELESS"}, {"id": "unwanted", "text": "Work"}]


def test_each_done_task_is_on_the_branch_once_and_nothing_is_lost(dev):
    seed = random.randrange(10**6) if SOAK else 1
    print("seed", seed)
    chance, names = random.Random(seed), [f"w{number}" for number in range(8 if SOAK else 3)]
    project, plan = Project(dev, members=()), random_plan(chance, 200 if SOAK else 4)
    project.commit({f"shared-{number}": "" for number in range(3)})
    project.write({"worker": WORKER, "bin/git": GIT.format(git=shutil.which("git")), "wrote": ""}, dev.folder)
    for name in ("worker", "bin/git"):
        (dev.folder / name).chmod(0o755)
    project.write(mine := {"README": "The person's own edit\n", "notes": "and a new file\n"})
    for name in names:
        project.lead.add_member("dev", name)
    project.lead.add_plan(plan)
    check = f"! ls bad-* && {shutil.which('git')} rev-parse HEAD >>{dev.folder}/passed"
    said = (dev.folder / "said").open("a")

    def start(name):
        words, env = ["work", name, "--land", "--", dev.folder / "worker"], {"WROTE": str(dev.folder / "wrote")}
        if name == "land":
            words, env = ["land", "--into=main", f"--check={check}"], {"PATH": f"{dev.folder}/bin:{dev.env['PATH']}"}
        return dev.start(*words, env=env | {"ATM_TEAM": "dev"}, stdout=said, stderr=said)

    running, kills, last = {name: start(name) for name in ("land", *names)}, 0, (None, time.monotonic())
    while still_open := {task.name: (task.state, task.tries) for task in project.lead.tasks()}:
        # Trouble comes in step with progress, or on a slow machine there would be none.
        if has_moved := still_open != last[0]:
            last = still_open, time.monotonic()
        assert time.monotonic() - last[1] < 180, (still_open, (dev.folder / "said").read_text()[-5000:])
        time.sleep(0.3)
        if has_moved and chance.random() < 0.2:
            running[chance.choice([*running])].kill()
        if has_moved and chance.random() < 0.05:
            project.write({"person": str(time.monotonic())})
            project.git("add", "person", check=False), project.git("commit", "-qm", "Mine", "person", check=False)
        if still_open.get("unwanted", ("ready",))[0] != "ready":
            dev.atm("tasks", "cancel", "unwanted", who="team-lead", status=None)
        for name, process in running.items():
            if process.poll() is not None:
                assert process.returncode == -9, (name, (dev.folder / "said").read_text()[-5000:])
                running[name], kills = start(name), kills + 1
    dev.stop(), said.close()
    print("kills", kills, "delays", [each.kind for each in project.lead.report().delays])

    tasks = {task.name: task for task in project.lead.tasks(all=True)}
    done = [name for name, task in tasks.items() if task.state == "done"]
    assert {*tasks} - {*done} - {"unwanted"} == {"hopeless"} and sorted(project.landed("main")) == sorted(done)
    assert {tasks[name].commit for name in done} <= {*project.git("rev-list", "main").split()}
    moves = [
        line.split()[0] for line in project.git("reflog", "--format=%H %gs", "main").splitlines() if " atm" in line
    ]
    passed = {project.git("rev-parse", f"{each}^{{tree}}") for each in (dev.folder / "passed").read_text().split()}
    assert moves and {project.git("rev-parse", f"{each}^{{tree}}") for each in moves} <= passed
    order = project.landed("main")
    for each in plan[:-2]:
        assert all(order.index(before) < order.index(each["id"]) for before in each["after"])
        for shared in (word for word in each["text"].split() if word.startswith("shared")):
            assert project.file(shared, "main").split().count(each["id"]) == 1
        people = project.git("log", "-1", "--format=%(trailers)", tasks[each["id"]].commit).splitlines()
        approved = [line.replace("Reviewed", "Written") for line in people if "Reviewed-By" in line]
        assert len(approved) == each["review"] and not {*approved} & {*people}
    for line in (dev.folder / "wrote").read_text().splitlines():
        name = line.split()[0]
        assert name == "unwanted" or f"+{line}\n" in project.lead.diff(name).text
    assert not [name for name in project.files("main") if name.startswith(("junk", "bad"))]
    assert {name: (dev.project / name).read_text() for name in mine} == mine
    assert "unexpected" not in (dev.folder / "said").read_text()
    assert not subprocess.run(["git", "fsck", "--no-dangling"], env=os.environ, capture_output=True).returncode
