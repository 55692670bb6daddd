from collections import Counter
from pathlib import Path

from tests.proof.effort import size
from tests.world import finish, until


def test_senders_readers_hooks_and_upkeep_at_once(world):
    senders, each, inboxes = size((4, 50, 2), (64, 1563, 20))
    names = [f"w{number}" for number in range(inboxes)]
    world.atm("init", "dev", *names, *(f"s{number}" for number in range(senders)))
    world.atm("config")

    def start(output, *words):
        with (world.folder / output).open("w") as stdout, (world.folder / f"{output}.errors").open("w") as stderr:
            return world.python(
                Path(__file__).with_name("load_run.py").read_text(), *words, stdout=stdout, stderr=stderr
            )

    others = [start(f"{job}{at}", job, *names) for job, at in (("read", 0), ("read", 1), ("hook", 0), ("tidy", 0))]
    for process in [start(f"send{n}", "send", f"s{n}", each, inboxes) for n in range(senders)]:
        finish(process, timeout=3000)
    until(lambda: not any(member["unread"] for member in world.json("status")["members"]), 600)
    until(lambda: (world.folder / "tidy0").read_text(), 600)
    (world.project / "stop").touch()
    for process in others:
        finish(process, timeout=600)

    taken = [(world.folder / name).read_text().splitlines() for name in ("read0", "read1", "hook0")]
    counts = Counter(line.partition(" ")[2] for lines in taken for line in lines)
    assert counts == Counter(f"<s{sender} {number}>" for sender in range(senders) for number in range(each))
    for lines in taken:
        last = {}
        for inbox, sender, number in (line.rstrip(">").split() for line in lines):
            assert int(number) > last.get((inbox, sender), -1)
            last[inbox, sender] = int(number)
    faults = [
        each for each in world.json("doctor")["findings"] if each["severity"] == "error" or "MAILBOX" in each["code"]
    ]
    assert faults == []
    busy = sum(len(path.read_text().splitlines()) for path in world.folder.glob("*.errors"))
    print(f"{sum(counts.values())} messages; taken {[len(lines) for lines in taken]}; {busy} lines on stderr")
