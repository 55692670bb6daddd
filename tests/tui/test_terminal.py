import os
import pty
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress

import pytest

from tests.tui.picture import picture
from tests.world import ATM, need, until


def test_in_a_real_terminal(dev):
    tmux = need(shutil.which("tmux"), "tmux")
    dev.send("builder", "Fix the build\x1b]2;hijacked\x07", "--task-id", "T-1")
    with tempfile.TemporaryDirectory() as short:  # a socket's path has a small limit

        def run(*words):
            command = [tmux, "-u", "-f", "/dev/null", "-S", f"{short}/socket", *words]
            options = {"env": dev.environment("team-lead"), "cwd": dev.project, "capture_output": True}
            return subprocess.run(command, text=True, check=True, **options).stdout

        def sees(text):
            until(lambda: text in run("capture-pane", "-p"))

        run("new-session", "-d", "-x", "80", "-y", "24", f"{shlex.quote(ATM)} top; echo ended with $?; read _")
        try:
            sees("Fix the build\\x1b]2;")
            assert "hijacked" not in run("display-message", "-p", "#{pane_title}")
            run("send-keys", "r")
            sees("Reply to builder")
            run("send-keys", "Thanks " * 20, "C-s")  # in one burst, as over a slow link
            sees("Traffic")
            assert dev.texts("builder")[-1] == "Thanks " * 20
            run("send-keys", "q")
            sees("ended with 0")
        finally:
            run("kill-server")


@pytest.mark.parametrize("old", [False, True])
def test_a_person_in_another_window_is_called_and_can_jump_to_a_member(dev, old):
    tmux = need(shutil.which("tmux"), "tmux")
    if old:  # in 3.2, `display-message -c` takes no value
        (shim := dev.folder / "tmux").write_text(
            f'#!/bin/sh\n[ "$2 $3" != "display-message -c" ] || {{ echo usage >&2; exit 1; }}\nexec {tmux} "$@"\n'
        )
        shim.chmod(0o700)
        dev.env["PATH"] = f"{dev.folder}:{dev.env['PATH']}"
    screen, terminal = pty.openpty()
    drawn = bytearray()

    def watch():
        # It closes the file itself. Else it could read on under the same number, from the next test's terminal.
        with suppress(OSError), open(screen, "rb", buffering=0) as output:
            while data := output.read(65536):
                drawn.extend(data)

    with tempfile.TemporaryDirectory() as short:
        command = [tmux, "-u", "-f", "/dev/null", "-S", f"{short}/socket"]

        def run(*words):
            options = {"env": dev.environment(), "cwd": dev.project, "capture_output": True}
            return subprocess.run([*command, *words], text=True, check=True, **options).stdout

        def sees(text):
            until(lambda: text in run("capture-pane", "-p", "-t", "atm-dev:0"))

        run("new-session", "-d", "-s", "atm-dev", ATM, "top")
        try:
            # builder's hooks say that it sits at a permission prompt.
            hook = """printf '{"session_id": "s", "hook_event_name": "%s", "tool_name": "Bash"}' $e | atm hook claude"""
            script = f"for e in SessionStart UserPromptSubmit PermissionRequest; do {hook}; done >/dev/null; read _"
            run("new-window", "-n", "builder", "env", "ATM_IDENTITY=builder", "sh", "-c", script)
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
            dev.spawn([*command, "attach", "-t", "atm-dev"], env={"TERM": "xterm"}, **streams)
            threading.Thread(target=watch, daemon=True).start()
            until(lambda: run("list-clients"))
            sees("builder is blocked: ")
            os.utime(dev.root / "sessions" / "s.state", (moment := time.time() - 40, moment))
            until(lambda: b"atm: a member is blocked" in drawn and b"\a" in drawn)

            run("send-keys", "-t", "atm-dev:0", "w")  # the first screen is covered
            sees("Write as human@dev")
            drawn.clear()
            dev.atm("ask", "human", "#(touch pwned) %H?", "--no-wait", who="reviewer")
            until(lambda: b"atm: reviewer asks you a question" in drawn and b"\a" in drawn)
            assert not (dev.project / "pwned").exists()

            run("select-window", "-t", "atm-dev:0")
            run("send-keys", "-t", "atm-dev:0", "Escape")
            sees("reviewer asks: #(touch pwned) %H?")
            drawn.clear()  # a message from tmux would keep this terminal from showing the new question
            dev.atm("ask", "human", "And this?", "--no-wait", who="team-lead")
            until(lambda: b"\a" in drawn and b"And this?" in drawn)
            assert b"See atm top" not in drawn
            run("send-keys", "-t", "atm-dev:0", "Tab")
            sees("Go to its window")
            run("send-keys", "-t", "atm-dev:0", "Down", "g")
            until(lambda: run("display-message", "-p", "-t", "atm-dev:", "#{window_name}") == "builder\n")
        finally:
            run("kill-server")
            os.close(terminal)


def test_the_picture_can_be_drawn_again(world):
    svg = picture(world)
    assert "Sunday" in svg and 'url("http' not in svg


def test_without_a_terminal_it_prints_the_status_once(dev):
    assert dev.atm("top").stdout == dev.atm("status").stdout
    assert [each["name"] for each in dev.json("top")["members"]] == ["team-lead", "builder", "reviewer"]


def test_a_missing_extra_is_named(dev):
    process = dev.python(
        "import sys; sys.modules['textual'] = None; from atm.cli.main import run; run()", "top", real=True
    )
    assert "uv tool install --reinstall" in process.communicate()[1] and process.returncode == 2
