"""Peak memory and growth in time of an index rebuild, doctor, clear and gc, on one huge inbox."""

import json
import shutil
import time
from collections.abc import Iterator

from tests.bench.timing import peak_megabytes
from tests.world import event, message

MESSAGES = 1_000_000
_STEP = 10  # the smaller inbox is this many times smaller


def measure(bench, messages: int = MESSAGES) -> Iterator[tuple[str, float, str]]:
    small, large = _run(bench, "small", messages // _STEP), _run(bench, "large", messages)
    for what, (seconds, megabytes) in large.items():
        yield f"{what} at {messages:,} messages, peak MB", megabytes, "under 150"
        yield f"{what}, time per message against a tenth of the size", seconds / small[what][0] / _STEP, "about 1"


def _run(bench, team: str, count: int) -> dict[str, tuple[float, float]]:
    bench.atm("init", team, "builder")
    with bench.inbox("builder", team).open("w") as file:
        for number in range(count):
            # Half is old enough to clear, so gc both drops and keeps a great deal.
            mail = message(
                f"Status report {number}: " + "all is well. " * 10,
                timestamp=f"{2001 + number % 2 * 900}-01-01T00:00:00Z",
            )
            file.write(f"{json.dumps(mail)}\n{json.dumps(event('read', mail['message_id']))}\n")
    commands = {
        "index rebuild": ["read", "builder"],
        "doctor": ["doctor"],
        "clear": ["clear", "builder", "--older-than", "1d"],
        "gc": ["gc", "--older-than", "0"],
    }
    figures = {what: _cost(bench, *words, "--team", team) for what, words in commands.items()}
    with bench.inbox("builder", team).open() as file:
        assert sum(1 for _ in file) == count + 1  # the header, and half the messages with their `read` records
    shutil.rmtree(bench.team(team))
    return figures


def _cost(bench, *words: str) -> tuple[float, float]:
    start = time.perf_counter()
    megabytes = peak_megabytes(bench, None, *words)
    return time.perf_counter() - start, megabytes
