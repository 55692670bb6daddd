"""kill -9 at every write, fsync and rename in turn, and at random moments. Then the same command again."""

import json
import os
import random
import shutil
import time
from collections import Counter
from typing import NamedTuple

import pytest

from tests.proof.effort import size, strace
from tests.world import ATM, event, message

LEAD = "team-lead"
STEPS = ("write", "fsync", "rename", "renameat", "renameat2", "link", "linkat", *size([], ["pwrite64"]))  # SQLite's
PROMPT = json.dumps({"session_id": "s1", "cwd": ".", "hook_event_name": "UserPromptSubmit", "prompt": "hi"})
NO_BYTE_CODE = {"PYTHONDONTWRITEBYTECODE": "1"}  # writing it would be counted among a command's steps
WORKERS = ("builder", "reviewer")
PLAN = """task = [
    {id = "a", for = "builder"}, {id = "b", for = "reviewer", after = "a"}, {id = "c", text = "the third"},
]"""


class Case(NamedTuple):
    words: list
    who: str
    check: object  # given the world and all that both tries printed
    prepare: object = None
    input: str = ""
    repeat_statuses: tuple = (0,)


def stored(world, name, team="dev"):
    """Read from the file itself, since the product would hide a doubled id."""
    return [each for each in world.records(name, team) if each["type"] == "message"]


def sent_once(world, printed):
    assert [each["text"] for each in stored(world, "reviewer")] == ["deploy"]


def two_requests(world):
    world.append("builder", *(message(f"body {n}", requires_ack=True, task_id=f"T-{n}") for n in (1, 2)))


def shown(world, printed):
    assert "body 1" in printed and "body 2" in printed
    assert all(each["read"] for each in world.mail("builder"))


def shown_once_the_turn_runs(world, printed):
    assert not any(each["read"] for each in world.mail("builder"))
    after_tool = PROMPT.replace("UserPromptSubmit", "PostToolBatch")
    assert "body" not in world.atm("hook", "claude", who="builder", input=after_tool).stdout
    shown(world, printed)


def acked_once(world, printed):
    assert "body 1" in printed and "body 2" in printed
    assert [each["class"] for each in world.mail("builder")] == ["acknowledged"] * 2
    assert [each["kind"] for each in stored(world, LEAD)] == ["ack"] * 2


def task_states(world):
    return {(task["task_id"], task["assignee"]): task["state"] for task in world.json("tasks", "--all")["tasks"]}


def closed_once(world, printed):
    assert task_states(world)["T-1", "builder"] == "done" and len(stored(world, LEAD)) == 1


def moved_once(world, printed):
    found = task_states(world)
    assert (found["T-1", "builder"], found["T-1", "reviewer"]) == ("cancelled", "assigned")
    assert (len(stored(world, "reviewer")), len(stored(world, "builder"))) == (1, 3)


def joined_once(world, printed):
    assert [each["name"] for each in world.json("members")["members"]] == [LEAD, "builder", "reviewer", "new"]
    assert world.inbox("new").exists()


def a_rust_team(world):
    folder = world.home / ".claude" / "teams" / "old"
    (folder / "inboxes").mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps({"members": [LEAD, "coder"]}))
    entries = [{"from": LEAD, "text": text, "timestamp": "2026-01-01T00:00:00Z", "read": False} for text in "ab"]
    (folder / "inboxes" / "coder.json").write_text(json.dumps(entries))


def adopted_once(world, printed):
    assert [each["text"] for each in stored(world, "coder", "old")] == ["a", "b"]


def cleared_mail(world):
    old = message("old")
    world.append("builder", old, message("kept"), b"damage\n")
    world.append("builder", event("read", old["message_id"]), event("cleared", old["message_id"]))


def collected(world, printed):
    assert [each["text"] for each in stored(world, "builder")] == world.texts("builder") == ["kept"]
    assert any(b"damage\n" in path.read_bytes() for path in world.root.rglob("*") if path.is_file())


