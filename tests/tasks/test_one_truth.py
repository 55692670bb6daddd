"""A task has one state, whatever is cleared, collected, restored or repeated, and says what has become of it."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

from atm import AsyncClient, Client
from tests.agents.hooks import hook
from tests.mcp.raw import Server
from tests.tasks.board_run import LEAD, Clock, running

ALL = ("ann", "bob", "cy", LEAD, "planner")


def add(assigner=LEAD, **plan):
    return "add", assigner, plan


def task(text="Work", after="", for_="", paths=""):
    return text, *(tuple(words.split()) for words in (after, for_, paths))


PLAN = add(a=task(for_="ann"), b=task(after="a", for_="bob"))
STORIES = {
    "a cancelled task stays cancelled after gc": [
        *(add(a=task()), ("next", "ann"), ("release", "a"), ("cancel", "a")),
        *(("gc",), add(b=task(after="a"))),
    ],
    "a release outlasts a clock that went back": [
        *(add(a=task()), ("clock", -300), ("next", "ann"), ("send", "a", "ann"), ("release", "a"), ("next", "bob")),
    ],
    "a task that was moved and done stays done after gc": [
        *(add(a=task(for_="ann")), ("reassign", "a", "bob"), ("done", "a"), ("gc", "bob")),
    ],
    "gc keeps an ending that the board lacks": [PLAN, ("locked", ("done", "a"), ("gc", "ann"))],
    "a plan does not run again after gc": [
        plan := add(a=task(for_="ann"), b=task(after="a", for_="ann"), c=task(after="b")),
        *(("done", "a"), ("done", "b"), ("gc", *ALL), plan),
    ],
    "what follows a changed task runs again": [
        *(PLAN, ("done", "a"), ("done", "b"), add(**PLAN[2] | {"a": task("Other work", for_="ann")})),
    ],
    "a round of fixes keeps its place in the plan": [
        *(PLAN, ("done", "a"), ("done", "b"), ("send", "b", "bob"), ("done", "b"), PLAN),
    ],
    "the report has both uses of an id": [add(a=task(for_="ann")), ("done", "a"), add(a=task("More", for_="ann"))],
    "done --next can be repeated": [add(a=task(for_="ann"), b=task(), c=task()), ("done_next", "a")],
    "a release that widens for says so": [add(a=task(for_="ann")), ("fail", "a"), ("release", "a"), ("next", "bob")],
    "a later assigner hears of a failed prerequisite": [PLAN, ("fail", "a"), add("planner", c=task(after="a"))],
    "a task that was released and then cancelled is lost to a wait": [PLAN, ("release", "a"), ("cancel", "a")],
    "a rejection holds back what follows in the same inbox": [
        *(add(a=task(for_="ann"), b=task(after="a", for_="ann")), ("done", "a"), ("reject", "a")),
    ],
    "an updated plan takes a review from its reviewer": [
        *(add(a=(*task(for_="ann"), 0, ("bob",))), ("done", "a"), (*add(a=(*task(for_="ann"), 0, ("cy",))), True)),
    ],
    "a task that mail reopens after gc keeps its place": [
        *(add(a=task(for_="ann", paths="src")), ("done", "a"), ("gc", *ALL), ("send", "a", "bob")),
    ],
    "work is not kept from a member who could not review it": [
        *(add(a=(*task(), 0, ("planner",))), ("next", "cy"), ("release", "a"), ("next", "ann"), ("release", "a")),
        ("next", "bob"),
    ],
    "a mailed task that was moved and done stays done after gc": [
        *(("send", "a", "ann"), ("reassign", "a", "bob"), ("done", "a"), ("gc", "bob"), ("gc", *ALL)),
    ],
    "so does one that was moved twice, whichever owner collects first": [
        *(("send", "a", "ann"), ("reassign", "a", "bob"), ("reassign", "a", "cy"), ("done", "a")),
        *(("gc", "bob"), ("gc", "cy"), ("gc", "ann"), ("gc", *ALL)),
    ],
    "a restore keeps a task that was reopened after gc": [
        *(add(a=task()), ("backup",), ("cancel", "a"), ("gc", *ALL), ("send", "a", "ann"), ("backup",)),
        *(("lose_team",), ("backup",), ("lose_team",), ("done", "a")),
    ],
    "a mailed task joins the board's order when it is released": [
        *(("send", "a", "bob"), add(b=task()), ("release", "a"), ("next", "ann")),
    ],
    "who did an earlier round with no review may review the next": [
        *(add(a=task(for_="ann")), ("done", "a"), ("send", "a", "bob"), ("edit", "a", {"review": ("ann",)})),
        ("done", "a"),
    ],
    "a restore keeps two rounds in one inbox apart": [
        *(add(a=task(for_="ann"), b=task(for_="ann")), ("backup",), ("done", "b"), ("gc", "ann"), ("done", "a")),
        *(("reject", "a"), ("send", "a", "ann"), ("done", "a"), ("backup",), ("lose_team",)),
    ],
    "a plan may tick a mailed task that gc has taken": [
        *(("send", "a", "ann"), add(b=task(after="a")), ("done", "a"), ("gc", *ALL)),
        add(a=(*task(), 0, False, True)),
    ],
    "a restored board does not finish twice": [PLAN, ("backup",), ("done", "a"), ("done", "b"), ("lose_board",)],
}


@pytest.mark.parametrize("story", STORIES)
def test_a_story(world, story):
    world.client()
    with running(world.folder / "run") as run:
        for step in STORIES[story]:
            run.take(step)


@pytest.fixture
def lead(dev):
    return dev.client(LEAD)


@pytest.fixture
def builder(lead):
    return Client("builder", "dev")


def alerts(dev, kind):
    return [each["text"] for each in dev.mail(LEAD) if each.get("atmAlertKind") == kind]


def test_the_assigner_is_told_when_an_owner_is_removed(dev, lead):
    lead.add_task("a", for_="builder")
    lead.remove_member("dev", "builder")
    assert ["atm tasks release a" in each for each in alerts(dev, "worker_gone")] == [True]


@pytest.mark.parametrize("move", ["release", "reassign"])
def test_a_deadline_stays_with_the_task_and_is_reported_once(dev, lead, builder, move):
    with (clock := Clock()).installed():
        lead.add_task("a", due="1m")
        due_at = builder.next_task().task.due_at
        clock.ahead += 120
        assert len(lead.tasks(overdue=True)) == 1
        getattr(lead, move)("a", *(["reviewer"] if move == "reassign" else []))
        assert Client("reviewer", "dev").next_task().task.due_at == due_at
        clock.ahead += 120
        assert len(lead.tasks(overdue=True)) == 1
    assert len(alerts(dev, "overdue")) == 1


@pytest.mark.parametrize("for_", [(), "reviewer"])
def test_the_assigner_is_told_why_a_task_was_cancelled(dev, lead, builder, for_):
    builder.add_task("a", for_=for_)
    lead.cancel("a", "Out of scope")
    assert "Out of scope" in dev.texts("builder")[-1]


def test_mcp_cancels_one_of_two_owners_tasks(dev, lead):
    lead.send("builder,reviewer", "Work", task_id="a")
    server = Server(dev, who=LEAD)
    assert "assignee" in server.call("tasks", action="cancel", id="a", error=True)
    server.call("tasks", action="cancel", id="a", assignee="builder")
    server.close()
    assert [each.assignee.name for each in lead.tasks()] == ["reviewer"]


# What a front end spells another way, or has no use for. MCP keeps its schema small, and has no files.
ONLY_TYPED = {"as_", "team", "json", "stdin", "no_review"}
IN_PYTHON = {"reviewer": "review", "from_": "sender", "note": "text"}
IN_MCP = {"for_": "to", "timeout": "wait", "note": "text"}
NOT_IN_MCP = {"file", "copy", "format", "dry_run", "from_", "since", "stat"}
METHODS = {"add": ["add_task", "add_plan"], "edit": ["edit_task"], "next": ["next_task"], "list": ["tasks"]}
COMMANDS = Path(import_module("atm.cli.commands.tasks").__file__).parent


@pytest.mark.parametrize("verb", ["list", *sorted(path.stem for path in COMMANDS.glob("[a-z]*.py"))])
def test_the_four_front_ends_have_the_same_options(verb):
    from atm.mcp.tools import Tasks

    def options(*functions):
        return {name for each in functions for name in inspect.signature(each).parameters} - {"self", "stop"}

    def spelt(names, spelling):
        return {spelling.get(name, name) for name in names}

    typed = options(import_module(f"atm.cli.commands.tasks.{verb}".removesuffix(".list")).command) - ONLY_TYPED
    for client in (Client, AsyncClient):
        methods = [getattr(client, name) for name in METHODS.get(verb, [verb])]
        assert spelt(options(*methods), IN_PYTHON) == spelt(typed, IN_PYTHON)
    schema = Tasks.input_schema()["properties"]
    assert verb in schema["action"]["enum"]
    assert spelt(typed - NOT_IN_MCP, IN_MCP) <= schema.keys()


def test_a_path_with_a_comma_is_one_path(lead):
    assert lead.add_task("a", paths=[Path("data/a,b.csv")]).tasks[0].paths == ["data/a,b.csv"]


def test_a_task_that_was_read_is_not_printed_again_and_is_listed_as_seen(dev, lead):
    lead.add_task("a", "First", for_="builder")
    lead.add_task("b", "Second\nin detail", for_="builder")
    assert "seen" not in dev.atm("tasks").stdout
    assert "in detail" in dev.atm("read", who="builder").stdout
    assert len(re.findall(r"assigned, seen \w+ ago", dev.atm("tasks").stdout)) == 2
    taken = dev.atm("tasks", "done", "a", "--next", who="builder").stdout
    assert "atm tasks done b NOTE" in taken and "in detail" not in taken
    assert "End your turn" in dev.atm("tasks", "done", "b", "--next", who="builder").stdout


def test_the_listing_says_what_went_wrong(dev, lead, builder):
    lead.add_task("a", for_="builder")
    builder.fail("a", "No disk left")
    assert "Task a failed: No disk left" in dev.atm("tasks").stdout
    lead.add_task("b", after="a")
    assert "waiting on a (a failed)" in dev.atm("tasks").stdout


def test_the_listing_says_why_an_owner_is_blocked(dev):
    for moment in ("start", "permission"):
        hook(dev, moment)
    dev.atm("tasks", "add", "a", "--for", "builder", who=LEAD)
    reason = next(each["reason"] for each in dev.json("status")["members"] if each["name"] == "builder")
    assert reason in dev.atm("tasks").stdout


def test_the_last_alert_counts_each_ending_by_itself(dev, lead, builder):
    lead.add_plan([{"id": name, "for": "builder"} for name in "abc"])
    lead.cancel("a"), lead.cancel("b"), builder.done("c")
    [text] = alerts(dev, "board_done")
    assert "1 task done, 2 cancelled." in text


def test_a_big_plan_does_not_fill_its_assigners_inbox(dev, lead, builder):
    lead.add_plan([{"id": f"t{number}"} for number in range(24)])
    task = builder.next_task().task
    assert not lead.read(mode="unread_only", mark=False)
    while task:
        task = builder.done(task.task_id, "Fine", next=True).next
    unread = lead.read(mode="unread_only", mark=False)
    assert len(unread) == 21 and any("24 tasks done" in each.text for each in unread)


def test_a_release_warns_of_a_note_that_is_another_tasks_id(lead):
    lead.add_plan([{"id": name, "for": ["builder", "reviewer"]} for name in ("t2", "t3")])
    assert any("t3 was taken as a note" in each for each in lead.release("t2", "t3").warnings)
