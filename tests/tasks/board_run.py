"""Steps taken through `Client` and in `board_model.py`, with a comparison after each.

A step is a method of `Run` and its arguments, so the steps that a failure prints can be replayed as they stand.
"""

import copy
import fcntl
import re
import shutil
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

from atm import AtmError, Client
from tests.tasks.board_model import (
    ACCEPTED,
    ASSIGNED,
    CANCELLED,
    DONE,
    FAILED,
    HELD,
    OPEN,
    QUEUED,
    Board,
    Refusal,
    Spec,
)

LEAD = "team-lead"
ASSIGNERS = (LEAD, "planner")
WORKERS = ("ann", "bob", "cy")
EVER = "2001-01-01T00:00:00Z"
BUSY, NOT_FOUND = 5, 3
IN_INBOXES = ("done", "fail", "ack", "next", "done_next", "clock", "backup", "clear")  # so a lost board loses none
UPKEEP = ("clock", "backup", "restore", "lose_board", "lose_cache", "clear", "gc")


class Clock:
    """The wall clock can be set, and waiting for a lock takes no real time."""

    def __init__(self):
        self.ahead = self.slept = 0

    def sleep(self, seconds):
        self.slept += seconds + 10

    def installed(self):
        time_ns, monotonic = time.time_ns, time.monotonic
        return mock.patch.multiple(
            time,
            time_ns=lambda: time_ns() + self.ahead * 10**9,
            time=lambda: time_ns() / 10**9 + self.ahead,
            monotonic=lambda: monotonic() + self.slept,
            sleep=self.sleep,
        )


@contextmanager
def running(home):
    """A new team in the folder `home`, which is deleted afterwards. The process must be in a scratch world."""
    run = Run(home)
    try:
        with run.time.installed():
            yield run
    except Exception as error:
        error.add_note("The steps:\n" + "".join(f"    {step!r},\n" for step in run.steps))
        raise
    shutil.rmtree(home)


