"""A machine that misbehaves. Every fault comes from outside the product."""

import re
import resource

from tests.proof.effort import private_mounts, strace
from tests.world import World, finish, message

LEAD = "team-lead"


def test_the_folder_and_the_file_are_synced_before_success_is_reported(dev):
    dev.inbox("builder").unlink()
    dev.atm("send", "builder", "hi", who=LEAD, prefix=strace(dev, "-y", "-e", "trace=write,fsync"))
    calls = re.findall(r"^(\w+)\(\d+<(?:[^>]*/)?([^>/:]*)", (dev.folder / "trace").read_text(), re.MULTILINE)
    steps = [call for call in calls if call[1] in ("inboxes", "builder.jsonl", "pipe")]
    assert steps == [("fsync", "inboxes"), ("write", "builder.jsonl"), ("fsync", "builder.jsonl"), ("write", "pipe")]


def test_mail_is_printed_before_it_is_marked(dev):
    dev.send("builder", "hi", "--requires-ack")
    dev.atm("read", "--ack", who="builder", prefix=strace(dev, "-y", "-e", "trace=write"))
    written = re.findall(
        r"^write\(\d+<.*?(pipe|builder\.jsonl>|lead\.jsonl>)", (dev.folder / "trace").read_text(), re.M
    )
    assert written == ["pipe", "builder.jsonl>", "lead.jsonl>", "builder.jsonl>"]


def test_a_failed_fsync_leaves_no_message(dev):
    dev.send("builder", "first")
    before = dev.snapshot()
    dev.atm("send", "builder", "lost", who=LEAD, prefix=strace(dev, "-e", "inject=fsync:error=EIO"), status=5)
    assert dev.snapshot() == before


def test_a_file_system_that_cannot_lock_is_an_error(dev):
    dev.send("builder", "first")
    before, no_locks = dev.snapshot(), strace(dev, "-e", "inject=flock:error=ENOLCK")
    for words in (["send", "builder", "hi"], ["read"]):
        assert "supports flock" in dev.atm(*words, who="builder", prefix=no_locks, status=5).stderr
    assert dev.snapshot() == before


def test_a_half_written_message_is_cut_back(dev):
    dev.send("builder", "first")
    before = dev.snapshot()
    cap = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))}
    assert "Free some disk" in dev.atm("send", "builder", "x" * 9000, who=LEAD, status=5, **cap).stderr
    assert dev.snapshot() == before


def test_a_really_full_disk(world):
    script = """
atm init dev builder >/dev/null; rm .atm.toml; export ATM_IDENTITY=team-lead
atm send builder kept >/dev/null
cat /dev/zero > "$HOME/filler" 2>/dev/null
atm send builder "$(printf %9000s lost)"; echo "send $?"
atm teams add-member dev other; echo "add $?"
atm read builder | grep -c -e kept -e lost
rm "$HOME/filler"
atm send builder again >/dev/null; atm read --as builder | grep -c -e kept -e lost -e again; atm members | wc -l
"""
    run = finish(world.spawn([*private_mounts('mount -t tmpfs -o size=1m tmpfs "$HOME"'), "sh", "-c", script]))
    assert run.stdout.split() == ["send", "5", "add", "5", "1", "2", "3"]
    assert run.stderr.count("No space left") == 2 and "skipped" not in run.stderr


def test_a_read_only_home_can_look_but_not_write(dev):
    dev.send("builder", "visible")
    dev.settings('[atm.aliases]\nb = "builder"')
    frozen = {"prefix": private_mounts('mount --bind "$HOME" "$HOME" && mount -o remount,ro,bind "$HOME"')}
    for words in (["read", "--no-mark"], ["search", "visible"]):
        assert "visible" in dev.atm(*words, who="builder", **frozen).stdout
    assert dev.json("status", **frozen)["members"][1]["unread"] == 1
    for words in (["send", "b", "hi"], ["read"]):
        error = dev.atm(*words, who="builder", status=5, **frozen).stderr
        assert str(dev.root) in error and "atm doctor" in error
    assert sorted(path.name for path in dev.project.iterdir()) == [".atm.toml"]


def test_order_is_file_order_when_the_clock_jumps(dev):
    times = ["2999-01-01T00:00:00Z", "1971-01-01T00:00:00Z", "2026-01-01T00:00:00Z"]
    dev.append("builder", *(message(f"step {at}", timestamp=time) for at, time in enumerate(times)))
    dev.send("builder", "step 3")
    assert re.findall(r"step (\d)", dev.atm("read", who="builder").stdout) == ["0", "1", "2", "3"]
    dev.send("builder", "after a read in the future")
    assert dev.json("read", who="builder")["count"] == 1


def test_a_wait_ends_on_time_when_the_clock_goes_back(dev):
    jumping = """
import sys, time
real, calls = time.time_ns, iter(range(10**9))
time.time_ns = lambda: real() - next(calls) * 3600 * 10**9 % (10**17)
time.time = lambda: time.time_ns() / 1e9
from atm import Client
assert Client("builder").read(timeout=0.3).timed_out
"""
    dev.run_python(jumping)


def test_the_c_locale_and_paths_with_spaces_and_accents(tmp_path):
    world = World(tmp_path / "Zoë's files ? 100%")
    world.env |= {"LC_ALL": "C", "PYTHONIOENCODING": "cp1252"}
    world.atm("init", "dev", "builder")
    (world.folder / "né ø.txt").write_text("x")
    world.send("builder", "héllo 🚀", "--file", world.folder / "né ø.txt")
    shown = world.atm("read", who="builder").stdout
    assert "héllo 🚀" in shown and "né ø.txt" in shown
    assert world.json("search", "hello")["count"] == 1
