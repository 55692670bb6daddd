"""A scratch repository whose members are played by the test, with `atm land` in a thread."""

import subprocess
import threading

import atm
from atm.board import views
from atm.store import team_rules
from atm.wiring import new_caller
from tests.world import until

LEAD = "team-lead"
IDENTITY = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"


class Project:
    def __init__(self, world, members=("builder", "reviewer")):
        self.world, self.top, self.events, self.thread = world, world.project, [], None
        (world.home / ".gitconfig").write_text(IDENTITY)
        world.client(team="dev")
        self.lead = atm.Client(LEAD, "dev")
        self.git("init", "-q")
        self.commit({"README": "one\ntwo\nthree\n", ".gitignore": "*.log\n"})
        team_rules.change(new_caller().root.team("dev"), add=members)

    def git(self, *words, where=None, check=True):
        done = subprocess.run(["git", *map(str, words)], cwd=where or self.top, env=self.world.env, capture_output=True)
        assert not (check and done.returncode), done.stderr.decode()
        return done.stdout.decode(errors="surrogateescape").rstrip("\n")

    def write(self, files, where=None):
        for name, content in files.items():
            path = (where or self.top) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, where=None):
        self.write(files, where)
        self.git("add", "-f", "--", *files, where=where)
        self.git("commit", "-qm", f"Change {', '.join(files)}", "--", *files, where=where)
        return self.git("rev-parse", "HEAD", where=where)

    def land(self, into="feature", **options):
        self.stop()
        stopping = self.stopping = threading.Event()
        events = self.lead.land(into=into, stop=stopping.is_set, **options)
        self.events.append(next(events))
        self.thread = threading.Thread(target=lambda: [self.events.append(each) for each in events], daemon=True)
        self.thread.start()
        return self

    def stop(self):
        if self.thread:
            self.stopping.set()
            self.thread.join()
            self.thread = None
            assert not [each.note for each in self.events if "unexpected" in (each.note or "")]

    def member(self, name):
        return atm.Client(name, "dev")

    def tree(self, name):
        return self.top / ".atm-worktrees" / name

    def take(self, name, expected=None):
        task = self.member(name).next_task(timeout=60).task
        assert task and expected in (None, task.task_id), (task, self.events)
        return task

    def do(self, name, task_id, files, note="ok"):
        task = self.take(name, task_id)
        self.write(files, self.tree(name))
        self.member(name).done(task_id, note)
        return task

    def give(self, task_id, name, files, **options):
        self.lead.add_task(task_id, f"Do {task_id}", for_=name, **options)
        return self.do(name, task_id, files)

    def task(self, task_id):
        return self.lead.show(task_id).task

    def entry(self, task_id):
        caller = new_caller()
        with caller.audited("test", quiet=True):
            return views.open_board(caller, "dev").entry(task_id)

    def wait(self, task_id, *states):
        until(lambda: self.entry(task_id).state in (states or ["done"]))
        return self.task(task_id)

    def file(self, name, branch="feature"):
        return self.git("show", f"{branch}:{name}")

    def files(self, branch="feature"):
        return set(self.git("ls-tree", "-r", "-z", "--name-only", branch).split("\0")[:-1]) - {"README", ".gitignore"}

    def landed(self, branch="feature"):
        return self.git("log", "--reverse", "--format=%(trailers:key=Atm-Task,valueonly)", branch).split()

    def checks(self):
        return [list(each.tasks) for each in self.events if each.event == "checking"]

    def alerts(self, kind, name="human"):
        records = self.world.records(name) if self.world.inbox(name).exists() else []
        return [each["text"] for each in records if each.get("atmAlertKind") == kind]

    def gate(self):
        """A check that waits until the test opens it, and then fails if there is a file named bad."""
        path = self.world.folder / "gate"
        return path, f"until [ -e {path} ]; do sleep 0.02; done; ! ls bad"
