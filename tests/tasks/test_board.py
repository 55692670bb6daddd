"""The board: tasks wait for their prerequisites and paths, and each goes to one member."""

import fcntl
import json
import time

import pytest

from tests.proof.effort import size
from tests.world import finish, until

LEAD = "team-lead"
PLAN = """
[[task]]
id = "review"
text = "Review it"
after = ["parser", "docs"]
for = ["reviewer"]
due = "30m"

[[task]]
id = "parser"
text = "Parse cron expressions"
paths = ["src/parse.py"]

[[task]]
id = "docs"
text = "Write the docs"
"""


def add(world, *words, **options):
    return world.json("tasks", "add", *words, who=LEAD, **options)


def board(world, *words):
    return {task["task_id"]: (task["state"], task["assignee"]) for task in world.json("tasks", *words)["tasks"]}


def take(world, who="builder"):
    return world.json("tasks", "next", who=who)["task"]


def alerts(world, name=LEAD):
    return [each for each in world.records(name) if "atmAlertKind" in each]


def presence(world, name):
    return next(each["presence"] for each in world.json("status")["members"] if each["name"] == name)


def test_a_plan_runs_in_order_and_wakes_the_lead_once(dev):
    assert [task["state"] for task in add(dev, "--plan", "-", input=PLAN)["tasks"]] == ["waiting", "ready", "ready"]
    assert "waiting on docs, parser" in dev.atm("tasks").stdout
    assert take(dev)["text"] == "Parse cron expressions\nPaths: src/parse.py"
    closed = dev.json("tasks", "done", "parser", "In parse.py", "--next", who="builder")
    assert (closed["next"]["task_id"], closed["next"]["state"]) == ("docs", "accepted")
    assert board(dev) == {"docs": ("accepted", "builder"), "review": ("waiting", None)}
    dev.atm("tasks", "next", who="reviewer", status=4)
    assert dev.json("tasks", "done", "docs", "--next", who="builder")["next"] is None
    dev.atm("tasks", "next", who="builder", status=3)

    [review] = dev.json("read", "--ack", who="reviewer")["messages"]
    assert review["task_context"] == ["After parser, done by builder: In parse.py", "After docs, done by builder"]
    assert review["due_at"] > review["timestamp"]
    dev.atm("tasks", "done", "review", who="reviewer")
    waking = [each for each in dev.records(LEAD) if each["type"] == "message" and each.get("wake", True)]
    assert [each["atmAlertKind"] for each in waking] == ["board_done"] and "3 tasks done" in waking[0]["text"]
    assert not (dev.team() / "board.active").exists()
    assert add(dev, "--plan", "-", input=PLAN)["added"] == [] and board(dev) == {}


def test_the_index_can_be_thrown_away(dev):
    add(dev, "--plan", "-", input=PLAN)
    for name in ("parser", "docs", "review"):
        who = "reviewer" if name == "review" else "builder"
        assert take(dev, who)["task_id"] == name
        dev.atm("tasks", "done", name, who=who)
        for path in (dev.team() / "cache").iterdir():
            path.unlink()
    add(dev, "more")
    assert len(alerts(dev)) == 1


