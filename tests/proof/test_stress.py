"""Signals at random moments, a stopped process, forks and few open files. `make soak` runs the long forms."""

import json
import random
import resource
import signal
import time
from collections import Counter

from tests.mcp.raw import Server
from tests.proof.effort import size
from tests.world import finish, message, until

LEAD = "team-lead"
FILES = size(36, 256)
FEW_FILES = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (FILES, FILES))}


def assert_sound(world):
    assert [each for each in world.json("doctor")["findings"] if each["severity"] == "error"] == []


def signalled(world, chance, how, *words, who):
    """Start a command, and signal it at any moment of a run as long as a send takes just now."""
    start = time.monotonic()
    world.atm("send", "reviewer", "pace", "--dry-run", who=LEAD)
    seconds = time.monotonic() - start
    process = world.start(*words, who=who)
    time.sleep(chance.uniform(0.4, 1.3) * seconds)
    process.send_signal(how)
    return process


def test_signals_at_random_moments(dev):
    chance, rounds, shown = random.Random(1), size(8, 400), ""
    for number in range(rounds):
        how = chance.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
        send = ["send", "builder", f"<{number}>", "--key", number, "--requires-ack"]
        first = finish(signalled(dev, chance, how, *send, who=LEAD), None)
        was_stored = dev.json(*send, who=LEAD)["duplicate"]
        assert was_stored or not (first.returncode == 0 or "is stored" in first.stderr)
        shown += finish(signalled(dev, chance, how, "read", "--ack", who="builder"), None).stdout
        shown += dev.atm("read", "--ack", who="builder").stdout
        assert f"\n  <{number}>\n" in shown
    mail = dev.mail("builder")
    assert [(each["text"], each["class"]) for each in mail] == [(f"<{n}>", "acknowledged") for n in range(rounds)]
    assert sorted(each["in_reply_to"] for each in dev.mail(LEAD)) == sorted(each["message_id"] for each in mail)
    assert_sound(dev)


def test_a_process_stopped_while_it_builds_an_index_holds_up_nobody(dev):
    index = dev.team() / "cache" / "builder.index.db"
    dev.append("builder", *(message(f"old {number}") for number in range(size(3000, 9000))))
    chance = random.Random(2)
    for number in range(size(1, 20)):
        index.unlink(missing_ok=True)
        building = dev.start("read", "builder", "--limit", "1")
        until(index.exists)
        time.sleep(chance.uniform(0, 0.2))
        building.send_signal(signal.SIGSTOP)
        sent = dev.send("builder", f"new {number}", "--key", number)
        assert dev.json("wait", sent, "--timeout", "1s", who=LEAD, status=4)["timed_out"]
        assert dev.json("read", "--limit", "1", who="builder")["messages"][0]["message_id"] == sent
        building.send_signal(signal.SIGCONT)
        finish(building)
    assert_sound(dev)


def test_forks_while_threads_send_and_claim(dev):
    program = """
import os, sys, threading, time
from atm import Client
lead, builder, count = Client("team-lead"), Client("builder"), int(sys.argv[1])
def send():
    for number in range(count):
        lead.send("builder", str(number))
def take():
    taken = 0
    while taken < count:
        with builder.claim(timeout=1) as messages:
            taken += len(messages)
            os.write(1, "".join(f"{each.text} " for each in messages).encode())
threading.excepthook = lambda failure: (print(failure.exc_value, file=sys.stderr), os._exit(1))
threads = [threading.Thread(target=work) for work in (send, take)]
for thread in threads:
    thread.start()
parent_ended, parent_lives = os.pipe()
for _ in range(min(count, 100)):
    time.sleep(0.005)
    if not os.fork():  # the child keeps a copy of every file that was open at that moment
        os.close(parent_lives)
        os.read(parent_ended, 1)
        os._exit(0)
for thread in threads:
    thread.join()
"""
    count = size(30, 3000)
    taken = finish(dev.python(program, count), timeout=1200).stdout.split()
    assert Counter(taken) == Counter(map(str, range(count)))
    assert_sound(dev)


def test_a_team_and_a_server_with_more_work_than_open_files(dev):
    count = FILES + size(6, 20)
    (dev.team() / "config.json").write_text(json.dumps({"members": [LEAD, *(f"w{n}" for n in range(count))]}))
    dev.send("*", "Freeze at noon", "--task-id", "T-1", "--due", "1h", **FEW_FILES)
    for number in range(count):
        dev.append(f"w{number}", message("roll call"))
    assert dev.json("search", "roll", "--limit", "500", **FEW_FILES)["count"] == count
    for line in ("status", "tasks", "teams backup dev", "gc", "doctor"):
        dev.atm(*line.split(), who=LEAD, **FEW_FILES)
    dev.atm("wait", "T-1", "--timeout", "0", who=LEAD, status=4, **FEW_FILES)

    server = Server(dev, who="w0", **FEW_FILES)
    server.call("read", ack=True)
    for _ in range(count):
        assert "ATM_MESSAGE_NOT_FOUND" in server.call("ack", error=True, id="abcd1234")
        server.cancel(server.begin("read", wait=600))
    dev.send("w0", "still there")
    assert "still there" in server.call("search", query="still")
