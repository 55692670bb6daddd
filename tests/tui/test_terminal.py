import shlex
import shutil
import subprocess
import tempfile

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


def test_without_a_terminal_it_prints_the_status_once(dev):
    assert dev.atm("top").stdout == dev.atm("status").stdout
    assert [each["name"] for each in dev.json("top")["members"]] == ["team-lead", "builder", "reviewer"]


def test_a_missing_extra_is_named(dev):
    process = dev.python("import sys; sys.modules['textual'] = None; from atm.cli.main import run; run()", "top")
    assert "pip install '.[top]'" in process.communicate()[1] and process.returncode == 2
