"""An MCP `send` call's round trip, against starting Python."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from tests.mcp.raw import Server


def measure(bench) -> Iterator[tuple[str, float, str]]:
    bench.atm("init", "dev", "builder")
    bench.settings('[atm.aliases]\nlead = "team-lead"')
    server = Server(bench, who="builder")
    starts, sends = [], []

    def timed(work):
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    for _ in range(40):
        starts.append(timed(lambda: subprocess.run([sys.executable, "-c", "pass"], env=bench.env, check=True)))
        sends += [timed(lambda: server.call("send", to="lead", text="The build is green.")) for _ in range(5)]
    server.close()
    yield "MCP send, round trip / python -c pass", statistics.median(sends) / statistics.median(starts), "0.5 (aim 0.2)"
