"""`atm work`, with shell scripts as the command."""

import json
import os
import signal
import time
from contextlib import suppress

import psutil
import pytest

from atm.agents.sessions.presence import summary
from atm.store.layout import Root
from tests.launch.crew import is_gone
from tests.world import finish, until

LEAD = "team-lead"
# Names a grandchild, and runs until it is ended or the file `go` exists.
LINGERS = 'cat >>seen; sleep 600 & echo $! >>pids; until [ -e go ]; do sleep 0.05; done; echo "finished"'


def add(world, task_id, text="Do it", *words):
    world.atm("tasks", "add", task_id, text, *words, who=LEAD)


def drain(world, script, *words, **options):
    run = world.atm("work", "w", "--drain", "--json", *words, "--", "sh", "-c", script, **options)
    return [(each["task_id"], each["event"]) for each in map(json.loads, run.stdout.splitlines())]


def start(world, script=LINGERS, *words):
    return world.start("work", "w", "--json", *words, "--", "sh", "-c", script)


def event(worker):
    return json.loads(worker.stdout.readline())["event"]


def task(world, task_id):
    return next(each for each in world.json("tasks", "--all")["tasks"] if each["task_id"] == task_id)


def presence(world):
    return next((each["presence"] for each in world.json("status")["members"] if each["name"] == "w"), None)


def trace(world):
    code = "import atm.wiring as w, atm.model.address as a; "
    return world.run_python(f"{code}print(w.new_caller().extensions.presence(a.Address('w', 'dev')).worker)").strip()


def child(world, number=0):
    pids = world.project / "pids"
    return int(until(lambda: pids.exists() and pids.read_text().split()[number:])[0])


def test_a_new_name_drains_the_board_in_order(dev):
    add(dev, "a", "$(touch pwned) first")
    add(dev, "b", "second", "--after", "a")
    add(dev, "c", "third", "--after", "b")
    script = 'cat >"$ATM_TASK_ID"; echo progress >&2; echo "$ATM_IDENTITY did $ATM_TASK_ID"; [ $ATM_TASK_ID = a ]'
    assert drain(dev, script) == [("a", "started"), ("a", "done"), ("b", "started"), ("b", "failed")]
    assert (dev.project / "a").read_text() == "$(touch pwned) first\n" and not (dev.project / "pwned").exists()
    assert (dev.project / "b").read_text() == "second\nAfter a, done by w: w did a\n"
    assert task(dev, "b")["note"].startswith("Exit status 1.") and "progress" in task(dev, "b")["note"]
    assert (task(dev, "c")["state"], presence(dev), trace(dev)) == ("waiting", "offline", "ended")


def test_it_listens_is_busy_and_keeps_its_name_to_itself(dev):
    worker = start(dev)
    until(lambda: presence(dev) == "listening")
    assert "already running as w@dev" in dev.atm("work", "W", "--", "true", status=2).stderr
    dev.send("w", "Sent as mail", "--task-id", "a")
    assert (event(worker), presence(dev), trace(dev)) == ("started", "busy", "running")
    left_behind = child(dev)
    dev.atm("hold", "on", who="w")
    (dev.project / "go").touch()
    assert event(worker) == "done"
    until(lambda: is_gone(left_behind))
    add(dev, "b")
    assert (presence(dev), task(dev, "b")["state"]) == ("held", "ready")
    dev.atm("hold", "off", who="w")
    assert [event(worker), event(worker)] == ["started", "done"]


@pytest.mark.parametrize(
    ("words", "outcome"),
    [("tasks cancel a", "cancelled"), ("tasks reassign a builder", "moved"), ("tasks release a", "released")],
)
def test_a_task_that_is_taken_away_ends_its_process_group(dev, words, outcome):
    add(dev, "a")
    worker = start(dev, LINGERS, "--drain")
    grandchild = child(dev)
    dev.atm(*words.split(), who=LEAD)
    assert [event(worker), event(worker)] == ["started", outcome]
    finish(worker)
    until(lambda: is_gone(grandchild))
    assert dev.json("read", "--no-mark", who="w")["messages"] == []


def test_a_command_that_overruns_fails_even_if_it_exits_well(dev):
    add(dev, "a")
    assert drain(dev, 'trap "exit 0" TERM; sleep 600', "--task-timeout", "0.3s")[-1] == ("a", "failed")
    assert task(dev, "a")["note"].startswith("Ended after 0.3s by --task-timeout.")


