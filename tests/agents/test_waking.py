"""Presence, delivery, identity and nudges, with a stand-in client and a real tmux."""

import json
import os
import shlex
import sys
import time
from pathlib import Path

import pytest

from tests.agents.hooks import findings, hook, payload, presence, said, unread
from tests.agents.terminal import Tmux
from tests.world import message, until

NUDGE = "atm: you have new mail."
PROMPT = " > {}\n workspace"
DIALOG = f" > {NUDGE}\n╭──────────╮\n│ Allow? y │\n╰──────────╯"


class StandIn:
    def __init__(self, world, client, name="first"):
        self.world, self.client, self.name = world, client, name
        self.folder = world.folder / name
        self.folder.mkdir()
        self.program = self.folder / client
        self.program.write_text(f"#!{sys.executable}\n{Path(__file__).with_name('stand_in.py').read_text()}")
        self.program.chmod(0o700)
        self.show(PROMPT)

    def start(self, *words, who="builder"):
        self.process = self.world.spawn([self.program, *words], who=who)
        return self

    def run(self, command):
        (self.folder / "next").write_text(command)
        (self.folder / "next").rename(self.folder / "job")
        until(lambda: not (self.folder / "job").exists())
        return self.read("output")

    def hook(self, moment, session=None):
        given = shlex.quote(payload(self.client, moment, session or self.name))
        return self.run(f"echo {given} | atm hook {self.client}")

    def show(self, screen):
        (self.folder / "next-screen").write_text(screen)
        (self.folder / "next-screen").rename(self.folder / "screen")

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""


def send(world, text="hello", *words, **options):
    return world.json("send", "builder", text, *words, who="team-lead", **options)


def skipped(world):
    return " ".join(each["message"] for each in world.audit() if each["outcome"] == "skipped")


def test_presence_and_delivery_follow_the_client(dev):
    assert send(dev)["delivery"] == "stored"
    client = StandIn(dev, "claude").start()
    client.hook("start")
    assert (presence(dev), send(dev)["delivery"]) == ("idle", "live")
    assert send(dev, "later", "--no-wake")["delivery"] == "hooked"
    client.hook("prompt")
    client.hook("tool")
    os.utime(dev.root / "sessions" / "first.state", (0, time.time() - 600))  # a long tool call
    assert (presence(dev), send(dev, "now", "--require-live")["delivery"]) == ("busy", "hooked")
    client.process.kill()
    until(lambda: presence(dev) == "offline")
    send(dev, "refused", "--require-live", status=2)
    assert unread(dev) == ["now"]
    assert "builder@dev" in findings(dev)["ATM_MAIL_UNHEARD"]["message"]


def test_with_no_waker_a_hooks_word_runs_out(dev):
    said(dev, "prompt", "codex")
    state = dev.root / "sessions" / "session-1.state"
    os.utime(state, (0, time.time() - 600))
    assert (presence(dev), send(dev)["delivery"]) == ("busy", "hooked")
    send(dev, "refused", "--require-live", status=2)
    os.utime(state, (0, time.time() - 3600))
    assert (presence(dev), send(dev)["delivery"]) == ("offline", "stored")


def test_claude_is_rung_for_mail_that_waited_on_hold(dev):
    StandIn(dev, "claude").start().hook("start")
    dev.atm("hold", "on", who="builder")
    bell = dev.root / "sessions" / "first.bell"
    before = bell.read_text()
    assert "paused" in send(dev)["warnings"][0]
    dev.atm("hold", "off", who="builder")
    until(lambda: bell.read_text() != before)


def test_codex_gets_one_fixed_nudge_however_much_mail_comes(dev):
    client = StandIn(dev, "codex").start()
    client.hook("turn end")
    dev.append("builder", *(message(f"secret {at}") for at in range(20)))
    until(lambda: "nudged" in [each["outcome"] for each in dev.audit()])
    # The sender can find no `codex`, as in a sandbox: the recipient's side does the waking.
    until(lambda: send(dev)["delivery"] == "live")
    assert client.read("queued") == f"queue --thread first --message {NUDGE}\n"
    client.hook("prompt")
    client.hook("turn end")
    dev.append("builder", message("again"))
    until(lambda: client.read("queued").count("\n") == 2)


