"""The hot commands load no heavy library, and the shortcuts agree with the libraries they stand in for."""

from __future__ import annotations

import os
import pickle
import random
import re
import sys
import typing

import pytest

from atm.cli import app, shortcut
from atm.model import light_typing
from atm.store.log import Line
from tests.agents.hooks import hook
from tests.proof.effort import size

HEAVY = {"typer", "rich", "pydantic", "pydantic_settings", "portalocker", "dataclasses", "inspect", "typing"}
EXTRAS = {"nats", "mcp"}


def test_hot_commands_import_no_heavy_library(dev):
    dev.settings('[atm.aliases]\nb = "builder"')
    dev.atm("config")
    for who, words in (
        ("team-lead", ["send", "b", "hi", "--task-id", "T-1", "--json"]),
        ("builder", ["ack", "T-1", "On it"]),
        ("team-lead", ["send", "b@dev", "--stdin", "--requires-ack"]),
        ("builder", ["read", "--ack"]),
    ):
        run = dev.atm(*words, who=who, input="text", env={"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = set(re.findall(r"\| +(\w+)", run.stderr))
        assert "atm" in loaded and not loaded & (HEAVY | EXTRAS)
        assert words[0] != "send" or "sqlite3" not in loaded


def test_a_hook_after_a_tool_call_loads_nothing_for_a_start_or_an_end(dev):
    hook(dev, "tool", env={"ATM_RUN_PID": str(os.getpid())})
    dev.send("builder", "News")
    run = hook(dev, "tool", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = set(re.findall(r"(\w+)\n", run.stderr))
    assert "News" in run.stdout and "claim" in loaded
    assert not loaded & (HEAVY | {"psutil", "datetime", "introduction", "turn_end", "transcripts"})


def test_the_light_named_tuple_agrees_with_the_real_one():
    def seen(base):
        class Point(base):
            x: int
            y: int = 2

            def moved(self):
                return self._replace(x=self.x + 1)

        for bad in (Point, lambda: Point(1, 2, 3), lambda: Point(1, x=1), lambda: Point(1)._replace(z=1)):
            with pytest.raises((TypeError, ValueError)):
                bad()
        with pytest.raises(AttributeError):
            Point(1).z = 1
        points = [Point(1), Point(y=1, x=3), Point(1, 5).moved()]
        return points, repr(points), [each._asdict() for each in points], Point._fields, Point.__match_args__

    assert seen(light_typing.NamedTuple) == seen(typing.NamedTuple)
    assert pickle.loads(pickle.dumps(Line(0, 1, b"a", True))).data == b"a"


def every_command():
    groups = [[name] for name in app.names() if shortcut.load([name]) or app.names(name)]
    return groups + [[name, each] for [name] in groups for each in app.names(name)]


def test_the_argument_shortcut_agrees_with_typer():
    chance, calls = random.Random(7), []
    parse = app.typer.main.get_command(app.build(calls.append))
    commands = every_command()
    values = ["a", "b c", "", "é", "done", "set", "-", "--", "-x", "--json", "--team=x", "--nope", "*", "1", "=", "-h"]
    values += ["--a b", "--team=x y"]
    accepted = set()
    for _ in range(size(6000, 30_000)):
        words = chance.choice(commands)
        flags = [shortcut.flag(name) for name in getattr(shortcut.load(words), "__kwdefaults__", None) or ()]
        pool = values + values[:3] * 4 + flags * 2
        arguments = words + chance.choices(pool, k=chance.randrange(7))
        if call := shortcut.bind(arguments):
            # Only text with a space, which typer would take for an option, is put after -- for it.
            spaced = any(word.startswith("-") and " " in word for word in call.positional)
            parse.main(
                shortcut.split(arguments).words() if spaced else list(arguments), prog_name="atm", standalone_mode=False
            )
            assert calls == [call], arguments
            calls.clear()
            accepted.add(call.function)
    assert accepted == {shortcut.load(words) for words in commands} - {None}


@pytest.mark.parametrize(
    ("line", "offered"), [("atm re", {"read", "reply"}), ("atm send --ta", {"--task-id"}), ("atm tasks d", {"done"})]
)
def test_shell_completion(world, line, offered):
    asked = {"_ATM_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert offered <= set(world.atm(env=asked).stdout.split())


def test_version_and_help(world):
    module = world.spawn([sys.executable, "-m", "atm", "-V"])
    assert re.fullmatch(r"atm \d+\.\d+\.\d+\n", version := world.atm("--version").stdout)
    assert module.communicate()[0] == version
    assert "since-last-seen " not in world.atm("read", "-h").stdout.replace("no-since-last-seen", "")
    assert "atm init" in world.atm(status=2).stderr and not world.root.exists()


def test_the_frequent_commands_do_not_load_openssl(dev):
    dev.settings('[atm.aliases]\nb = "builder"')
    dev.atm("config")
    for words in (["send", "b", "hi"], ["read"], ["tasks", "add", "a", "--for", "b"], ["tasks", "done", "a", "--next"]):
        loaded = dev.atm(*words, who="builder", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "atm.caller" in loaded and "hashlib" not in loaded
