"""`Client.send` in running processes."""

import json

from tests.bench.timing import team_with_aliases

ONE = """
import json, os, statistics, time
from atm import Client
client, line, times = Client("team-lead"), b"x" * 200 + b"\\n", ([], [])
def bare():
    fd = os.open(os.environ["HOME"] + "/bare", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(fd, line); os.fsync(fd); os.close(fd)
for _ in range(2000):
    for job, took in zip((bare, lambda: client.send("first", "Fix the build")), times):
        start = time.perf_counter(); job(); took.append(time.perf_counter() - start)
print(json.dumps([statistics.median(each) for each in times]))
"""
MANY = """
import json, multiprocessing, statistics, time
import portalocker  # loaded once, as it is in any process that has waited for a lock
from atm import Busy, Client
context = multiprocessing.get_context("fork")
timeouts = context.Value("i", 0)
def rate(processes, to, total=3200):
    barrier = context.Barrier(processes + 1)
    def work():
        client = Client("team-lead")
        client.send(to, "warm")
        barrier.wait()
        for _ in range(total // processes):
            try:
                client.send(to, "Fix the build")
            except Busy:
                timeouts.value += 1
    workers = [context.Process(target=work) for _ in range(processes)]
    for each in workers: each.start()
    barrier.wait()
    start = time.perf_counter()
    for each in workers: each.join()
    return total / (time.perf_counter() - start)
print(json.dumps([statistics.median(rate(16, f"m{n}") / rate(1, f"o{n}") for n in range(3)), timeouts.value]))
"""


def measure(bench):
    team_with_aliases(bench, "builder", *(f"{kind}{number}" for kind in "mo" for number in range(3)))
    bare, send = json.loads(bench.run_python(ONE))
    yield "a bare open, append, fsync, close, in milliseconds", bare * 1000, ""
    yield "Client.send / that", send / bare, "6"
    ratio, timeouts = json.loads(bench.run_python(MANY))
    yield "rate of 16 processes to one inbox / of one", ratio, "at least 0.7"
    yield "lock time-outs among them", timeouts, "0"