def test_mail_that_joins_the_task_makes_it_run_again(dev):
    add(dev, "a", "first")
    worker = start(dev, LINGERS, "--drain")
    child(dev)
    dev.send("w", "and also", "--task-id", "a")
    (dev.project / "go").touch()
    assert [event(worker) for _ in range(4)] == ["started", "updated", "started", "done"]
    assert (dev.project / "seen").read_text() == "first\nfirst\n\nand also\n"


@pytest.mark.parametrize(("verb", "outcome"), [("done", "done"), ("fail", "failed"), ("release", "released")])
def test_a_command_may_let_go_of_its_own_task_and_finish(dev, verb, outcome):
    add(dev, "a")
    assert drain(dev, f"atm tasks {verb} a mine; sleep 0.3; touch after; exit 3")[1:] == [("a", outcome)]
    assert (dev.project / "after").exists() and not any("Exit status" in text for text in dev.texts(LEAD))


def test_a_command_that_cannot_start_burns_no_task(dev):
    add(dev, "a")
    assert "missing or not executable" in dev.atm("work", "w", "--", "./nothing", status=2).stderr
    assert (presence(dev), task(dev, "a")["state"]) == (None, "ready")
    (dev.project / "broken").write_text("#!/no/such/shell\n")
    (dev.project / "broken").chmod(0o755)
    assert "still open" in dev.atm("work", "w", "--", "./broken", status=2).stderr
    assert drain(dev, "true") == [("a", "started"), ("a", "done")]


def test_huge_and_binary_output_and_unread_input(dev):
    dev.atm("tasks", "add", "a", "--stdin", input="x" * 200_000, who=LEAD)
    script = "head -c 20000000 /dev/zero | tr '\\0' y; printf '\\377\\0\\033[2J the end'"
    run = dev.atm("work", "w", "--drain", "--", "sh", "-c", script)
    note = task(dev, "a")["note"]
    assert note.startswith("...yyy") and note.endswith(" the end") and len(note) < 2100
    assert "\x1b" not in run.stderr and run.stderr.endswith("\\x1b[2J the end") and "w: task a done" in run.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_worker_that_is_ended_leaves_no_child_and_resumes(dev, number):
    add(dev, "a")
    code = "import signal; signal.signal(2, signal.default_int_handler); from atm.cli.main import run; run()"
    stubborn = f'trap "" TERM; {LINGERS}' if number == signal.SIGKILL else LINGERS
    worker = dev.python(code, "work", "w", "--", "sh", "-c", stubborn)
    grandchild = child(dev)
    worker.send_signal(number)
    finish(worker, status=-9 if number == signal.SIGKILL else 128 + number)
    assert (presence(dev), task(dev, "a")["state"]) == ("offline", "accepted")
    assert trace(dev) == ("died" if number == signal.SIGKILL else "ended")
    resumed = start(dev)
    assert event(resumed) == "started" and is_gone(grandchild)
    (dev.project / "go").touch()
    assert event(resumed) == "done"


def test_a_signal_during_a_workers_fork_is_not_lost(dev):
    add(dev, "a")
    # Python drops an exception from such a handler, and `logging` has one.
    hook = "import os; os.register_at_fork(after_in_parent=lambda: (os.kill(os.getpid(), 15), [0 for _ in 'ab']))"
    worker = dev.python(f"{hook}; from atm.cli.main import run; run()", "work", "w", "--drain", "--", "true")
    finish(worker, status=128 + signal.SIGTERM)


def test_a_worker_that_is_ended_just_as_its_command_starts_leaves_no_child(dev):
    add(dev, "a")
    # Its first thread reads the command's output, so the worker is held where the command has only just begun.
    held = "import threading, time; threading.Thread.start = lambda _: time.sleep(600)"
    worker = dev.python(f"{held}; from atm.cli.main import run; run()", "work", "w", "--", "sh", "-c", LINGERS)
    grandchild = child(dev)
    worker.terminate()
    finish(worker, status=128 + signal.SIGTERM)
    until(lambda: is_gone(grandchild))


def test_the_lead_hears_of_a_worker_that_died(dev):
    add(dev, "a")
    worker = start(dev)
    child(dev)
    worker.kill()
    worker.wait()
    for path in (dev.team() / "presence").rglob("*"):
        os.utime(path, (time.time() - 60, time.time() - 60))
    assert "w is no longer running, and still has task a" in dev.atm("read", who=LEAD).stdout


