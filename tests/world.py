"""A scratch home and project, and the real `atm` command run inside them with an empty environment."""

import json
import os
import select
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

import atm
from tests.warm import Forked

REPOSITORY = Path(__file__).resolve().parent.parent
ATM = str(Path(sys.executable).parent / "atm")


class Run(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


class World:
    warm = {}  # under pytest, the `Warm` for "any" command, and those for "mcp" and "top"

    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.project = self.folder / "project"
        self.root = self.home / ".atm"
        for each in (self.home, self.project, self.folder / "tmp"):
            each.mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(self.home),
            "ATM_HOME": str(self.home),
            "TMPDIR": str(self.folder / "tmp"),
            "PATH": f"{Path(ATM).parent}:/usr/bin:/bin",
        }
        self.started = []

    def environment(self, who=None, env=None):
        return self.env | ({"ATM_IDENTITY": who} if who else {}) | (env or {})

    def atm(self, *words, who=None, status=0, input=None, env=None, prefix=(), real=False, timeout=120, **options):
        """Run a command as `who`, and check its exit status unless `status` is None.

        It is forked from a warm process, unless the process itself may matter: with `real`, a `prefix`, or an option
        of `Popen` such as `preexec_fn`.
        """
        command = [*prefix, ATM, *(word if isinstance(word, bytes) else str(word) for word in words)]
        data = None if "stdin" in options else input.encode() if isinstance(input, str) else input or b""
        warm = None if real or prefix else self.warm.get("any")
        with ExitStack() as stack:
            if data and len(data) <= select.PIPE_BUF:  # atm may look at its input before `communicate` has written it
                reading, writing = os.pipe()
                os.write(writing, data), os.close(writing)
                options["stdin"], data = stack.enter_context(open(reading)), None
            options = {"stdin": subprocess.PIPE} | options
            process = stack.enter_context(self._popen(command, warm, self.environment(who, env), **options))
            try:
                stdout, stderr = process.communicate(data, timeout)
            finally:
                process.kill()
        run = Run(command, process.returncode, (stdout or b"").decode(), (stderr or b"").decode())
        assert "Traceback" not in run.stderr and "unexpected " not in run.stderr, run.stderr
        assert status is None or run.returncode == status, f"exit {run.returncode}\n{run.stdout}\n{run.stderr}"
        return run

    def json(self, *words, **options):
        return self.atm(*words, "--json", **options).json

    def client(self, who=None, team=None, env=None, cwd=None):
        """A `Client` in the test's own process, which moves into this world until the test ends."""
        own = {name: value for name, value in os.environ.items() if name.startswith(("ATM_TEST_", "PYTEST_"))}
        os.environ.clear()
        os.environ.update(own | self.environment(who, env))
        os.chdir(cwd or self.project)
        return atm.Client(team=team)

    def send(self, to, text, *words, who="team-lead", **options):
        """Send, and return the message's id."""
        return self.json("send", to, text, *words, who=who, **options)["message_id"]

    def mail(self, name, *words):
        """Everything in an inbox, oldest first, without marking it."""
        return self.json("read", name, "--all", "--no-mark", *words)["messages"][::-1]

    def texts(self, name):
        return [message["text"] for message in self.mail(name)]

    def spawn(self, command, who=None, env=None, warm=None, **options):
        """Start a process that the fixture ends if the test does not."""
        words = [str(word) for word in command]
        self.started.append(process := self._popen(words, warm, self.environment(who, env), text=True, **options))
        return process

    def start(self, *words, real=False, **options):
        """Forked as for `atm`, unless other processes know the command by its environment or its place."""
        real = real or words[0] in ("run", "up", "work", "land")
        return self.spawn(
            [ATM, *words], warm=None if real else self.warm.get(words[0], self.warm.get("any")), **options
        )

    def _popen(self, command, warm, env, cwd=None, text=False, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        plain = options.keys() <= streams.keys() and None not in options.values()
        start = partial(Forked, warm) if warm and plain and warm.suits(env) else subprocess.Popen
        return start(command, env=env, cwd=cwd or self.project, text=text, **streams | options)

    def python(self, code, *words, real=False, warm="any", **options):
        """Start a Python program that sees only the scratch home. All of atm is loaded already, unless it is `real`."""
        return self.spawn([sys.executable, "-c", code, *words], warm=None if real else self.warm.get(warm), **options)

    def run_python(self, code, *words, **options):
        return finish(self.python(code, *words, **options)).stdout

    def stop(self):
        for process in self.started:
            process.kill()
            process.wait()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                stream.close()

    def team(self, name="dev"):
        return self.root / "teams" / name

    def inbox(self, name, team="dev"):
        return self.team(team) / "inboxes" / f"{name}.jsonl"

    def records(self, name, team="dev"):
        return [json.loads(line) for line in self.inbox(name, team).read_bytes().split(b"\n") if line.strip()]

    def append(self, name, *lines, team="dev"):
        """Write to an inbox as another program would: records, or raw bytes."""
        with self.inbox(name, team).open("ab") as file:
            file.writelines(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in lines)

    def settings(self, text, team="dev"):
        """Replace the project's .atm.toml. `text` continues the [atm] table."""
        (self.project / ".atm.toml").write_text(f'[atm]\ndefault_team = "{team}"\n{text}\n')

    def user_settings(self, text):
        path = self.home / ".config" / "atm" / "config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def audit(self):
        path = self.root / "logs" / "atm.log.jsonl"
        return [json.loads(line) for line in path.read_bytes().splitlines() if line] if path.exists() else []

    def snapshot(self):
        """All stored state, less caches and locks, to show that a command wrote nothing."""
        return {
            str(path.relative_to(self.root)): path.read_bytes()
            for path in (self.root / "teams").rglob("*")
            if path.is_file() and "cache" not in path.parts and path.suffix not in (".lock", ".claim", ".settle")
        }


def message(text="hello", sender="team-lead", **keys):
    """A message record as another program would write it."""
    required = {"v": 1, "type": "message", "message_id": str(uuid.uuid4()), "from": sender, "source_team": "dev"}
    return required | {"timestamp": "2026-03-01T09:30:00.123Z", "text": text} | keys


def event(kind, *ids, **keys):
    return {"v": 1, "type": kind, "ids": list(ids), "timestamp": "2026-03-01T09:30:02.000Z"} | keys


def finish(process, status=0, timeout=120):
    stdout, stderr = process.communicate(timeout=timeout)
    assert status is None or process.returncode == status, f"exit {process.returncode}\n{stdout}\n{stderr}"
    return Run(process.args, process.returncode, stdout, stderr)


def until(condition, seconds=60):
    """Wait for something that must happen. The limit only ends a hang; it does not measure speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def need(found, what):
    """Skip without an outside program, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("ATM_TEST_NO_SKIPS") else pytest.skip)(f"needs {what}")
    return found
