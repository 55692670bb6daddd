import fcntl
import os
import shutil
import subprocess

import pytest

from tests.world import finish, message, need, until

LEAD = "team-lead"


def lockfile(world):
    return world.inbox("builder").with_name("builder.jsonl.lock")


@pytest.mark.parametrize("content", [b"", b"junk\xff", b"0", b"-1", b"4194303\n", b"1\n"])
def test_whatever_a_crash_left_in_the_lockfile_is_evicted(dev, content):
    dev.send("builder", "waiting")
    lockfile(dev).write_bytes(content)
    inode = lockfile(dev).stat().st_ino
    dev.send("builder", "next")
    assert dev.json("read", who="builder")["count"] == 2
    assert (lockfile(dev).read_bytes(), lockfile(dev).stat().st_ino) == (b"", inode)
    assert [each["outcome"] for each in dev.audit()].count("evicted") == bool(content)


def test_a_live_holder_is_never_evicted_even_from_another_pid_namespace(dev):
    apart = ["unshare", "--pid", "--fork", "--map-root-user"]
    need(shutil.which("unshare") and subprocess.run([*apart, "true"]).returncode == 0, "pid namespaces")
    dev.send("builder", "waiting")
    with lockfile(dev).open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        print(os.getpid(), file=held, flush=True)
        senders = [dev.spawn([*prefix, "atm", "send", "builder", "hi"], who=LEAD) for prefix in ([], apart)]
        reader = dev.start("read", who="builder")
        assert dev.texts("builder") == ["waiting"]  # looking needs no lock
        for each in (*senders, reader):
            assert f"held by pid {os.getpid()}" in finish(each, 5).stderr
    assert dev.json("read", who="builder")["count"] == 1


def test_sixteen_takers_of_a_stale_lock_never_overlap(dev):
    dev.run_python(
        """
import multiprocessing, os, sys, time
from atm.store.lock import Lock
path, context = sys.argv[1], multiprocessing.get_context("fork")
import portalocker
def plant():
    with open(path, "w") as file:
        file.write("4194303")
barrier, evictions = context.Barrier(16, plant), context.Value("i", 0)
def evicted(path, pid):
    with evictions.get_lock():
        evictions.value += 1
def take():
    for _ in range(30):
        barrier.wait(60)
        with Lock(path, evicted=evicted, wait=60):
            os.mkdir(path + ".inside")
            time.sleep(0.0005)
            os.rmdir(path + ".inside")
takers = [context.Process(target=take) for _ in range(16)]
for each in takers: each.start()
for each in takers: each.join()
assert [each.exitcode for each in takers] == [0] * 16 and evictions.value == 30, evictions.value
""",
        lockfile(dev),
    )


def test_a_reader_stalled_while_printing_delays_no_sender(dev):
    dev.append("builder", message("x" * 250_000))
    stalled = dev.start("read", who="builder")
    until(lambda: (claim := dev.inbox("builder").with_suffix(".jsonl.claim")).exists() and claim.read_text())
    assert dev.atm("send", "builder", "through", who=LEAD).stderr == ""
    stalled.kill()
    stalled.wait()
    assert dev.json("read", who="builder")["count"] == 2
