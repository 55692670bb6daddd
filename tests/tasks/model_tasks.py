"""Random lives of a few task ids, against a small model written from the docs. Run by test_model.py."""

import random
import sys
from dataclasses import dataclass, field

from atm import AtmError, Client

WORKERS = ["builder", "reviewer"]
OPEN = ("assigned", "accepted")
ACTIONS = ["send", "send", "read", "read --ack", "ack", "reply", "done", "fail", "move", "cancel", "retract", "gc"]


@dataclass
class Task:
    owner: str
    reopens: bool
    state: str = "assigned"
    unread: list = field(default_factory=list)  # texts
    read: list = field(default_factory=list)

    @property
    def newer(self):
        return self.unread if self.read or self.reopens else []

    def see(self):
        self.read, self.unread = self.read + self.unread, []


class Run:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.clients = {name: Client(name, "dev") for name in ("team-lead", *WORKERS)}
        self.lead = self.clients["team-lead"]
        self.tasks, self.shown, self.tried = {}, set(), set()

    def held_before(self, name, owner):
        """Whether gc has left an earlier round in that inbox."""
        return any(each.task_id == name and each.assignee.name == owner for each in self.lead.tasks(all=True))

    def step(self, number):
        action, name = self.chance.choice(ACTIONS), self.chance.choice(["T-1", "T-2", "T-3"])
        task = self.tasks.get(name)
        if action == "send" or task is None:
            if task is None or task.state not in OPEN:
                owner = self.chance.choice(WORKERS)
                task = self.tasks[name] = Task(owner, self.held_before(name, owner))
            joins = bool(task.unread or task.read)
            assert bool(self.lead.send(task.owner, f"text {number}", task_id=name).joined) == joins
            task.unread.append(f"text {number}")
        elif action.startswith("read"):
            self.read(task.owner, ack=action != "read")
        elif action == "gc":
            self.collect(self.chance.choice(WORKERS))
        elif task.state in OPEN or (action, task.state) == ("move", "failed"):
            self.tried.add((action, bool(task.newer)))
            getattr(self, action)(name, task)

    def note(self, messages):
        self.shown |= {each.message_id for each in messages}

    def read(self, owner, ack):
        self.note(self.clients[owner].read(ack=ack))
        for task in self.tasks.values():
            if task.owner == owner and task.state in OPEN:
                task.see()
                task.state = "accepted" if ack else task.state

    def collect(self, owner):
        self.clients[owner].clear()
        self.lead.gc(older_than=0)
        for name, task in list(self.tasks.items()):
            if task.owner == owner and task.state not in OPEN:
                del self.tasks[name]  # what is left of it, if anything, is history

    def ack(self, name, task):
        try:
            self.note(self.clients[task.owner].ack(name).messages)
        except AtmError:
            assert task.reopens and not task.read
            return
        task.state = "accepted"
        if not task.newer:
            task.see()

    def reply(self, name, task):
        self.clients[task.owner].reply(name, "progress")

    def done(self, name, task, verb="done", state="done"):
        try:
            self.note(getattr(self.clients[task.owner], verb)(name).messages)
        except AtmError as error:
            assert [each.text for each in error.messages] == task.newer != []
            self.note(error.messages)
        else:
            assert not task.newer
            task.state = state
        task.see()

    def fail(self, name, task):
        self.done(name, task, "fail", "failed")

    def move(self, name, task):
        to = self.chance.choice(WORKERS)
        if to != task.owner or task.state == "failed":
            self.tasks[name] = Task(to, self.held_before(name, to), unread=task.read + task.unread)
        self.lead.reassign(name, to)

    def cancel(self, name, task):
        self.lead.cancel(name)
        task.state = "cancelled"

    def retract(self, name, task):
        self.lead.retract(name)
        task.state = "cancelled"

    def compare(self):
        listed = {each.task_id: (each.assignee.name, each.state) for each in self.lead.tasks()}
        assert listed == {name: (task.owner, task.state) for name, task in self.tasks.items() if task.state in OPEN}
        for name, task in self.tasks.items():
            shown = self.lead.show(name)
            assert (shown.task.assignee.name, shown.task.state) == (task.owner, task.state), (name, task, shown.task)
            assert shown.recipients[0].task_state == task.state
            outcome = "reached" if task.state == "done" else "timeout" if task.state in OPEN else "unreachable"
            assert self.lead.wait(name, timeout=0).outcome == outcome, (name, task)
            assert bool(self.lead.wait(name, "ack", timeout=0)) == (task.state in ("accepted", "done")), (name, task)
        for name in WORKERS:
            for each in self.clients[name].read(mode="all", mark=False):
                assert each.state in ("unread", "retracted") or each.message_id in self.shown, each


def main(seed, steps):
    run = Run(seed)
    for number in range(steps):
        run.step(number)
        run.compare()
    print(len(run.tried))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
