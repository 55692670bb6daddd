"""What people and models type first works, and a mistake is answered with the line that was meant."""

import os
import shlex
from datetime import timedelta

import pytest

from atm.agents.setup.entries import AGENT_COMMANDS
from atm.cli import app, help, shortcut, spelling
from atm.model.errors import Refused
from atm.model.times import parse_duration, parse_since
from tests.interface import reference
from tests.mcp.raw import Server
from tests.world import finish, message

LEAD = "team-lead"
UNREAD_INPUT = "standard input was not read"


def test_other_spellings(dev):
    dev.atm("--as", LEAD, "send", "@builder", "fix", "the", "--task-id", "T-1", "build")
    assert dev.texts("builder") == ["fix the build"]
    for words in (["tasks", "list"], ["task"], ["task", "list"]):
        assert [task["task_id"] for task in dev.json(*words)["tasks"]] == ["T-1"]
    for words in (["task", "show", "T-1"], ["read", "T-1"]):
        assert dev.json(*words, who=LEAD)["action"] == "show"
    assert "\nNew: 1\n" in dev.atm("--as=builder", "inbox").stdout
    dev.atm("done", "T-1", "all", "green", who="builder")
    assert dev.texts(LEAD) == ["Task T-1 done: all green"]
    assert dev.json("log", "--limit", "1")["action"] == "log"
    assert dev.atm("help", "done").stdout == dev.atm("tasks", "done", "--help").stdout
    dev.send("builder", "a task named as a member", "--task-id", "reviewer")
    assert dev.json("read", "reviewer", who=LEAD)["action"] == "read"
    assert "agent 'bulder'" in dev.atm("read", "bulder", who=LEAD, status=3).stderr


def test_what_agents_may_type_unasked_leads_to_no_other_command():
    assert {typed[0] for typed in spelling.ALIASES} <= set(AGENT_COMMANDS)
    for first in AGENT_COMMANDS:
        for name in ("run", "up", "work", "setup", "trust"):
            for rest in ([name], [name, "builder", "--", "sh"], ["--as", "x", name], ["list", name], ["--", name]):
                meant = spelling.usual([first, *rest])
                assert meant[0] in AGENT_COMMANDS or meant in ([name, "--help"], ["--help"], ["list", "--help"])


def shell(world, script, program="sh"):
    return finish(world.spawn([program, "-c", script], who=LEAD))


def test_piped_data_is_sent_with_the_text_or_draws_a_warning(dev):
    assert not shell(dev, "echo the diff | atm send builder Review --stdin").stderr
    assert dev.texts("builder") == ["Review\n\nthe diff\n"]
    (dev.project / "diff").write_text("the diff\n")
    for script in ("cat diff | atm send builder hi", "atm send builder hi <diff", "cat diff | timeout 60 atm ack x"):
        assert UNREAD_INPUT in shell(dev, f"{script}; true").stderr, script
    reading, writing = os.pipe()
    os.write(writing, b"data"), os.close(writing)  # first, since atm waits only for a shell's pipe to fill
    with open(reading) as filled:
        assert UNREAD_INPUT in dev.json("send", "builder", "hi", who=LEAD, stdin=filled)["warnings"][0]


def test_a_pipe_whose_writer_is_slow_draws_the_warning_too(dev):
    writer = f"until grep -qs Review {dev.inbox('builder')}; do sleep 0.1; done; echo the diff"
    assert UNREAD_INPUT in shell(dev, f"({writer}) | atm send builder Review").stderr


@pytest.mark.parametrize(
    "script",
    [
        'cat list | while read word; do atm send builder "$word"; done',
        'while read word; do timeout 60 atm send builder "$word"; done <list',
        "cat list | (atm send builder a; read word; read word; atm send builder $word)",
    ],
)
def test_inherited_input_is_left_alone_in_silence(dev, script):
    (dev.project / "list").write_text("a\nb\n")
    assert not shell(dev, script).stderr
    assert dev.texts("builder") == ["a", "b"]