class Run:
    def __init__(self, home):
        home.mkdir()
        self.folder = home / ".atm" / "teams" / "dev"
        self.members = {name: Client(name, "dev", home) for name in (*ASSIGNERS, *WORKERS)}
        self.lead = self.members[LEAD]
        self.lead.init("dev", [*self.members][1:])
        self.board, self.time, self.steps = Board(), Clock(), []
        self.saved = None  # the latest backup's folder, the model at that time, and the number of that step
        self.lock, self.last_read, self.furthest = None, {}, 0

    def take(self, step):
        before, self.alerts = self.places(), []
        self.steps.append(step)
        verb, *arguments = step
        getattr(self, verb)(*arguments)
        self.board.hand_over()
        self.compare({name for name, place in self.places().items() if place != before.get(name)})
        self.compare_alerts()
        assert verb not in UPKEEP or not self.alerts, f"{verb} raised {self.alerts}"

    def places(self):
        return {name: (self.board.shown(task), task.owner, task.collected) for name, task in self.board.tasks.items()}

    @property
    def note(self):
        return f"step {len(self.steps)}"

    def since_backup(self):
        return {step[0] for step in self.steps[self.saved[2] : -1]}

    def call(self, method, *arguments, allowed=True, **options):
        """One that is not allowed may be refused or do nothing. One that meets the held lock is tried again."""
        try:
            return method(*arguments, **options)
        except AtmError as error:
            if self.lock and error.exit_code == BUSY:
                self.lock.close()
                self.lock = None
                return self.call(method, *arguments, allowed=allowed, **options)
            if allowed or error.exit_code == BUSY:
                raise

    def refused(self, method, *arguments, **options):
        assert self.call(method, *arguments, allowed=False, **options) is None, "it was not refused"

    def read(self, member):
        messages = self.members[member].read(mode="unread_only")
        for message in messages:
            if kind := message.to_json().get("atmAlertKind"):
                self.alerts.append((member, kind, message.task_id))
                if task := self.in_state(message.task_id, FAILED, CANCELLED):
                    task.told.add(member)
        self.board.hand_over()
        for task in self.board.having(ASSIGNED):  # under a held lock, a hand-over may be still to come
            task.seen |= task.owner == member and (not self.lock or task.id in {each.task_id for each in messages})

    def open_among(self, names):
        return [task for task in self.board.having(*OPEN) if task.id in names]

    def in_state(self, name, *states):
        task = self.board.tasks.get(name)
        return task if task and task.state in states else None

    def movable(self, name):
        task = self.in_state(name, *OPEN, FAILED)
        return task if task and not task.collected else None

    # Steps

    def add(self, assigner, plan, update=False):
        plan = {name: Spec(*spec) for name, spec in plan.items()}
        entries = [{"id": name, **spec._asdict()} for name, spec in plan.items()]
        if update and any(task.assigner != assigner or not task.known_as for task in self.open_among(plan)):
            return
        if any(spec.done and set(spec.after) - {*plan, *self.board.tasks} for spec in plan.values()):
            return  # what a finished task came after is not checked
        try:
            runs = self.board.add(assigner, plan, update)
        except Refusal:
            self.refused(self.members[assigner].add_plan, entries, update=update)
        else:
            added = self.members[assigner].add_plan(entries, update=update).added
            assert [name for name in added if not plan[name].done] == runs, f"added {added}, not {runs}"

    def edit(self, name, changes):
        task = self.in_state(name, *OPEN)
        if task and not task.known_as:
            return
        try:
            if not task:
                raise Refusal
            spec = task.spec._replace(**changes)
            self.board.check(name, spec, of_review=changes.keys() & {"review", "for_"})
        except Refusal:
            self.refused(self.lead.edit_task, name, **changes)
        else:
            self.call(self.lead.edit_task, name, **changes)
            self.board.edit(task, spec, "for_" in changes)

    def send(self, name, to):
        """A new task, more on an open one, or a new round of one that has ended."""
        task = self.board.tasks.get(name)
        if task and task.state in HELD and not task.reviewing:
            self.members[task.assigner].send(task.owner, self.note, task_id=name)
        elif task and not task.known_as and self.time.ahead < self.furthest:
            return  # mail that the board does not know has no order between inboxes but the clock's
        elif not task or task.state not in OPEN:
            assigner = task.assigner if task else LEAD
            self.members[assigner].send(to, self.note, task_id=name)
            self.board.mail(name, assigner, to, self.note)

    def next(self, member):
        self.took(member, self.members[member].next_task().task)

    def took(self, member, given):
        def assigned():
            return [task.id for task in self.board.having(ASSIGNED) if task.owner == member]

        self.board.hand_over(None if assigned() else member)
        waiting = assigned()
        name = given and given.task_id
        assert name in (waiting or [None]), f"{member} got {name}, not one of {waiting}"
        if name:
            self.board.tasks[name].state = ACCEPTED

    def ack(self, name):
        if task := self.in_state(name, ASSIGNED):
            self.read(task.owner)
            self.members[task.owner].ack(name)
            task.state = ACCEPTED

    def done(self, name, verb="done", **options):
        task = self.in_state(name, *HELD)
        if not task or task.reviewing:
            for member in WORKERS:  # whoever had it before, and above all its author
                if not task or member != task.owner:
                    self.call(getattr(self.members[member], verb), name, "not mine", allowed=False)
        if not task:
            return None
        self.read(task.owner)
        result = self.call(getattr(self.members[task.owner], verb), name, self.note, **options)
        if verb == "done":
            self.board.done(task, self.note)
        else:
            self.board.fail(task)
        return result

    def fail(self, name):
        self.done(name, "fail")

    def reject(self, name, by_reviewer=False):
        task = self.board.tasks.get(name)
        if task and task.state == DONE and (task.collected or not (task.author and task.known_as)):
            return
        allowed = bool(task) and (task.reviewing or task.state == DONE)
        member = self.members[task.owner if allowed and by_reviewer and task.state in HELD else LEAD]
        if member is not self.lead:
            self.read(task.owner)
        self.call(member.reject, name, self.note, allowed=allowed)
        if allowed:
            self.board.reject(task)

    def done_next(self, name):
        """Twice, as after an answer that was lost."""
        if task := self.in_state(name, *HELD):
            owner = task.owner
            given = self.done(name, next=True).next
            self.took(owner, given)
            again = self.members[owner].done(name, self.note, next=True).next
            held = [each.id for each in self.board.having(ACCEPTED) if each.owner == owner] or [None]
            assert (again and again.task_id) in held, f"the retry took {again} after {given}"

    def release(self, name, by_owner=False):
        task = self.movable(name)
        member = self.members[task.owner if task and task.state in HELD and by_owner else LEAD]
        result = self.call(member.release, name, allowed=bool(task))
        if task:
            was_for = not task.reviewing and set(task.spec.for_) - set(task.gave_up)
            self.board.release(task)
            if was_for and not task.takers:
                named = {each for each in WORKERS if re.search(rf"\b{each}\b", " ".join(result.warnings))}
                assert named == set(filter(task.admits, WORKERS)), f"it is now for others, and says {result.warnings}"

    def reassign(self, name, to):
        task = self.movable(name)
        if task and task.reviewing and to in task.writers:
            self.refused(self.lead.reassign, name, to)
            return
        self.call(self.lead.reassign, name, to, allowed=bool(task))
        if task:
            self.board.reassign(task, to)

    def cancel(self, name, with_dependents=False):
        task = self.in_state(name, *OPEN)
        if task or not with_dependents:
            self.call(self.lead.cancel, name, self.note, with_dependents=with_dependents, allowed=bool(task))
        if task:
            self.board.cancel(task, with_dependents)

    def retract(self, name):
        if task := self.in_state(name, *OPEN):
            self.call(self.members[task.assigner].retract, name)
            self.board.cancel(task)

    def clear(self, *members):
        for member in members:
            self.read(member)
            self.members[member].clear()

    def gc(self, *cleared):
        self.clear(*cleared)
        self.call(self.lead.gc, older_than=0)
        self.board.collect({each.task_id for each in self.lead.tasks(all=True)})

    def locked(self, *steps):
        """Another process holds the board's lock, and nobody looks at the board between these steps."""
        with ExitStack() as self.lock:
            fcntl.flock(self.lock.enter_context((self.folder / "board.jsonl.lock").open("a")), fcntl.LOCK_EX)
            for verb, *arguments in steps:
                getattr(self, verb)(*arguments)
        self.lock = None

    def clock(self, seconds):
        self.time.ahead += seconds
        self.furthest = max(self.furthest, self.time.ahead)

    def backup(self):
        self.saved = self.lead.backup("dev").backup_path, copy.deepcopy(self.board), len(self.steps)

    def restore(self):
        if self.saved:
            self.lead.restore("dev", self.saved[0])

    def lose_board(self):
        if self.saved and self.since_backup() <= set(IN_INBOXES):
            (self.folder / "board.jsonl").unlink(missing_ok=True)
            self.restore()

    def lose_team(self):
        if self.saved and not self.since_backup() & {"gc", "locked"}:  # a restore leaves out what gc has deleted
            shutil.rmtree(self.folder)
            self.restore()
            self.board = copy.deepcopy(self.saved[1])

    def lose_cache(self):
        shutil.rmtree(self.folder / "cache", ignore_errors=True)

    # Comparing

    def compare(self, changed):
        """`show` and `wait` are asked about each task that the step has changed, and one more in turn."""
        board = self.board
        wanted = sorted((task.id, board.shown(task), task.owner) for task in board.having(*OPEN))
        listed = self.lead.tasks()
        assert sorted(map(place_of, listed)) == wanted, f"tasks has {[*map(place_of, listed)]}, not {wanted}"
        for each in listed:
            self.compare_place_in_plan(board.tasks[each.task_id], each)
        names = [*board.tasks]
        for name in sorted({*changed, *names[len(self.steps) % max(len(names), 1) :][:1]}):
            self.compare_one(board.tasks[name])
        reported = self.lead.report(since=EVER).tasks
        assert sorted(place_of(each) for each in reported if each.is_open) == wanted, f"report has {reported}"
        ended = {(each.task_id, each.state) for each in reported}
        for task in board.having(DONE, FAILED, CANCELLED):
            assert task.collected or (task.id, task.state) in ended, f"report lacks {task.id}, which is {task.state}"
        missing = set(board.notes) - {(each.task_id, each.note) for each in reported if each.state == DONE}
        assert not missing, f"report lacks the earlier work {missing}"

    def compare_place_in_plan(self, task, listed):
        assert sorted(listed.after) == sorted(task.spec.after), f"{task.id} is after {listed.after}"
        assert sorted(listed.paths) == sorted(task.spec.paths), f"{task.id} has the paths {listed.paths}"
        assert listed.priority == task.spec.priority, f"{task.id} has the priority {listed.priority}"
        if task.waits:
            assert sorted(listed.eligible) == sorted(task.takers), f"{task.id} is for {listed.eligible}"
            if unmet := self.board.unmet(task):
                assert sorted(listed.waiting_on) == sorted(unmet), f"{task.id} waits on {listed.waiting_on}"

    def compare_one(self, task):
        try:
            shown = self.lead.show(task.id).task
        except AtmError as error:
            assert error.exit_code == NOT_FOUND and task.collected, f"show {task.id}: {error}"
            return
        state = self.board.shown(task)
        assert shown.state == state, f"show {task.id} says {shown.state}, not {state}"
        assert task.state not in OPEN or place_of(shown)[2] == task.owner, f"show {task.id} names {shown.assignee}"
        hopeless = task.state in (FAILED, CANCELLED) or self.board.is_stuck(task)
        wanted = "reached" if task.state == DONE else "unreachable" if hopeless else "timeout"
        outcome = self.lead.wait(task.id, timeout=0).outcome  # anyone else who waits may be given a review
        assert outcome == wanted, f"wait {task.id} says {outcome}, not {wanted}"

    def compare_alerts(self):
        """Whoever has a task that waits on one that ended badly must have been told."""
        for member in ASSIGNERS:
            inbox = self.folder / "inboxes" / f"{member}.jsonl"
            if inbox.read_bytes() != self.last_read.get(member):
                self.read(member)
                self.last_read[member] = inbox.read_bytes()
        for task in self.board.having(QUEUED):
            for before in filter(None, (self.in_state(name, FAILED, CANCELLED) for name in self.board.unmet(task))):
                assert task.assigner in before.told, f"{task.assigner} was not told that {before.id} is {before.state}"


def place_of(task):
    return task.task_id, task.state, task.assignee and task.assignee.name
