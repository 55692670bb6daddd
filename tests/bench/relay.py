"""Mail over the relay against local mail: throughput, and the round trip of a question."""

import statistics
import time
from collections.abc import Iterator

from tests.relay.network import Network
from tests.world import finish

MESSAGES = 3000
ROUNDS = 3
QUESTIONS = 30
SEND = """
import sys, time
from atm import Client
client = Client(identity="team-lead", team="dev")
client.send(sys.argv[1], "warm")
print(time.time())
for count in range(int(sys.argv[2])):
    client.send(sys.argv[1], f"message {count}")
client.send(sys.argv[1], sys.argv[3])
print(time.time())
"""
ANSWER = """
import sys
from atm import Client
client = Client(identity=sys.argv[1], team="dev")
while True:
    for question in client.read(timeout=600).messages:
        client.reply(question.message_id, "yes")
"""
ASK = """
import random, statistics, sys, time
from atm import Client
client, times = Client(identity="team-lead", team="dev"), {to: [] for to in sys.argv[2:]}
for _ in range(int(sys.argv[1])):
    for to in times:
        time.sleep(random.uniform(0.05, 0.07))  # out of step with every poll
        began = time.perf_counter()
        assert client.ask(to, "Ready?").answer
        times[to].append(time.perf_counter() - began)
print(*map(statistics.median, times.values()))
"""


def measure(bench) -> Iterator[tuple[str, float, str]]:
    net = Network(bench)
    try:
        net.secure()
        for machine in net.machines:
            machine.env["ATM_LIMITS__MAX_OPEN"] = "0"
            machine.atm("teams", "add-member", "dev", "sink")
        net.start()
        yield from _round_trips(net)
        ratios = [_local_seconds(net, f"end {each}") / _relayed_seconds(net, f"end {each}") for each in range(ROUNDS)]
        yield "Relayed throughput / local Client.send", statistics.median(ratios), "at least 0.5"
    finally:
        for machine in net.machines:
            machine.stop()


def _round_trips(net):
    near, far = "reviewer", "builder@dev:gpu1"
    answerers = [net.laptop.python(ANSWER, "reviewer"), net.gpu1.python(ANSWER, "builder")]
    times = {near: [], far: []}
    for _ in range(QUESTIONS):
        for to in times:
            began = time.perf_counter()
            net.laptop.atm("ask", to, "Ready?", who="team-lead")
            times[to].append(time.perf_counter() - began)
    yield "atm ask, relayed / local", statistics.median(times[far]) / statistics.median(times[near]), "at most 2"
    local, relayed = map(float, net.laptop.run_python(ASK, QUESTIONS, near, far).split())
    yield "Client.ask, relayed / local", relayed / local, "at most 2"
    for process in answerers:
        process.kill()


def _local_seconds(net, last):
    began, ended = map(float, net.laptop.run_python(SEND, "sink", MESSAGES, last).split())
    return ended - began


def _relayed_seconds(net, last):
    """From the first send until the last message is in the far inbox."""
    began = float(finish(net.laptop.python(SEND, "sink@dev:gpu1", MESSAGES, last)).stdout.split()[0])
    with net.gpu1.inbox("sink").open("rb") as inbox:
        while time.time() - began < 300:
            inbox.seek(max(inbox.seek(0, 2) - 200, 0))
            if last.encode() in inbox.read():
                return time.time() - began
            time.sleep(0.005)
    raise TimeoutError("the last message never arrived")