def test_search_with_no_words_lists_recent_mail_in_order(dev):
    dev.append("builder", message("long ago"))
    for to, text in (("builder", "one"), ("*", "two"), ("reviewer", "three")):
        dev.send(to, text)
    assert [each["text"] for each in dev.json("search", "--since", "1h30m")["messages"]] == ["one", "two", "three"]
    cut = dev.json("search", "--since", "1d", "--limit", "2")
    assert [each["text"] for each in cut["messages"]] == ["two", "three"] and "--limit" in cut["warnings"][0]
    assert "--since" in dev.atm("search", status=2).stderr
    assert dev.run_python("from atm import Client; print(len(Client().search(since='1d')))") == "3\n"
    assert "three" in Server(dev, who=LEAD).call("search", since="1d")


def test_durations():
    for typed in (
        "1h30m",
        "1h 30m",
        "1.5H",
        "90\x1cm",
        "90 m",
        "5400",
        5400,
        5400.0,
        "0d1h29m60s",
        timedelta(minutes=90),
    ):
        assert parse_duration(typed) == 5400, typed
    assert parse_since(timedelta(seconds=1), 5000) == 4000
    for typed in ("", "h", "1h30", "30m1h", "1h1h", "5ms", "-1", "1e3", "inf", timedelta(seconds=-1)):
        with pytest.raises(Refused):
            parse_duration(typed)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sned builder hi", "send builder hi"),
        ("send builder hi --task T-1", "send builder hi --task-id T-1"),
        ("send --to builder --message 'hi there'", "send builder 'hi there'"),
        ("send builder -5 degrees --json", "send --json -- builder -5 degrees"),
        ("tasks T-1 done", "tasks done T-1"),
        ("tasks complete T-1 --note green", "tasks done T-1 green"),
        ("tasks add T-1 Fix --to builder", "tasks add T-1 Fix --for builder"),
        ("tasks reassign T-1 --to builder", "tasks reassign T-1 builder"),
        ("tasks reassign --note Yours --to builder --id T-1", "tasks reassign T-1 builder Yours"),
        ("tasks stop T-1", "tasks cancel T-1"),
        ("tasks delete T-1", "tasks cancel T-1"),
        ("tasks start T-1", "ack T-1"),
        ("tasks relase T-1", "tasks release T-1"),
        ("ask --to human --question Which", "ask human Which"),
        ("next", "tasks next"),
        ("stop builder", "down builder"),
        ("read --timout 5", "read --timeout 5"),
    ],
)
def test_a_usage_error_shows_the_corrected_command(world, typed, meant):
    assert world.atm(*shlex.split(typed), status=2).stderr.endswith(f"Recovery: Did you mean: atm {meant}\n")


@pytest.mark.parametrize("typed", ["tasks resume T-1", "tasks done T-1 --to builder", "send builder --id 7"])
def test_no_correction_has_another_meaning(world, typed):
    assert "Did you mean" not in world.atm(*typed.split(), status=2).stderr


def test_a_plan_named_as_an_id_is_refused(dev):
    (dev.project / "plan.toml").write_text('[[task]]\nid = "a"\n')
    assert "atm tasks add --plan plan.toml" in dev.atm("tasks", "add", "plan.toml", who=LEAD, status=2).stderr
    assert dev.json("tasks", "add", "plan.toml", "Review it", who=LEAD)["added"] == ["plan.toml"]


def test_with_no_correction_it_shows_an_example(world):
    said = world.atm("ack", status=2).stderr
    assert help.example("ack") in said and "Did you mean" not in said and "after --" not in said


def test_help_writes_arguments_as_the_manual_does(world):
    assert world.atm("send", "-h").stdout.startswith("Usage: atm send [OPTIONS] TO [TEXT]\n")
    shown = world.atm("up", "-h").stdout
    assert shown.startswith("Usage: atm up [OPTIONS] [NAME[=CLIENT]]...\n") and "  NAME[=CLIENT]  The members" in shown
    assert "  ID    A task id" in world.atm("tasks", "done", "-h").stdout


def test_help_has_a_group_and_a_working_example_for_every_command(world):
    for name, function in reference.commands().items():
        assert help.example(name), f"add {name} to atm/cli/help.py"
        assert shortcut.bind(shlex.split(help.example(name))[1:]).function is function
    shown = world.atm("help").stdout
    assert shown.index("Mail:") < shown.index("Tasks:") < shown.index("Upkeep:") and "\n  inbox" not in shown
    assert all(help.example(name) in shown for name in app.names())
    assert help.example("tasks done") in world.atm("tasks", "done", "-h").stdout