def test_a_failed_nudge_is_not_reported_as_one(dev):
    client = StandIn(dev, "codex").start()
    (client.folder / "broken").touch()
    client.hook("turn end")

    def warning():
        sent = send(dev)
        assert sent["delivery"] == "hooked"
        return sent.get("warnings")

    assert "not woken yet: `codex queue` gave status 1: no such thread" in until(warning)[0]
    assert "no such thread" in findings(dev)["ATM_NOT_WOKEN"]["message"]


@pytest.mark.parametrize("mode", ["app-server", "exec"])
def test_a_codex_with_nobody_attached_is_not_nudged(dev, mode):
    client = StandIn(dev, "codex").start(mode)
    client.hook("turn end")
    assert send(dev)["delivery"] == "hooked"
    assert "nothing can wake" in findings(dev)["ATM_NOT_WOKEN"]["message"]
    assert client.read("queued") == ""


def test_tmux_types_only_into_an_empty_prompt(dev):
    client = StandIn(dev, "gemini")
    client.show(DIALOG)
    pane = Tmux(dev).pane(client.program, env={"ATM_IDENTITY": "builder"})
    pane.until("Allow?")
    client.hook("turn end")

    def refused(reason):
        dev.append("builder", message("! rm -rf"))
        until(lambda: reason in skipped(dev))

    refused("dialog")
    pane.type("half")
    client.show(PROMPT)
    pane.until("> half")
    refused("draft")
    pane.tmux.run("copy-mode", "-t", pane.id, ";", "run-shell", "true")
    refused("copy mode")
    assert client.read("keys") == "half"
    pane.press("-X", "cancel")
    pane.press("C-x")
    until(lambda: send(dev)["delivery"] == "live")
    assert client.read("keys") == f"half\x18{NUDGE}<submit>"


def test_tmux_never_types_into_a_shell(dev):
    client = StandIn(dev, "gemini")
    pane = Tmux(dev).pane("bash", "--norc", env={"ATM_IDENTITY": "builder", "PS1": "ready "})
    pane.until("ready")
    pane.type(f"{client.program} </dev/null & printf '\\n > Type your message or @path/to/file\\n'\n")
    client.hook("turn end")
    dev.append("builder", message())
    until(lambda: "another program has its tmux pane" in skipped(dev))
    assert NUDGE not in pane.screen()


def test_a_tmux_that_fails_is_reported(dev):
    client = StandIn(dev, "gemini")
    (client.folder / "tmux").write_text("#!/bin/sh\nexit 1\n")
    (client.folder / "tmux").chmod(0o700)
    env = {"PATH": f"{client.folder}:{dev.env['PATH']}", "TMUX": f"{client.folder}/none,1,0", "TMUX_PANE": "%0"}
    dev.spawn([client.program], who="builder", env=env)
    client.hook("turn end")
    assert send(dev)["delivery"] == "hooked"
    until(lambda: "gave status 1" in skipped(dev))


def test_two_sessions_on_one_name_are_warned_about(dev):
    StandIn(dev, "claude").start().hook("start")
    assert "also in use by claude session first" in dev.atm("run", "builder", "--", "true").stderr
    assert "also in use" in StandIn(dev, "gemini", "second").start().hook("start")
    assert "2 live sessions" in findings(dev)["ATM_NAME_SHARED"]["message"]


def test_a_client_that_an_agent_started_does_not_take_its_mail(dev):
    parent, child = StandIn(dev, "claude").start(), StandIn(dev, "codex", "child")
    teammate = StandIn(dev, "claude", "teammate").start("--agent-name", "worker")
    parent.hook("prompt")
    dev.send("builder", "for the parent")
    (parent.folder / "next").write_text(f"exec {child.program}")
    (parent.folder / "next").rename(parent.folder / "job")
    try:
        assert child.hook("prompt") == teammate.hook("prompt") == ""
    finally:
        (child.folder / "job").write_text('rm "%s"; kill $PPID' % (child.folder / "job"))
    until(lambda: not (parent.folder / "job").exists())
    assert "for the parent" in parent.hook("tool")


