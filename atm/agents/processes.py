"""The agent client that this process runs under. A quiet hook may load this, so it imports only `os`."""

import os

STARTED_BY_RUN = "ATM_RUN_PID"

_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh")
_CLIENTS = ("claude", "codex", "gemini")
_INSTALL_FOLDERS = {"/claude/versions/": "claude", "/claude-code/": "claude", "/gemini-cli/": "gemini"}
_DEPTH = 32


class Process:
    def __init__(self, pid: int, parent: int, started: str, terminal: str, in_front: bool, words: list[str]) -> None:
        self.pid, self.parent, self.terminal, self.in_front, self.words = pid, parent, terminal, in_front, words
        self.key = f"process.{pid}.{started}"  # pids recur, but not with the same start time
        self.client, self.program = client_in(words)
        self.is_shell = os.path.basename(words[0]).lstrip("-") in _SHELLS


def client_in(words: list[str]) -> tuple[str, str]:
    """The client that a command line runs and the word that names it, or two empty strings."""
    interpreted = os.path.basename(words[0]).lower().startswith(("node", "bun", "python"))
    for word in [word for word in words if not word.startswith("-")][: 1 + interpreted]:
        stem = os.path.basename(word).partition(".")[0].partition("-")[0]
        by_folder = next((client for part, client in _INSTALL_FOLDERS.items() if part in word), "")
        if found := stem if stem in _CLIENTS else by_folder:
            return found, word
    return "", ""


def find(pid: int) -> Process | None:
    """A running process, or None."""
    if not os.path.isdir("/proc/self"):
        return _from_ps(pid)
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat, open(f"/proc/{pid}/cmdline", "rb") as line:
            fields = stat.read().rpartition(b")")[2].decode().split()
            words = os.fsdecode(line.read()).rstrip("\0").split("\0")
    except OSError:
        return None
    if len(fields) < 20 or fields[0] == "Z":
        return None
    return Process(pid, int(fields[1]), fields[19], fields[4], fields[2] == fields[5], words)


def ancestors(pid: int) -> list[Process]:
    """That process, its parent, and so on."""
    found: list[Process] = []
    while pid and len(found) < _DEPTH and (process := find(pid)):
        found.append(process)
        pid = process.parent
    return found


def nearest_client() -> Process | None:
    """The search stops at what `atm run` started, which has a name of its own."""
    started = os.environ.get(STARTED_BY_RUN)
    for each in ancestors(os.getppid()) if started != str(os.getpid()) else ():
        if each.client or str(each.pid) == started:
            return each if each.client else None
    return None


def calling_client() -> Process | None:
    """The client that started this very command, with nothing but shells in between."""
    first = next((each for each in ancestors(os.getppid()) if not each.is_shell), None)
    return first if first and first.client else None


def _from_ps(pid: int) -> Process | None:
    import subprocess

    try:
        command = ["/bin/ps", "-ww", "-o", "ppid=,tty=,stat=,lstart=,args=", "-p", str(pid)]
        fields = os.fsdecode(subprocess.run(command, capture_output=True, env={"TZ": "UTC"}).stdout).split()
    except OSError:
        return None
    if len(fields) < 9 or fields[2].startswith("Z"):
        return None
    return Process(pid, int(fields[0]), "".join(fields[4:8]).replace(":", ""), fields[1], "+" in fields[2], fields[8:])