def test_read_counts_what_is_new_and_shows_each_heading_once(dev):
    dev.append("builder", message("seen", requires_ack=True))
    dev.atm("read", who="builder")
    dev.append("builder", *(message(f"text {n}", requires_ack=n != 1) for n in range(3)))
    shown = dev.atm("read", who="builder").stdout
    assert [line for line in shown.split("\n")[2:] if line[:1].isupper()] == ["Pending Ack:", "New: 3"]
    assert shown.index("text 0") < shown.index("text 1") < shown.index("text 2")


def test_a_name_may_start_with_an_at_sign_wherever_it_is_typed(dev):
    dev.atm("send", "builder", "Fix it", "--task-id", "T-1", "--as", "@team-lead")
    assert "Fix it" in dev.atm("read", "@builder", "--from", "@team-lead", who=LEAD).stdout
    assert dev.json("tasks", "reassign", "T-1", "@reviewer", who=LEAD)["assignee"] == "reviewer"


def test_running_out_of_files_is_worth_a_retry_and_blames_no_setting(dev):
    code = """
import os, resource
from atm import Client
Client().status()
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
try:
    Client().status()
except Exception as error:
    print(type(error).__name__, error.recovery)
"""
    said = dev.run_python(code)
    assert said.startswith("Failed") and "ulimit -n" in said


@pytest.mark.parametrize("text", ["--count N is in", "- a list", "--count=3 is in", "--json is in"])
def test_a_word_with_a_space_is_text(dev, text):
    dev.atm("send", "builder", text, "--task-id", "count", "--summary=-a b", who=LEAD)
    dev.atm("read", who="builder")
    dev.atm("--as", "builder", "tasks", "done", "count", text)
    assert dev.texts("builder") == [text] and dev.texts(LEAD) == [f"Task count done: {text}"]
    assert dev.mail("builder")[0]["summary"] == "-a b"
    assert "--nope" in dev.atm("send", "builder", text, "--nope", who=LEAD, status=2).stderr


@pytest.mark.parametrize("name", ["-x", "--json"])
def test_advice_about_an_id_with_a_dash_runs_as_printed(dev, name):
    dev.atm("tasks", "add", "--", name, "Do it", who=LEAD)
    advice = dev.atm("tasks", "next", who="builder").stdout.rpartition("atm ")[2]
    for verb in ("show", "ack", "tasks release"):
        dev.atm(*verb.split(), shlex.split(advice)[2], who="builder")
    dev.atm("tasks", "next", who="reviewer")
    dev.atm(*shlex.split(advice), who="reviewer")
    assert [(each["task_id"], each["state"]) for each in dev.json("tasks", "--all")["tasks"]][-1] == (name, "done")


@pytest.mark.parametrize(
    "words", [["ack", "HEX"], ["show", "HEX"], ["tasks", "add", "HEX"], ["send", "builder", "x", "--due", "HEX"]]
)
def test_thousands_of_digits_are_refused(dev, words):
    for digits in ("0x" + "f" * 5000, "9" * 5000):
        run = dev.atm(*(word.replace("HEX", digits) for word in words), who=LEAD, status=None)
        assert run.returncode in (2, 3) and len(run.stderr) < 1000


def test_a_number_of_thousands_of_digits_is_refused_in_python_and_in_settings(dev):
    client, huge = dev.client(LEAD), 16**5000
    for call in (
        lambda: client.send("builder", "x", due=huge),
        lambda: client.add_task("a", "x", due=huge),
        lambda: client.read(limit=huge),
    ):
        with pytest.raises(Refused):
            call()
    for line in ("identity = HEX", "[atm.limits]\nretention = HEX", "[atm.limits]\nmax_reply_chain = HEX", "x = HEX"):
        dev.settings(line.replace("HEX", hex(huge)))
        run = dev.atm("status", status=0 if line.startswith("x") else 2)
        assert len(run.stderr) < 1000