def a_lost_team(world):
    two_requests(world)
    world.atm("teams", "backup", "dev")
    shutil.rmtree(world.team())


def restored_once(world, printed):
    assert [each["text"] for each in stored(world, "builder")] == ["body 1", "body 2"]
    assert len(world.json("members")["members"]) == 3


def a_plan(world):
    (world.project / "plan.toml").write_text(PLAN)


def planned(world):
    world.atm("tasks", "add", "--plan", "-", input=PLAN, who=LEAD)


def given(world):
    return {name: [each["task_id"] for each in stored(world, name) if "kind" not in each] for name in WORKERS}


def added_once(world, printed):
    assert task_states(world) == {("a", "builder"): "assigned", ("b", None): "waiting", ("c", None): "ready"}
    assert given(world) == {"builder": ["a"], "reviewer": []}


def taken_once(world, printed):
    assert task_states(world)["c", "reviewer"] == "accepted" and given(world) == {"builder": ["a"], "reviewer": ["c"]}
    assert "the third" in printed


def flowed_once(world, printed):
    assert given(world) == {"builder": ["a", "c"], "reviewer": ["b"]} and "the third" in printed
    assert task_states(world) == {("a", "builder"): "done", ("b", "reviewer"): "assigned", ("c", "builder"): "accepted"}


def released_once(world, printed):
    assert task_states(world) == {("a", None): "ready", ("b", None): "waiting", ("c", None): "ready"}


def alerted_once(world, printed):
    assert [each["atmAlertKind"] for each in stored(world, LEAD) if "atmAlertKind" in each] == ["prerequisite_failed"]


def a_damaged_board(world):
    planned(world)
    with (world.team() / "board.jsonl").open("a") as file:
        file.write("damage\n")


def a_lost_board(world):
    planned(world)
    world.atm("teams", "backup", "dev")
    world.atm("tasks", "next", who="reviewer")
    (world.team() / "board.jsonl").unlink()


def board_restored(world, printed):
    world.atm("tasks", "done", "a", "--next", who="builder")
    assert given(world) == {"builder": ["a"], "reviewer": ["c", "b"]}


CASES = {
    "tasks add": Case(["tasks", "add", "--plan", "plan.toml"], LEAD, added_once, a_plan),
    "tasks next": Case(["tasks", "next"], "reviewer", taken_once, planned, repeat_statuses=(0, 4)),
    "tasks done --next": Case(["tasks", "done", "a", "--next"], "builder", flowed_once, planned),
    "tasks fail": Case(["tasks", "fail", "a"], "builder", alerted_once, planned),
    "tasks release": Case(["tasks", "release", "a"], LEAD, released_once, planned),
    "gc of the board": Case(["gc", "--team", "dev"], None, added_once, a_damaged_board),
    "restore of the board": Case(["teams", "restore", "dev"], None, board_restored, a_lost_board),
    "send": Case(["send", "reviewer", "deploy", "--key", "k"], LEAD, sent_once),
    "read --ack": Case(["read", "--ack"], "builder", acked_once, two_requests),
    "hook": Case(["hook", "claude"], "builder", shown_once_the_turn_runs, two_requests, PROMPT),
    "tasks done": Case(["tasks", "done", "T-1", "note"], "builder", closed_once, two_requests),
    "tasks reassign": Case(["tasks", "reassign", "T-1", "reviewer"], LEAD, moved_once, two_requests),
    "add-member": Case(["teams", "add-member", "dev", "new"], LEAD, joined_once, repeat_statuses=(0, 2)),
    "adoption": Case(["members", "--team", "old"], None, adopted_once, a_rust_team),
    "gc": Case(["gc", "--team", "dev"], None, collected, cleared_mail),
    "restore": Case(["teams", "restore", "dev"], None, restored_once, a_lost_team),
}


