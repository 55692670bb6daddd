"""Run atm's entry point, or `python -c`, in a child forked from a process that has already imported atm.

Starting Python and importing is most of a short command. The child has its own environment, folder, standard streams
and exit status, and shares nothing with the commands before it.
"""

import atexit
import gc
import importlib
import os
import pickle
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
import types
from contextlib import suppress

_READ_AT_START = ("PYTHON", "LC_", "LANG", "LD_")  # Python reads these variables once
_NOT_LOADED = ("atm.__main__", "atm.mcp", "atm.tui")  # few commands need them, and they would slow every fork


class Warm:
    """The test's end of a warm process, which starts when it is first needed. Threads may share it."""

    def __init__(self, home, *more_modules):
        self.home, self.more_modules = home, more_modules
        self.process, self.lock = None, threading.Lock()

    @staticmethod
    def suits(env):
        names = [os.fsdecode(name) for name, value in env.items() if value != "C.UTF-8"]  # Python's own fallback
        if "PYTHONPATH" in names and not os.path.exists(f"{env['PYTHONPATH']}/sitecustomize.py"):
            names.remove("PYTHONPATH")
        return not any(name.startswith(_READ_AT_START) for name in names)

    def fork(self, fds, *request):
        """Returns the child's pid, and a socket on which its exit status will come."""
        ours, theirs = socket.socketpair()
        with self.lock, theirs:
            if not self.process:
                self._start()
            socket.send_fds(self.socket, [b"."], [theirs.fileno(), *fds])
        ours.sendall(pickle.dumps(request))
        return _number_from(ours), ours

    def stop(self):
        if self.process:
            self.socket.close()
            self.process.wait()

    def _start(self):
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno()), *self.more_modules],
                env={"HOME": str(self.home), "ATM_HOME": str(self.home)},
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )


class Forked(subprocess.Popen):
    """A `Popen` whose child comes from a warm process. All three of its streams must be given."""

    def __init__(self, warm, command, **options):
        self.warm = warm
        super().__init__(command, **options)

    def _execute_child(self, command, _program, _before, _close, _pass, cwd, env, _info, _flags, _shell, *rest):
        fds = stdin, _, _, stdout, _, stderr = rest[:6]
        self.pid, self.ending = self.warm.fork([stdin, stdout, stderr], command, env, os.path.abspath(cwd))
        self._close_pipe_fds(*fds)

    def poll(self):
        return self._status(0)

    def wait(self, timeout=None):
        if self._status(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _status(self, timeout):
        if self.returncode is None and select.select([self.ending], [], [], timeout and max(timeout, 0))[0]:
            with self.ending:
                self.returncode = _number_from(self.ending)
        return self.returncode


def _number_from(connection):
    return int(connection.recv(12, socket.MSG_WAITALL))


def _tell(connection, number):
    with suppress(OSError):  # nobody waits for it any more
        connection.sendall(b"%12d" % number)


def _load(package):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if module.name not in _NOT_LOADED:
            loaded = importlib.import_module(module.name)
            if module.ispkg:
                _load(loaded)


def _serve(requests):
    test = os.getppid()
    os.getppid = lambda: test  # hooks know a client by it, so it must be the same as for a real command
    running, (woken, wake) = {}, socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if woken in select.select([requests, woken], [], [])[0]:
            woken.recv(4096)
            _report_ended(running)
            continue
        if not (received := socket.recv_fds(requests, 1, 4)[1]):
            return
        connection, fds = socket.socket(fileno=received[0]), received[1:]
        with connection.makefile("rb") as file:
            request = pickle.load(file)
        if not (pid := os.fork()):
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in (requests, woken, wake, connection, *running.values()):
                each.close()
            os._exit(_command(fds, *request))
        for fd in fds:
            os.close(fd)
        running[pid] = connection
        _tell(connection, pid)


def _report_ended(running):
    while running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        with running.pop(ended[0]) as connection:
            _tell(connection, os.waitstatus_to_exitcode(ended[1]))


def _command(fds, command, env, cwd):
    try:
        for standard, fd in enumerate(fds):
            os.dup2(fd, standard)
            os.close(fd)
        os.chdir(cwd)
        del os.environ["HOME"], os.environ["ATM_HOME"]  # what is left, Python itself has set
        os.environ.update({os.fsdecode(name): os.fsdecode(value) for name, value in env.items()})
        time.tzset()
        sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        sys.argv = [os.fsdecode(word) for word in command]
        if sys.argv[0] == sys.executable:
            sys.argv[:3] = ["-c"]
            _program(command[2])
        else:
            sys.modules["atm.cli.main"].run()
        return 0
    except SystemExit as ended:
        if isinstance(ended.code, str):
            print(ended.code, file=sys.stderr)
            return 1
        return ended.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()


def _program(code):
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        exec(code, vars(main))
    finally:
        threading._shutdown()
        atexit._run_exitfuncs()


if __name__ == "__main__":
    _load(importlib.import_module("atm"))
    for name in sys.argv[2:]:
        importlib.import_module(name)
    gc.freeze()
    _serve(socket.socket(fileno=int(sys.argv[1])))
