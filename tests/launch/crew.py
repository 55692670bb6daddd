"""A git repository, stand-in clients on PATH, and a tmux server that only this world can reach."""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.world import need, until


class Crew:
    def __init__(self, world):
        need(shutil.which("tmux"), "tmux")
        self.world, self.bin = world, world.folder / "bin"
        self.bin.mkdir()
        for client in ("claude", "codex", "gemini"):
            (self.bin / client).write_text(f"#!{sys.executable}\n{Path(__file__).with_name('stand_in.py').read_text()}")
            (self.bin / client).chmod(0o755)
        self._sockets = tempfile.TemporaryDirectory(prefix="atm-")  # a socket's path must be short
        world.env |= {"PATH": f"{self.bin}:{world.env['PATH']}", "TMUX_TMPDIR": self._sockets.name, "LANG": "C.UTF-8"}
        # `top` is most of what starting a team costs. With this for its library, it only keeps its window open.
        (self.bin / "textual.py").write_text("import signal\nsignal.pause()\n")
        world.env["PYTHONPATH"] = str(self.bin)
        self.repository(world.project)

    def with_real_top(self):
        del self.world.env["PYTHONPATH"]
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with suppress(psutil.Error):
                for each in (*process.children(), process):
                    each.kill()
        self._sockets.cleanup()

    def processes(self, *words):
        """All that were started from this world, or those with these words in their command line."""
        found = psutil.process_iter(["environ", "status", "cmdline", "ppid"])  # at once, since any of them may exit
        ours = [each for each in found if (each.info["environ"] or {}).get("TMUX_TMPDIR") == self._sockets.name]
        ours = [each for each in ours if set(words) <= set(each.info["cmdline"] or ())]
        return [each for each in ours if each.info["status"] != psutil.STATUS_ZOMBIE]

    def repository(self, folder):
        folder.mkdir(exist_ok=True)
        self.git("init", "-q", "-b", "main", cwd=folder)
        self.git("commit", "-q", "--allow-empty", "-m", "start", cwd=folder)
        return folder

    def git(self, *words, cwd=None):
        return self._run("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words, cwd=cwd)

    def tmux(self, *words, check=True):
        return self._run("tmux", *words, check=check)

    def windows(self):
        return self.tmux("list-windows", "-a", "-F", "#{session_name} #{window_name}", check=False).splitlines()

    def does(self, name, words):
        (self.bin / f"{name}.does").write_text(words)

    def starts(self, name):
        log = self.bin / f"{name}.log"
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def told(self, name):
        """What the member's latest start hook said."""
        path = self.bin / f"{name}.told"
        return until(lambda: path.exists() and path.read_text())

    def member(self, name):
        return next(each for each in self.world.json("status")["members"] if each["name"] == name)

    def crash(self, name):
        (self.bin / f"{name}.told").unlink(missing_ok=True)
        psutil.Process(self.starts(name)[-1]["pid"]).kill()

    def _run(self, *command, cwd=None, check=True):
        place = {"cwd": cwd or self.world.project, "env": self.world.env}
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **place)
        assert not (check and done.returncode), done.stderr
        return done.stdout


def states(result):
    return {each["name"]: each["state"] for each in result["members"]}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