class Trial:
    """One case, which can be put back to its start any number of times."""

    def __init__(self, world, case):
        self.world, self.case, self.saved = world, case, world.folder / "saved"
        if case.prepare:
            case.prepare(world)
        shutil.copytree(world.home, self.saved)
        (world.folder / "input").write_text(case.input)

    def first_try(self, prefix=(), kill_after=None):
        """Returns whether it was killed, and what it printed."""
        shutil.rmtree(self.world.home)
        shutil.copytree(self.saved, self.world.home)
        with (self.world.folder / "input").open() as stdin:
            process = self.world.spawn([*prefix, ATM, *self.case.words], self.case.who, NO_BYTE_CODE, stdin=stdin)
        if kill_after is not None:
            time.sleep(kill_after)
            process.kill()
        stdout, stderr = process.communicate(timeout=120)
        self.world.started.remove(process)
        assert process.returncode in (0, -9, 137), stderr
        return process.returncode != 0, stdout

    def recover(self, printed):
        again = self.world.atm(*self.case.words, who=self.case.who, input=self.case.input, status=None)
        assert again.returncode in self.case.repeat_statuses, again.stderr
        self.case.check(self.world, printed + again.stdout)


@pytest.mark.parametrize("name", CASES)
def test_killed_at_each_step(dev, name):
    trial = Trial(dev, CASES[name])
    trial.first_try(strace(dev, "-e", "trace=" + ",".join(f"?{step}" for step in STEPS)))
    counts = Counter(line.partition("(")[0] for line in (dev.folder / "trace").read_text().splitlines())
    moments = [(step, nth) for step in STEPS for nth in range(1, counts[step] + 1)]
    assert counts["fsync"] >= 1
    for step, nth in random.Random(name).sample(moments, min(len(moments), size(2, len(moments)))):
        killed, printed = trial.first_try(strace(dev, f"-etrace={step}", f"-einject={step}:signal=KILL:when={nth}"))
        assert killed, (step, nth)
        trial.recover(printed)
    print(f"{name}: {len(moments)} steps")


@pytest.mark.parametrize("name", CASES)
def test_killed_at_random_moments(dev, name):
    trial, chance = Trial(dev, CASES[name]), random.Random(name)
    kills, span = 0, 0.05
    while kills < size(1, 223):
        # The span follows the machine's speed. Its first half is only Python starting.
        killed, printed = trial.first_try(kill_after=span * chance.uniform(0.5, 1))
        trial.recover(printed)
        kills += killed
        span *= 1.03 if killed else 0.85


def test_a_killed_plain_send_is_stored_whole_or_not_at_all(dev):
    accepted = []
    for nth in range(1, 7):
        prefix = strace(dev, "-e", f"inject=write:signal=KILL:when={nth}")
        if dev.atm("send", "builder", f"m{nth}", who=LEAD, prefix=prefix, status=None).returncode == 0:
            accepted.append(f"m{nth}")
    run = dev.atm("read", "--json", who="builder")
    texts = [each["text"] for each in run.json["messages"]]
    assert accepted and set(accepted) <= set(texts) and len(set(texts)) == len(texts) < 6 and run.stderr == ""


def test_an_inbox_cut_at_every_byte_of_its_last_record(dev):
    dev.send("builder", "first")
    start = os.path.getsize(dev.inbox("builder"))
    dev.send("builder", "laßt 🚀")
    dev.run_python(
        """
import sys
from atm import Client
lead, builder, path = Client("team-lead"), Client("builder"), sys.argv[1]
whole = open(path, "rb").read()
for cut in range(int(sys.argv[2]), len(whole) + 1):
    open(path, "wb").write(whole[:cut])
    before = ["laßt 🚀"] * (cut >= len(whole) - 1) + ["first"]
    assert [each.text for each in builder.read(mark=False).messages] == before, cut
    lead.send("builder", "next")
    found = builder.read()
    assert [each.text for each in found.messages] == ["next", *before], cut
    assert bool(found.warnings) == (int(sys.argv[2]) < cut < len(whole) - 1), cut
    assert open(path, "rb").read().startswith(whole[:cut])
""",
        dev.inbox("builder"),
        start,
    )
