"""The installed after-tool command: it starts no Python when there is nothing to do, and misses nothing."""

import json
import os
import re
import threading
import time

import pytest

from tests.agents.hooks import payload
from tests.agents.test_waking import StandIn
from tests.world import ATM, message, until


class Agent:
    def __init__(self, world):
        world.atm("setup", "claude")
        settings = json.loads((world.project / ".claude" / "settings.local.json").read_text())
        (given := world.folder / "payload").write_text(payload("claude", "tool", "first"))
        self.command = f"exec <{given}; " + settings["hooks"]["PostToolBatch"][0]["hooks"][0]["command"]
        self.starts = world.folder / "starts"
        (link := world.home / ".config" / "atm" / "bin" / "atm").unlink()
        link.write_text(f'#!/bin/sh\necho >>{self.starts}\nexec {ATM} "$@"\n')
        link.chmod(0o700)
        self.client = StandIn(world, "claude").start()
        self.client.hook("prompt")

    def tool(self):
        return self.client.run(self.command)

    def skips(self):
        self.starts.unlink(missing_ok=True)
        return self.tool() == "" and not self.starts.exists()


@pytest.fixture
def agent(dev):
    made = Agent(dev)
    until(made.skips)
    return made


def test_mail_is_never_missed_under_racing_senders(dev, agent):
    """Whatever was stored before a hook began is in that hook's reply or an earlier one."""
    stored, stop = [], threading.Event()

    def keep_sending(name, store, pause):
        while not stop.wait(pause * (1 + len(stored) % 3)):
            store(text := f"<{name}{len(stored)}>")
            stored.append(text)

    senders = [
        threading.Thread(target=keep_sending, args=("atm", lambda text: dev.send("builder", text), 0.9)),
        threading.Thread(target=keep_sending, args=("raw", lambda text: dev.append("builder", message(text)), 0.6)),
    ]
    for each in senders:
        each.start()
    shown, skipped = "", 0
    try:
        while len(stored) < 12 or not skipped:
            before = stored.copy()
            agent.starts.unlink(missing_ok=True)
            shown += agent.tool()
            skipped += not agent.starts.exists()
            assert [text for text in before if text not in shown] == []
    finally:
        stop.set()
        for each in senders:
            each.join()
    assert sorted(re.findall(r"<\w+>", shown + agent.tool())) == sorted(stored)


def test_an_append_in_the_same_clock_tick_or_dated_earlier_is_seen(dev, agent):
    [mark] = dev.root.glob("sessions/*-builder.quiet")
    same = mark.stat().st_mtime_ns
    dev.append("builder", message("same tick"))
    os.utime(dev.inbox("builder"), ns=(same, same))
    assert "same tick" in agent.tool()
    until(agent.skips)
    dev.append("builder", message("copied with its old time"))
    os.utime(dev.inbox("builder"), (0, time.time() - 3600))
    until(lambda: "old time" in agent.tool(), 15)  # sooner than the mark would run out


def test_other_changes_end_the_skipping(dev, agent):
    agent.client.hook("permission")
    assert not agent.skips()
    until(agent.skips)
    dev.send("reviewer", "for reviewer")
    agent.client.run("atm join reviewer")
    assert "for reviewer" in agent.tool()
    until(agent.skips)
    os.kill(json.loads((dev.root / "sessions" / "first.json").read_text())["waker"], 9)
    until(lambda: not agent.skips())
    until(agent.skips)


def test_nothing_in_the_mark_is_run_or_waited_for(dev, agent):
    [mark] = dev.root.glob("sessions/*-builder.quiet")
    mark.write_text("$(touch ran) `touch ran`; touch ran\n")
    assert not agent.skips() and not (dev.project / "ran").exists()
    mark.unlink(missing_ok=True)
    os.mkfifo(mark)
    assert not agent.skips()