def test_a_join_outlasts_a_new_session_id_but_not_the_process(dev):
    client = StandIn(dev, "gemini").start(who=None)
    assert client.hook("start") == ""
    assert "now reviewer@dev" in client.run("atm join reviewer")
    assert "you are reviewer" in client.hook("tool")
    assert "you are reviewer" in client.hook("start", session="cleared")
    assert "ATM_NAME_SHARED" not in findings(dev)
    assert "reviewer" in client.run("sh -c 'atm whoami'")
    assert "builder" in client.run("atm run builder -- sh -c 'atm whoami; true'")
    client.process.kill()
    until(lambda: not list((dev.root / "joined").iterdir()))


@pytest.mark.parametrize(("client", "variable"), [("claude", "CLAUDE_CODE_SESSION_ID"), ("codex", "CODEX_SESSION_ID")])
def test_join_beats_an_inherited_identity_and_survives_compaction(dev, client, variable):
    said(dev, "prompt", client)
    dev.send("reviewer", "for reviewer")
    dev.atm("join", "reviewer", who="builder", env={variable: "session-1"})
    assert dev.json("whoami", who="builder", env={variable: "session-1"})["agent"] == "reviewer"
    assert dev.json("whoami", who="builder", env={variable: "another"})["agent"] == "builder"
    assert "for reviewer" in said(dev, "tool", client)
    assert "you are reviewer" in said(dev, "start", client, keys={"source": "compact"})
    assert (presence(dev), presence(dev, "reviewer")) == ("offline", "busy")


def test_run_and_join_refuse_clearly(dev):
    assert "atm run" in dev.atm("join", "builder", status=2).stderr
    assert "Did you mean builder" in dev.atm("run", "bulder", "--", "true", status=3).stderr
    assert "no command" in dev.atm("run", "builder", status=2).stderr
    assert "cannot run" in dev.atm("run", "builder", "--", "./absent", status=2).stderr
    dev.atm("hold", "maybe", who="builder", status=2)


def test_run_sets_the_identity_and_keeps_codex_off_its_daemon(dev):
    (codex := dev.folder / "codex").write_text('#!/bin/sh\necho "$ATM_IDENTITY@$ATM_TEAM/$CODEX_SESSION_ID $*"; exit 7')
    codex.chmod(0o700)
    ran = dev.atm("run", "BUILDER@dev", "--", codex, "--help", who="reviewer", env={"CODEX_SESSION_ID": "x"}, status=7)
    assert ran.stdout == "builder@dev/ --no-daemon --help\n"
    assert "atm setup codex" in ran.stderr


def test_a_session_is_forgotten_after_a_month(dev):
    for session in ("old", "recent"):
        dev.atm("join", "builder", env={"CODEX_SESSION_ID": session})
        said(dev, "prompt", "codex", session=session)
    for path in [*dev.root.glob("sessions/old.*"), *dev.root.glob("joined/*")]:
        os.utime(path, (0, time.time() - 31 * 86400))
    said(dev, "start", session="new")
    left = {path.name.partition(".")[0] for path in dev.root.glob("sessions/*")}
    assert left == {"recent", "new"} and [path.name for path in dev.root.glob("joined/*")] == ["recent"]


def test_an_idle_agent_is_found_again_after_a_restore(dev):
    StandIn(dev, "claude").start().hook("start")
    dev.atm("teams", "backup", "dev")
    dev.team().rename(dev.folder / "lost")
    dev.atm("teams", "restore", "dev")
    until(lambda: presence(dev) == "idle")


def test_a_hook_that_outlives_its_client_does_not_bring_the_member_back(dev):
    client = StandIn(dev, "codex").start()
    client.hook("prompt")
    client.process.kill()
    until(lambda: presence(dev) == "offline")
    hook(dev, "turn end", "codex", session="first")
    assert presence(dev) == "offline"


def test_a_dialog_that_fires_no_hook_blocks_the_member(dev):
    client = StandIn(dev, "claude").start()
    client.hook("prompt")
    (folder := dev.home / ".claude" / "sessions").mkdir(parents=True)
    for status, expected in (("waiting", "blocked"), ("busy", "busy")):
        own_word = {"status": status, "statusUpdatedAt": time.time_ns() // 1_000_000}
        (folder / f"{client.process.pid}.json").write_text(json.dumps(own_word))
        until(lambda: presence(dev) == expected, 30)  # noqa: B023
