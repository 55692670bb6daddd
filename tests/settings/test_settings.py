import json
import os
import shutil
import subprocess
import tomllib

import pytest

from tests.world import REPOSITORY

LEAD = "team-lead"


def test_precedence_and_where_each_value_came_from(dev):
    user = dev.user_settings(
        '[atm]\ndefault_team = "other"\nack_policy = "all"\n[atm.limits]\nmax_open = 1\nmax_per_minute = 9\n'
        'retention = "1d"\n[atm.aliases]\nB = "reviewer"\nr = "reviewer"'
    )
    dev.settings('[atm.limits]\nmax_open = 2\nretention = "2d"\n[atm.aliases]\nb = "builder"\n[other_tool]\nx = 1')
    nested = dev.project / "a" / "b"
    nested.mkdir(parents=True)
    found = dev.json("config", cwd=nested, env={"ATM_LIMITS__MAX_OPEN": "3"})
    settings, sources, project = found["settings"], found["sources"], str(dev.project / ".atm.toml")
    assert (settings["default_team"], settings["ack_policy"]) == ("dev", "all") and "warnings" not in found
    assert settings["aliases"] == {"b": "builder", "r": "reviewer"}
    limits = ("max_open", "retention", "max_per_minute", "max_reply_chain")
    assert [settings["limits"][key] for key in limits] == [3, "2d", 9, 32]
    assert [sources.get(f"limits.{key}") for key in limits] == ["ATM_LIMITS__MAX_OPEN", project, str(user), None]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("ack_policy = ", "line 3"),
        ('ack_policy = "some"', "atm.ack_policy"),
        ("[atm.limits]\nmax_open = true", "atm.limits.max_open"),
        ("[atm.limits]\nmax_body_bytes = 99999999999999", "atm.limits.max_body_bytes"),
        ('[atm.aliases]\nx = "../y"', "atm.aliases.x"),
        ('[atm.aliases]\nx = "a"\nX = "b"', "twice"),
        ('[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = []', "post_send_hooks.0.command"),
        ("post_send_hook_members = []", "retired"),
        ("x = " + "[" * 100_000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_the_place(dev, text, says):
    dev.settings(text)
    error = dev.atm("send", "builder", "hi", who=LEAD, status=2).stderr
    assert str(dev.project / ".atm.toml") in error and says in error and dev.records("builder") == []


def test_a_bad_variable_is_named(dev):
    assert "ATM_LOG" in dev.atm("teams", env={"ATM_LOG": "loud"}, status=2).stderr


def test_unknown_and_user_only_keys_warn_every_time(dev):
    dev.settings('ack_polcy = "all"\nhook_trust = "approved"\n[atm.relay]\nmachine = "x"')
    for _ in range(2):
        found = dev.json("config")
        assert "Did you mean ack_policy?" in found["warnings"][0] and len(found["warnings"]) == 3
        assert (found["settings"]["hook_trust"], found["settings"]["relay"]) == ("owner", {})


def test_a_worktree_uses_the_main_trees_file(dev):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "x"], ["worktree", "add", "../tree"]):
        subprocess.run([*git, *words], cwd=dev.project, env=dev.env, check=True, capture_output=True)
    dev.settings('[atm.aliases]\nb = "builder"')
    assert dev.json("alias", cwd=dev.folder / "tree")["aliases"] == {"b": "builder"}


def test_editing_an_alias_keeps_what_a_person_wrote(dev):
    path = dev.project / ".atm.toml"
    text = b'# ours\r\n[atm]\r\ndefault_team = "dev"  # why\r\n'
    text += b'\r\n[atm.aliases]\r\nz = "builder"\r\n\r\n[tool]\r\nx = 1\r\n'
    path.write_bytes(text)
    dev.atm("alias", "set", "r", "reviewer")
    dev.atm("alias", "set", "g", "ghost", status=3)
    dev.atm("alias", "set", "builder", "reviewer", status=2)
    assert dev.json("alias")["aliases"] == {"r": "reviewer", "z": "builder"}
    dev.atm("alias", "remove", "R")
    dev.atm("alias", "remove", "r", status=3)
    assert path.read_bytes() == text


def test_an_edit_within_one_clock_tick_takes_effect_at_once(dev):
    dev.atm("teams", "add-member", "dev", "bui1der")
    user = dev.user_settings('[atm.aliases]\nu = "builder"')
    dev.settings('[atm.aliases]\np = "builder"')
    for path, alias in ((user, "u"), (dev.project / ".atm.toml", "p")):
        assert dev.json("send", alias, "hi", who=LEAD)["agent"] == "builder"
        before = path.stat()
        path.write_text(path.read_text().replace("builder", "bui1der"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert dev.json("send", alias, "hi", who=LEAD)["agent"] == "bui1der"
    dev.atm("send", "p", "too long", who=LEAD, env={"ATM_LIMITS__MAX_BODY_BYTES": "3"}, status=2)


def test_a_damaged_or_unwritable_cache_changes_no_result(dev):
    dev.settings('[atm.aliases]\nb = "builder"')
    expected = dev.json("config")
    cache = dev.home / ".cache" / "atm"
    [entry] = cache.iterdir()
    good = entry.read_bytes()
    for content in (good.replace(b"builder", b"someone"), good[:50], b"\xff"):
        entry.write_bytes(content)
        assert dev.json("config") == expected
    shutil.rmtree(cache)
    cache.touch()
    assert dev.json("config") == expected


def test_the_examples_in_config_load_and_work(world):
    examples = REPOSITORY / "config"
    world.atm("init", "dev")
    world.atm("init", "quality", "tester")
    shutil.copy(examples / "atm.toml", world.project / ".atm.toml")
    shutil.copy(examples / "config.json", world.team() / "config.json")
    shutil.copytree(examples / "hooks", world.project / "hooks")
    world.user_settings((examples / "config.toml").read_text())
    fake = world.folder / "bin" / "notify-send"
    fake.parent.mkdir()
    fake.write_text(f'#!/bin/sh\necho "$@" > {world.folder}/notified\n')
    fake.chmod(0o755)
    env = {"PATH": f"{fake.parent}:{world.env['PATH']}"}
    run = world.atm("send", "lead,qa,reviewers", "hi", "--task-id", "T-1", who="builder", env=env)
    assert run.stderr == ""
    journal = [json.loads(line)["to"] for line in (world.project / "atm-journal.jsonl").read_text().splitlines()]
    assert journal == ["team-lead@dev", "tester@quality", "reviewer@dev"]
    assert "builder@dev" in (world.folder / "notified").read_text()


@pytest.mark.parametrize(
    "text", ['atm.default_team = "dev"\nother = 1\n', 'atm = { default_team = "dev" }\nother = 1\n']
)
def test_an_alias_edit_changes_the_meaning_of_no_other_line(dev, text):
    (path := dev.project / ".atm.toml").write_text(text)
    dev.atm("alias", "set", "b", "builder")
    assert tomllib.loads(path.read_text()) == {"atm": {"default_team": "dev", "aliases": {"b": "builder"}}, "other": 1}
