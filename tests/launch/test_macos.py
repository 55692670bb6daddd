"""What psutil does on macOS, simulated. None of this has run on macOS itself."""

import os
import subprocess
import types

import psutil

from atm.agents.sessions import processes
from tests.launch.crew import is_gone, states
from tests.world import until

# Loaded by every Python that is given its folder.
PSUTIL = """import psutil

def as_on_macos(real, is_environ):
    def method(self):
        if self._proc.name() == "unreadable":
            raise SystemError("returned a result with an exception set")
        return {} if is_environ and self._proc.name() == "sh" else real(self)
    return method

psutil.Process.cmdline = as_on_macos(psutil.Process.cmdline, False)
psutil.Process.environ = as_on_macos(psutil.Process.environ, True)
"""


def on_macos(world):
    (folder := world.folder / "macos").mkdir()
    (folder / "sitecustomize.py").write_text(PSUTIL)
    return {"PYTHONPATH": str(folder)}


def test_a_process_keeps_its_key_when_the_clock_is_corrected(monkeypatch):
    shift = [0]

    def create_time(_, monotonic=False):
        return 1_798_000_000.5 + (0 if monotonic else shift[0])

    monkeypatch.setattr(psutil._psplatform.Process, "create_time", create_time)
    monkeypatch.setattr(processes, "sys", types.SimpleNamespace(platform="darwin"))
    before = processes.find(os.getpid()).key
    shift[0] = 1
    assert processes.find(os.getpid()).key == before == f"process.{os.getpid()}.Dec230426402026"


def test_a_client_whose_command_line_cannot_be_read_is_still_running(monkeypatch):
    def cmdline(_):
        raise SystemError

    key = processes.find(os.getpid()).key
    monkeypatch.setattr(psutil.Process, "cmdline", cmdline)
    assert processes.find(os.getpid()).key == key


def test_down_skips_what_it_cannot_read_and_finds_a_shell_with_a_hidden_environment(world, crew):
    (world.folder / "unreadable").symlink_to("/bin/sleep")
    stranger = world.spawn([world.folder / "unreadable", "600"])
    world.atm("up", "builder=codex")
    # An orphan in a session of its own, as a client leaves a background command.
    loop = "sh -c 'while :; do sleep 600; done' >/dev/null 2>&1 & echo $!"
    env = crew.starts("builder")[0]["env"]
    shell = int(subprocess.check_output(loop, shell=True, env=env, start_new_session=True))
    until(psutil.Process(shell).children)
    assert states(world.json("down", env=on_macos(world)))["builder"] == "stopped"
    assert is_gone(shell) and stranger.poll() is None