@pytest.mark.parametrize(
    "plan,status,words",
    [
        ('[[task]]\nid="a"\n\n[[task]]\nid="b"\nafter=["parsr"]', 3, ["line 4", "'parsr'", "Did you mean parser"]),
        ('[[task]]\nid="a"\nfor=["bulder"]', 3, ["line 1", "Did you mean builder"]),
        ('[[task]]\nid="a"\nafter=["b"]\n[[task]]\nid="b"\nafter=["a"]', 2, ["a after b after a"]),
        ('[[task]]\nid="a"\nafter=["a"]', 2, ["a after a"]),
        ('[[task]]\nid="a"\n[[task]]\nid="A"', 2, ["line 3", "used twice", "line 1"]),
        ('[[task]]\nid="a"\n[[task]]\nid="parser"\ntext="Other"', 2, ["line 3", "already open"]),
        ('[[task]]\nid="a"\n[[task]]\nid="mailed"', 2, ["already open"]),
        ('[[task]]\nid="a"\npaths=["src/../../x"]', 2, ["outside the repository"]),
        ('[[task]]\nid="a"\npaths=["/etc/passwd"]', 2, ["outside the repository"]),
        ('[[task]]\nid="a"\npaths=["src/*.py"]', 2, ["is a pattern"]),
        ('[[task]]\nid="a"\naftr=["b"]', 2, ["Did you mean after"]),
        ('[[task]]\nid="a"\ntext=oops', 2, ["line 3"]),
        ("# nothing", 2, ["holds no task"]),
        ('[[task]]\nid="a"\nafter=' + json.dumps([f"p{n}" for n in range(101)]), 2, ["101 prerequisites"]),
        ("[[task]]\n" * 10_001, 2, ["more than 10000"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_plan_is_refused_whole(dev, plan, status, words):
    add(dev, "parser")
    dev.send("builder", "Work", "--task-id", "mailed")
    before = dev.snapshot()
    said = dev.atm("tasks", "add", "--plan", "-", input=plan, who=LEAD, status=status).stderr
    assert all(each in said for each in words), said
    assert dev.snapshot() == before


def test_a_dry_run_writes_nothing(dev):
    before = sorted(dev.root.rglob("*"))
    assert add(dev, "--plan", "-", "--dry-run", input=PLAN)["tasks"][0]["state"] == "waiting"
    assert sorted(dev.root.rglob("*")) == before


def test_a_chain_longer_than_pythons_stack(dev):
    count = size(1500, 10_000)
    first, second = f"t{count - 1}", f"t{count - 2}"
    plan = "".join(f'[[task]]\nid = "t{n}"\nafter = ["t{n + 1}"]\n' for n in range(count - 1))
    plan += f'[[task]]\nid = "{first}"'
    assert f"Added {count} tasks" in dev.atm("tasks", "add", "--plan", "-", input=plan, who=LEAD).stdout
    assert take(dev)["task_id"] == first
    assert dev.json("tasks", "done", first, "--next", who="builder")["next"]["task_id"] == second
    dev.atm("tasks", "fail", second, who="builder")
    assert dev.json("wait", "t0", who=LEAD, status=6)["failed_prerequisites"] == [second]
    dev.atm("tasks", "next", who="reviewer", status=3)


def test_paths_keep_two_members_apart(dev):
    for name, path in (("a", "src/app"), ("b", "./SRC/app/main.py"), ("c", "src"), ("d", "src/application")):
        add(dev, name, "--paths", path)
    assert [take(dev)["task_id"], take(dev, "reviewer")["task_id"]] == ["a", "d"]
    assert dev.json("show", "b")["task"]["waiting_on"] == ["a"]
    dev.atm("tasks", "next", who="builder", status=4)
    assert (
        "overlap with those of task a"
        in dev.atm("send", "reviewer", "Urgent", "--task-id", "e", "--paths", "src/app/main.py", who=LEAD).stderr
    )
    assert dev.json("tasks", "done", "a", "--next", who="builder")["next"] is None
    assert dev.json("tasks", "done", "e", "--next", who="reviewer")["next"]["task_id"] == "b"


def test_a_listening_member_is_handed_what_becomes_ready(dev):
    dev.send("builder", "By mail", "--task-id", "first")
    add(dev, "second", "--after", "first")
    waiter = dev.start("tasks", "next", "--timeout", "2m", "--json", who="reviewer")
    until(lambda: presence(dev, "reviewer") == "listening")
    dev.atm("tasks", "done", "first", "Green", who="builder")
    assert finish(waiter).json["task"]["text"] == "second\nAfter first, done by builder: Green"


def test_a_timeout_holds_while_the_board_is_locked(dev):
    add(dev, "a")
    with (dev.team() / "board.jsonl.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        began = time.monotonic()
        dev.atm("tasks", "next", "--timeout", "1s", who="builder", status=4)
        assert time.monotonic() - began < 15  # half of what a command with no time-out waits
    assert take(dev)["task_id"] == "a"


def test_the_assigner_and_the_lead_take_nothing_unless_named(dev):
    dev.atm("tasks", "add", "a", who="builder")
    for name in ("builder", LEAD):
        dev.atm("tasks", "next", who=name, status=3)
    dev.atm("tasks", "add", "b", "--for", "team-lead,builder", who="reviewer")
    assert take(dev, LEAD)["task_id"] == "b"


def test_a_task_is_accepted_only_once_it_is_printed(dev):
    add(dev, "a")
    add(dev, "b")
    with open("/dev/full", "w") as full:
        dev.atm("tasks", "next", who="builder", status=5, stdout=full)
        assert board(dev)["a"] == ("assigned", "builder")
        assert take(dev)["task_id"] == "a"
        dev.atm("tasks", "done", "a", "--next", who="builder", stdout=full)
    assert board(dev) == {"b": ("assigned", "builder")}


def test_a_failure_holds_what_follows_until_it_is_released(dev):
    add(dev, "a", "--paths", "src")
    add(dev, "b", "--after", "a")
    waiter = dev.start("wait", "b", who=LEAD)
    take(dev)
    dev.atm("tasks", "fail", "a", "No disk", who="builder")
    assert "prerequisite a" in finish(waiter, 6).stdout
    dev.atm("status")
    [alert] = alerts(dev)
    assert alert["atmAlertKind"] == "prerequisite_failed" and "atm tasks release a" in alert["text"]

    assert dev.json("tasks", "release", "a", "Use /data", who=LEAD)["state"] == "ready"
    assert dev.json("tasks", "release", "a", who=LEAD)["duplicate"]
    dev.atm("tasks", "next", who="builder", status=4)
    waiter = dev.start("wait", "a", "b", "--json", who=LEAD)
    text = take(dev, "reviewer")["text"]
    assert all(each in text for each in ("Paths: src", "builder had this task", "No disk", "Use /data")), text
    assert dev.json("tasks", "done", "a", "--next", who="reviewer")["next"]["task_id"] == "b"
    dev.atm("tasks", "done", "b", who="reviewer")
    assert [each["outcome"] for each in finish(waiter).json["results"]] == ["reached", "reached"]


def test_an_owner_releases_a_task_that_came_by_mail(dev):
    first = dev.send("builder", "Work", "--task-id", "T-1")
    dev.send("builder", "Also the docs", "--task-id", "T-1")
    dev.atm("tasks", "release", "T-1", who="reviewer", status=2)
    waiter = dev.start("wait", first, who=LEAD)
    for _ in range(2):
        dev.atm("tasks", "release", "T-1", "Not my field", who="builder")
    assert "back on the board" in dev.atm("tasks", "done", "T-1", who="builder", status=2).stderr
    assert "Also the docs" in take(dev, "reviewer")["text"]
    dev.atm("tasks", "done", "T-1", who="reviewer")
    finish(waiter)


@pytest.mark.parametrize("again", [["tasks", "reassign", "a", "reviewer"], ["send", "reviewer", "x", "--task-id", "a"]])
def test_a_failed_prerequisite_can_be_given_out_again_by_hand(dev, again):
    add(dev, "a", "--for", "builder")
    add(dev, "b", "--after", "a", "--for", "builder")
    dev.atm("tasks", "fail", "a", who="builder")
    dev.atm(*again, who=LEAD)
    dev.atm("wait", "b", "--timeout", "0", who=LEAD, status=4)
    dev.atm("tasks", "done", "a", who="reviewer")
    assert board(dev) == {"b": ("assigned", "builder")}


def test_a_reopened_prerequisite_is_waited_for_again(dev):
    add(dev, "a", "--for", "builder")
    add(dev, "b", "--for", "builder")
    add(dev, "c", "--after", "a,b", "--for", "reviewer")
    dev.atm("tasks", "done", "a", who="builder")
    dev.send("builder", "Round 2", "--task-id", "a")
    dev.atm("tasks", "done", "b", who="builder")
    assert dev.json("show", "c")["task"]["waiting_on"] == ["a"]


def test_cancel_retract_reassign_and_show_know_the_board(dev):
    for name in "abc":
        add(dev, name, f"secret {name}")
    assert dev.atm("show", "a").stdout.endswith("  secret a\nOn the board (anyone): ready\n")
    assert "waiting for: the board (ready)" in dev.atm("wait", "a", "--timeout", "0", who=LEAD, status=4).stdout
    assert "on the board" in dev.atm("send", "builder", "x", "--task-id", "a", who=LEAD, status=2).stderr
    for words in (["tasks", "done", "a"], ["tasks", "cancel", "a"], ["retract", "a"]):
        dev.atm(*words, who="builder", status=2)
    dev.atm("reply", "a", "More", who=LEAD, status=2)
    assert [dev.json("tasks", "cancel", "a", who=LEAD)["duplicate"] for _ in range(2)] == [False, True]
    assert [dev.json("retract", "b", who=LEAD)["duplicate"] for _ in range(2)] == [False, True]
    assert dev.atm("retract", "b", who=LEAD).stdout.endswith("it is off the board\n")
    assert "secret b" not in dev.atm("show", "b").stdout + dev.atm("tasks", "--all").stdout
    dev.atm("wait", "a", who=LEAD, status=6)
    dev.atm("tasks", "reassign", "c", "reviewer", "You know it best", who=LEAD)
    assert "You know it best" in dev.atm("read", who="reviewer").stdout
    assert board(dev, "--since", "1h") == {
        "a": ("cancelled", None),
        "b": ("cancelled", None),
        "c": ("assigned", "reviewer"),
    }
    assert list(board(dev, "--since", "2100-01-01T00:00:00Z")) == ["c"]


def test_send_after_waits_on_the_board_under_its_final_id(dev):
    dev.send("builder", "Build", "--task-id", "build")
    (dev.folder / "notes.txt").write_text("notes")
    words = ["send", "reviewer", "Test", "--task-id", "test", "--after", "build", "--file", dev.folder / "notes.txt"]
    sent = dev.json(*words, who=LEAD)
    assert (sent["delivery"], dev.json(*words, who=LEAD)["duplicate"], dev.mail("reviewer")) == ("waiting", True, [])
    dev.atm("wait", sent["message_id"], "--timeout", "0", who=LEAD, status=4)
    dev.atm("tasks", "done", "build", who="builder")
    [given] = dev.mail("reviewer")
    assert given["message_id"] == sent["message_id"] and "notes.txt" in given["text"]
    dev.atm("wait", "test", "build", "--any", who=LEAD)
    dev.atm("wait", "test", "build", "--timeout", "0", who=LEAD, status=4)


def test_removing_the_only_member_who_may_take_a_task_alerts_once(dev):
    add(dev, "a", "--for", "builder")
    add(dev, "b", "--after", "a", "--for", "reviewer")
    assert [task["task_id"] for task in dev.json("teams", "remove-member", "dev", "reviewer")["orphaned_tasks"]] == [
        "b"
    ]
    dev.atm("tasks", "done", "a", who="builder")
    dev.atm("status")
    assert ["no member" in each["text"] for each in alerts(dev)] == [True]


def test_a_hand_over_runs_post_send_hooks(dev):
    dev.user_settings(
        '[[atm.post_send_hooks]]\nrecipient = "builder"\ncommand = ["sh", "-c", "printenv ATM_POST_SEND >~/sent"]'
    )
    add(dev, "a", "--for", "builder")
    payload = json.loads((dev.home / "sent").read_text())
    assert (payload["task_id"], payload["requires_ack"], payload["from"]) == ("a", True, "team-lead@dev")


def test_the_client_drives_a_plan(dev):
    shown = dev.run_python("""
from atm import Client
lead, builder = Client("team-lead"), Client("builder")
assert len(lead.add_plan([{"id": "a"}, {"id": "b", "after": "a"}])) == 2
lead.add_task("c", "Last", after=["b"])
task = builder.next_task().task
while task:
    print(task.task_id)
    task = builder.done(task.task_id, next=True).next
assert lead.wait_all(["a", "b", "c"]) and not builder.next_task()
""")
    assert shown.split() == ["a", "b", "c"]
