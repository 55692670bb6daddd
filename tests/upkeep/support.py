import os
import pty
import shutil
import subprocess
from contextlib import suppress

from tests.world import event, message, need

LONG_AGO = "2001-01-01T00:00:00Z"


def cleared(*messages, at=LONG_AGO):
    """The records of mail that was read, and cleared at that time."""
    ids = [each["message_id"] for each in messages]
    return [*messages, event("read", *ids), event("cleared", *ids, timestamp=at)]


def history(count):
    return [line for start in range(0, count, 500) for line in cleared(*(message(f"old {start}") for _ in range(500)))]


def kills(world, words, calls, reset):
    """Kill a command at each of these system calls in turn, yielding after each, until it runs through."""
    strace = need(shutil.which("strace"), "strace")
    for call in calls:
        for nth in range(1, 200):
            reset()
            prefix = [strace, "-o", os.devnull, "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={nth}"]
            if world.atm(*words, prefix=prefix, status=None).returncode == 0:
                assert nth > 1, f"it never called {call}"
                break
            yield


def resetter(world):
    """A function that puts the mail root back as it is now."""
    saved = shutil.copytree(world.root, world.folder / "saved")

    def reset():
        shutil.rmtree(world.root)
        shutil.copytree(saved, world.root)

    return reset


def on_a_terminal(world, command):
    """What the command writes to stderr when that is a terminal."""
    ours, theirs = pty.openpty()
    process = world.spawn(command, stderr=theirs, stdout=subprocess.DEVNULL)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0
    return shown.decode()
