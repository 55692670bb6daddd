"""Forks, signals, stopped processes and few open files: each harms nobody else, and nothing is left unsaid."""

import json
import os
import resource
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.world import finish, message, until

LEAD = "team-lead"
FEW_FILES = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))}


def hook(world, script):
    world.settings(f'[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = {json.dumps(["sh", "-c", script])}')


def test_a_lock_ends_with_its_block_though_a_forked_child_lives_on(dev):
    dev.send("builder", "one")
    dev.run_python("""
import multiprocessing, os
from atm import Client
from atm.store.lock import is_held
builder, lock = Client("builder"), os.path.expanduser("~/.atm/teams/dev/inboxes/builder.jsonl.claim")
with builder.claim():
    multiprocessing.get_context("fork").Process(target=os.read, args=(os.pipe()[0], 1), daemon=True).start()
assert not is_held(lock)
try:
    with builder.claim():
        if not (child := os.fork()):
            raise SystemExit
        os.waitpid(child, 0)
        assert is_held(lock), "a child that left the block freed its parent's lock"
except SystemExit:
    os._exit(0)
""")


def test_hooks_that_send_mail_stop_at_a_depth(dev):
    hook(dev, "atm send reviewer echo 2>> warnings")
    dev.atm("config")
    dev.send("builder", "start")
    assert dev.texts("reviewer") == ["echo"] * 3
    assert "hooks 3 deep" in (dev.project / "warnings").read_text()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_hook_ends_it_and_names_what_was_stored(dev, how):
    hook(dev, "echo $$ > new; mv new pid; exec sleep 600")
    sending = dev.start("send", "builder", "hi", who=LEAD)
    until((dev.project / "pid").exists)
    running = psutil.Process(int((dev.project / "pid").read_text()))
    sending.send_signal(how)
    said = finish(sending, 128 + how).stderr
    assert f"{dev.mail('builder')[0]['message_id']} is stored for builder@dev" in said
    assert not psutil.wait_procs([running], timeout=30)[1] or running.status() == psutil.STATUS_ZOMBIE


def test_a_signal_just_as_a_hook_starts_ends_it_too(dev):
    hook(dev, "echo $$ > new; mv new pid; exec sleep 600")
    held = """
import os, subprocess, time
start = subprocess.Popen.__init__
def slowly(*words, **options):
    start(*words, **options)
    while not os.path.exists("go"):
        time.sleep(0.01)
subprocess.Popen.__init__ = slowly
from atm.cli.main import run; run()
"""
    sending = dev.python(held, "send", "builder", "hi", who=LEAD)
    until((dev.project / "pid").exists)
    running = psutil.Process(int((dev.project / "pid").read_text()))
    sending.terminate(), (dev.project / "go").touch(), finish(sending, 128 + signal.SIGTERM)
    assert not psutil.wait_procs([running], timeout=30)[1] or running.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("timeout", [["--timeout", "600"], ["--timeout=600"]], ids=["shortcut", "typer"])
def test_an_interrupted_ask_says_how_to_resume(dev, timeout):
    asking = dev.start("ask", "builder", "which", "--json", *timeout, who=LEAD)
    until(lambda: dev.json("status")["members"][0]["presence"] == "listening")
    asking.send_signal(signal.SIGINT)
    error = finish(asking, 130).json["error"]
    dev.atm("reply", error["message_id"], "this one", who="builder")
    assert "this one" in dev.atm(*error["recovery"].partition("Resume with: atm ")[2].split(), who=LEAD).stdout


def test_a_team_that_is_renamed_under_a_wait_is_an_error(dev):
    reading = dev.start("read", "--timeout", "600", who="builder")
    until(lambda: dev.json("status")["members"][1]["presence"] == "listening")
    dev.team().rename(dev.team("other"))
    assert "moved or removed" in finish(reading, 3).stderr
    assert not dev.team().exists()


@pytest.mark.parametrize("call", ["read(timeout=1)", "send('builder', 'hello')"])
def test_a_team_that_is_renamed_in_mid_command_is_not_made_again(dev, call):
    # The rename comes just as the command first makes a file in the team.
    program = f"""
import os, sys, atm
old, new = sys.argv[1:]
def rename(event, args):
    if event == "open" and str(args[0]).startswith(old) and args[2] & os.O_CREAT and not os.path.exists(new):
        os.rename(old, new)
sys.addaudithook(rename)
try:
    atm.Client("team-lead").{call}
except atm.AtmError as error:
    print(error.code, error)
"""
    said = dev.run_python(program, dev.team(), dev.team("other"))
    assert not dev.team().exists()
    assert said.startswith("ATM_TEAM_NOT_FOUND") and "moved or removed" in said


@pytest.mark.parametrize("hold", ["IMMEDIATE", "EXCLUSIVE"])
def test_an_index_that_a_stopped_process_holds_is_not_waited_for(dev, hold):
    sent = dev.send("builder", "work", "--task-id", "T-1")
    dev.atm("tasks")
    dev.append("builder", {"v": 1, "type": "ack", "ids": [sent], "timestamp": "2026-03-01T09:30:02.000Z"})
    # It adds up the time that SQLite waits in vain, which does not depend on how busy this machine is.
    program = """
import atm
from atm.store.database import sqlite3
waited, connect = [], sqlite3.connect
def counting(path, **options):
    waited.append(options["timeout"] if path.endswith("builder.index.db") else 0)
    return connect(path, **options)
sqlite3.connect = counting
assert atm.Client("team-lead").wait("T-1", "ack", timeout=1).reached
assert 0 < sum(waited) <= 1, waited
"""
    with closing(sqlite3.connect(dev.team() / "cache" / "builder.index.db")) as holder:
        holder.execute(f"BEGIN {hold}")
        dev.run_python(program)


def test_files_close_when_a_call_fails_and_not_when_the_collector_runs(dev):
    dev.send("builder", "hi")
    program = """
from atm import Client, NotFound
kept = []
for _ in range(60):
    try:
        Client("builder").ack("abcd1234")
    except NotFound as error:
        kept.append(error)
assert len(kept) == 60
"""
    dev.run_python(program, **FEW_FILES)


def test_a_search_that_finds_mail_in_many_inboxes_needs_few_files(dev):
    for number in range(60):
        dev.append(f"w{number}", message("roll call"))
    dev.atm("status")  # makes the indexes, each of which is a file to hold open
    assert dev.json("search", "roll", "--limit", "500", **FEW_FILES)["count"] == 60


@pytest.mark.parametrize("line", ["init ops", "alias set b builder", "relay init one two"])
def test_nothing_is_made_in_a_folder_that_was_deleted(dev, line):
    (gone := dev.folder / "gone").mkdir()
    run = dev.atm(*line.split(), cwd=gone, preexec_fn=lambda: os.rmdir(gone), status=2)
    assert "has been deleted" in run.stderr and not dev.team("ops").exists()