def test_hooks_in_the_command_take_nothing(dev):
    dev.atm("teams", "add-member", "dev", "w")
    dev.send("w", "Only a letter")
    for name in "ab":
        dev.send("w", f"Task {name}", "--task-id", name)
    hook = """printf '{"session_id": "s", "hook_event_name": "%s"}' $event | atm hook claude >>hooks"""
    assert len(drain(dev, f"for event in SessionStart UserPromptSubmit PostToolUse Stop; do {hook}; done")) == 4
    assert (dev.project / "hooks").read_text() == "" and dev.mail("w")[0]["state"] == "unread"


def test_the_client_works_until_it_is_stopped(dev):
    add(dev, "a")
    add(dev, "b", "600")
    code = """from atm import Client
seen = []
command = ["sh", "-c", "[ $ATM_TASK_ID = a ] || sleep 600"]
for each in Client().work("w", command, stop=lambda: len(seen) >= 3):
    seen.append(each.event)
print(*seen)"""
    assert dev.run_python(code) == "started done started stopped\n"
    assert task(dev, "b")["state"] == "accepted"


# One in a group of its own, one with no environment, and one with neither a parent nor the command's session.
SCATTERS = """timeout 600 sleep 600 & echo $! >>pids; env -i setsid /bin/sleep 600 & echo $! >>pids
(setsid sleep 600 & echo $! >>pids); (env -i /usr/bin/timeout 600 /bin/sleep 600 & echo $! >>pids); sleep 600"""


@pytest.mark.parametrize("how", ["cancel", "kill"])
def test_a_command_is_ended_with_children_that_left_its_group(dev, how):
    add(dev, "a")
    worker = start(dev, SCATTERS, "--drain")
    children = [psutil.Process(child(dev, number)) for number in range(4)]
    try:
        if how == "cancel":
            dev.atm("tasks", "cancel", "a", who=LEAD)
        else:
            worker.kill()
        until(lambda: all(is_gone(each.pid) for each in children), 30)
    finally:
        for each in children:
            with suppress(psutil.Error):
                each.terminate()


def test_a_command_that_exits_by_itself_may_leave_a_daemon(dev):
    add(dev, "a")
    script = "setsid sh -c 'echo $$ >pids; exec sleep 600' & until [ -s pids ]; do sleep 0.05; done; echo up"
    assert drain(dev, script)[-1] == ("a", "done") and task(dev, "a")["note"] == "up"
    assert not is_gone(child(dev))
    os.kill(child(dev), signal.SIGKILL)


def test_presence_names_a_cancelled_task_until_its_command_has_ended(dev):
    add(dev, "a")
    worker = start(dev, "trap 'touch asked' TERM; echo $$ >pids; until [ -e go ]; do sleep 0.05; done")
    child(dev)
    team = Root(str(dev.home)).team("dev")
    dev.atm("tasks", "cancel", "a", who=LEAD)
    until((dev.project / "asked").exists)
    assert summary(team, "w").running_task == "a" or is_gone(child(dev))
    (dev.project / "go").touch()
    assert [event(worker), event(worker), summary(team, "w").running_task] == ["started", "cancelled", None]


def test_a_cancelled_tasks_paths_are_free_once_its_command_has_ended(dev):
    add(dev, "a", "Do it", "--paths", "src")
    start(dev, "trap '' TERM; echo $$ >pids; until [ -e go ]; do sleep 0.05; done")
    command = child(dev)
    add(dev, "b", "Do it", "--paths", "src", "--for", "builder")
    dev.atm("tasks", "cancel", "a", who=LEAD)
    assert not (dev.json("tasks", "next", who="builder", status=None)["task"] and not is_gone(command))
    (dev.project / "go").touch()
    until(lambda: task(dev, "b")["state"] in ("assigned", "accepted"), 30)


@pytest.mark.parametrize("script", ["seq 20000; echo the result", "seq 20000 >&2; echo the result; exit 1"])
def test_the_note_ends_with_the_result_however_slowly_the_output_is_read(dev, script):
    add(dev, "a")
    code = """import sys, time
from atm.launch.work import work
from atm.wiring import new_caller
pauses = [2.5]
slowly = lambda text: time.sleep(pauses.pop() if pauses else 0)
print([*work(new_caller(), "w", ["sh", "-c", sys.argv[1]], drain=True, echo=slowly)][-1].note)"""
    # The first line holds up the echo, while the rest fits in the pipe.
    late = "echo first; echo first >&2; sleep 0.2; " + script.replace("seq ", "seq 10000 ")
    assert dev.run_python(code, late).endswith("20000\nthe result\n")
