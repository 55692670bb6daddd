"""Run atm's entry point in a child forked from a process that has already imported atm.

Starting Python and importing is nine tenths of a short command. The child has its own environment, folder, standard
streams and exit status, and shares nothing with the commands before it.
"""

import gc
import importlib
import os
import pickle
import pkgutil
import selectors
import signal
import socket
import subprocess
import sys
import time
import traceback

_LARGEST_INPUT = 8192  # any pipe holds this much, so it can be written before the command starts
_READ_AT_START = ("PYTHON", "LC_", "LANG", "LD_")  # Python reads these variables once
_NOT_LOADED = ("atm.__main__", "atm.mcp", "atm.tui")  # few commands need them, and they would slow every fork


class Warm:
    """The test's end. It runs one command at a time."""

    def __init__(self, home):
        self.home = home
        self.process = None

    @staticmethod
    def can_run(env, input):
        names = [os.fsdecode(name) for name, value in env.items() if value != "C.UTF-8"]  # Python's own fallback
        return len(input) <= _LARGEST_INPUT and not any(name.startswith(_READ_AT_START) for name in names)

    def run(self, command, *, env, cwd, input, timeout):
        """As `subprocess.run`, with the output captured."""
        if not self.process:
            self._start()
        (stdin, feed), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
        os.write(feed, input)
        os.close(feed)
        socket.send_fds(self.socket, [b"."], [stdin, stdout, stderr])
        for fd in (stdin, stdout, stderr):
            os.close(fd)
        self.socket.sendall(pickle.dumps((command, env, os.path.abspath(cwd))))
        pid = pickle.load(self.replies)
        try:
            printed = _read_to_the_end([out, err], command, timeout)
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        finally:
            os.close(out)
            os.close(err)
            status = pickle.load(self.replies)
        return subprocess.CompletedProcess(command, status, *printed)

    def stop(self):
        if self.process:
            self.replies.close()
            self.socket.close()
            self.process.wait()

    def _start(self):
        self.socket, theirs = socket.socketpair()
        self.replies = self.socket.makefile("rb")
        env = {"HOME": str(self.home), "ATM_HOME": str(self.home)}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                env=env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )


def _read_to_the_end(fds, command, timeout):
    found, deadline = {fd: bytearray() for fd in fds}, time.monotonic() + timeout
    with selectors.DefaultSelector() as selector:
        for fd in fds:
            selector.register(fd, selectors.EVENT_READ)
        while selector.get_map():
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(command, timeout)
            for key, _ in selector.select(deadline - time.monotonic()):
                if data := os.read(key.fd, 65536):
                    found[key.fd] += data
                else:
                    selector.unregister(key.fd)
    return [bytes(each) for each in found.values()]


def _load(package):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if module.name not in _NOT_LOADED:
            loaded = importlib.import_module(module.name)
            if module.ispkg:
                _load(loaded)


def _serve(connection):
    _load(importlib.import_module("atm"))
    gc.freeze()
    test = os.getppid()
    os.getppid = lambda: test  # hooks know a client by it, so it must be the same as for a real command
    requests = connection.makefile("rb")
    while fds := socket.recv_fds(connection, 1, 3)[1]:
        request = pickle.load(requests)
        if not (pid := os.fork()):
            requests.close()
            connection.close()
            os._exit(_command(fds, *request))
        for fd in fds:
            os.close(fd)
        connection.sendall(pickle.dumps(pid))
        connection.sendall(pickle.dumps(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


def _command(fds, command, env, cwd):
    try:
        for standard, fd in enumerate(fds):
            os.dup2(fd, standard)
            os.close(fd)
        os.chdir(cwd)
        del os.environ["HOME"], os.environ["ATM_HOME"]  # what is left, Python itself has set
        os.environ.update({os.fsdecode(name): os.fsdecode(value) for name, value in env.items()})
        time.tzset()
        sys.argv = [os.fsdecode(word) for word in command]
        sys.modules["atm.cli.main"].run()
    except SystemExit as ended:
        return ended.code
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
