import json
from concurrent.futures import ThreadPoolExecutor

from atm.audit import audit_file
from tests.world import finish

WRITER = """
import sys
from atm.wiring import new_caller
from atm.audit import audit_file
name, count, padding, *smaller = map(int, sys.argv[1:])
if smaller:
    audit_file.ROTATE_BYTES, audit_file.KEPT_FILES = smaller
sys.stdin.readline()
for number in range(count):
    new_caller().log("probe", "ok", {"writer": name, "n": number, "padding": "x" * padding})
"""


def race(world, writers, *words):
    world.root.mkdir(exist_ok=True)
    started = [world.python(WRITER, name, *words, stdin=-1) for name in range(writers)]
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(finish, started))


def by_writer(events, writers):
    return [[each["fields"]["n"] for each in events if each["fields"]["writer"] == name] for name in range(writers)]


def test_many_racing_rotations_lose_and_tear_nothing(world):
    race(world, 6, 400, 100, 10_000, 200)
    logs = [path for path in (world.root / "logs").iterdir() if path.suffix != ".lock"]
    events = [json.loads(line) for path in logs for line in path.read_bytes().splitlines() if line]
    assert len(logs) > 1
    assert [sorted(each) for each in by_writer(events, 6)] == [list(range(400))] * 6


def test_tail_and_snapshot_see_every_event_once_across_real_rotations(world):
    count = 2 * audit_file.ROTATE_BYTES // (4 * 50_000) + 20
    with open(world.folder / "tail", "w+") as followed:
        tail = world.start("log", "tail", "--json", "--limit", 4 * count, "--poll-interval-ms", 5, stdout=followed)
        tail.stderr.readline()
        race(world, 4, count, 50_000)
        finish(tail)
        followed.seek(0)
        seen = [json.loads(line) for line in followed]
    assert (world.root / "logs" / "atm.log.jsonl.1").exists()
    assert [sorted(each) for each in by_writer(seen, 4)] == [list(range(count))] * 4
    found = world.json("log", "snapshot", "--limit", 10_000)["records"]
    assert by_writer(found[::-1], 4) == [list(range(count))] * 4


def test_only_the_oldest_file_is_dropped(world):
    race(world, 1, 200, 100, 2000, audit_file.KEPT_FILES)
    [kept] = by_writer(world.json("log", "snapshot", "--limit", 200)["records"][::-1], 1)
    assert 0 < kept[0] < 180 and kept == list(range(kept[0], 200))
    assert not (world.root / "logs" / f"atm.log.jsonl.{audit_file.KEPT_FILES}").exists()
