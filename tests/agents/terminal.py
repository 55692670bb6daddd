"""A real tmux server on a private socket."""

import shutil
import subprocess
import time

from tests.world import need, until


class Tmux:
    def __init__(self, world, prefix=(), env=None):
        need(shutil.which("tmux"), "tmux")
        self.world, self._prefix = world, prefix
        self._env = world.environment(env={"LANG": "C.UTF-8"} | (env or {}))
        self._socket = world.folder / "tmux"
        # In the foreground, so that the world ends it like any other process.
        world.spawn([*prefix, "tmux", "-S", self._socket, "-f", "/dev/null", "-D"], env=self._env)
        until(lambda: self._try("set", "-g", "remain-on-exit", "on").returncode == 0)  # its socket is there sooner

    def run(self, *words):
        done = self._try(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _try(self, *words):
        command = [*self._prefix, "tmux", "-S", self._socket, *words]
        return subprocess.run(command, env=self._env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def pane(self, *command, env=None):
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        place = ["-x", "140", "-y", "50", "-c", self.world.project]
        made = self.run("new-session", "-d", "-P", "-F", "#{pane_id}", *place, "env", *settings, *command)
        return Pane(self, made.strip())


class Pane:
    def __init__(self, tmux, id):
        self.tmux, self.id = tmux, id

    def screen(self):
        return self.tmux.run("capture-pane", "-p", "-t", self.id)

    def until(self, text):
        try:
            until(lambda: text in self.screen(), 120)
        except AssertionError:
            raise AssertionError(f"{text!r} never showed:\n{self.screen()}") from None

    def type(self, text):
        self.tmux.run("send-keys", "-t", self.id, "-l", text)

    def press(self, *keys):
        self.tmux.run("send-keys", "-t", self.id, *keys)

    def enter_until(self, taken, seconds=60):
        """Press Enter until `taken` holds. One that comes too soon, or while the client starts, is lost."""

        def tried():
            time.sleep(1)
            return taken() or self.press("Enter")

        until(tried, seconds)
