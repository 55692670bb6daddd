"""What the manual says of the board, with no files, no inboxes and no clock. `board_run.py` holds atm to it."""

from dataclasses import dataclass, field
from typing import NamedTuple

QUEUED, ASSIGNED, ACCEPTED = "queued", "assigned", "accepted"
DONE, FAILED, CANCELLED = "done", "failed", "cancelled"
HELD = (ASSIGNED, ACCEPTED)
OPEN = (QUEUED, *HELD)
TRIES = 3
MEMBERS = ("planner", "ann", "bob", "cy")  # and the lead, which takes only what names it


class Refusal(Exception):
    """atm must refuse the step, and change nothing."""


class Spec(NamedTuple):
    """What was asked."""

    text: str
    after: tuple = ()
    for_: tuple = ()
    paths: tuple = ()
    priority: int = 0
    review: bool | tuple = False
    done: bool = False

    @property
    def content(self):
        """What makes it the same task."""
        return self[:4]


@dataclass
class Task:
    id: str
    assigner: str
    spec: Spec
    known_as: tuple = ()  # its content now, and before any edit; empty if it was only ever mailed
    state: str = QUEUED
    placed: bool = False  # it was mailed, and has since been put on the board
    followed: bool = False  # the board knows it, though it was mailed
    owner: str | None = None  # of the work, or of the review
    only: str | None = None  # the member that it was reassigned to while it waited
    gave_up: tuple = ()
    reviewing: bool = False
    writers: tuple = ()
    author: str | None = None  # the writer who last handed it in
    declined: tuple = ()  # to review it
    rejections: int = 0
    handed_in: bool = False
    ticked: bool = False  # it is done only because a plan said so
    seen: bool = False  # by its owner
    collected: bool = False  # `gc` has deleted its text
    told: set = field(default_factory=set)  # who has been alerted that it ended badly

    @property
    def waits(self):
        return self.state == QUEUED and not self.reviewing

    @property
    def is_given_up(self):
        """It can only be added again, and not released."""
        return self.state == CANCELLED or (self.state == FAILED and self.collected)

    @property
    def takers(self):
        """Those that it is for, if it is not for just anyone."""
        if self.only:
            return (self.only,)
        if self.reviewing:
            return () if self.spec.review is True else tuple(filter(self.may_review, self.spec.review))
        return tuple(name for name in self.spec.for_ if name not in self.gave_up)

    def may_review(self, member):
        return member not in (*self.writers, *self.declined)

    def admits(self, member):
        if self.reviewing and self.spec.review is True and not self.only:
            return self.may_review(member)
        if self.takers or self.reviewing:
            return member in self.takers
        return member not in (self.assigner, *self.gave_up[-1:])

    def is_kept_from(self, member):
        """It is left for another writer, if this is the only reviewer, or since no other reviewer is running."""
        named = MEMBERS if self.spec.review is True else self.spec.review or ()
        if not self.reviewing and {*named} - {*self.writers} == {member}:
            return any(self.admits(each) for each in MEMBERS if each != member)
        could_review = self.spec.review is True or member in (self.spec.review or ())
        has_a_writer = not self.reviewing and any(map(self.admits, self.writers))
        return could_review and has_a_writer and member not in self.writers

    def move(self, state, owner=None):
        self.state, self.owner, self.only, self.collected, self.told = state, owner, None, False, set()
        self.reviewing &= state in OPEN
        self.seen = self.ticked = False

    def leave_owner(self):
        if self.reviewing:
            self.declined += (self.owner,)
            return
        self.gave_up += (self.owner,)
        if self.state in (ACCEPTED, FAILED):
            self.writers += (self.owner,)
        if self.state == FAILED:
            self.rejections = 0


def overlap(one, other):
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


class Board:
    def __init__(self):
        self.tasks = {}  # oldest first
        self.notes = []  # of each round that was done since the last `gc`

    def having(self, *states):
        return [task for task in self.tasks.values() if task.state in states]

    def unmet(self, task):
        return [name for name in task.spec.after if self.tasks[name].state != DONE] if task.waits else []

    def behind(self, name):
        """The tasks that wait on it, however far on."""
        later = {task.id for task in self.tasks.values() if task.waits and name in task.spec.after}
        return later.union(*map(self.behind, later))

    def is_ready(self, task):
        taken = [path for each in self.having(*OPEN) if not each.waits for path in each.spec.paths]
        overlaps = task.waits and any(overlap(mine, path) for mine in task.spec.paths for path in taken)
        return not (overlaps or self.unmet(task))

    def is_stuck(self, task):
        """It is behind one that failed or was cancelled, however far back."""
        before = [self.tasks[name] for name in self.unmet(task)]
        return any(each.state in (FAILED, CANCELLED) or self.is_stuck(each) for each in before)

    def shown(self, task):
        if task.reviewing:
            return "in_review"
        if task.state != QUEUED:
            return task.state
        return "ready" if self.is_ready(task) else "waiting"

    def urgency(self, task):
        later = [self.tasks[name] for name in self.behind(task.id)]
        return task.reviewing, max(each.spec.priority for each in (task, *later))

    def hand_over(self, taker=None):
        """A task for one member goes as soon as it is ready. `taker` gets the first that it may take."""
        for task in sorted(self.having(QUEUED), key=self.urgency, reverse=True):
            if not self.is_ready(task):
                continue
            if len(task.takers) == 1:
                task.move(ASSIGNED, task.takers[0])
            elif taker and task.admits(taker) and not task.is_kept_from(taker):
                task.move(ASSIGNED, taker)
            if task.owner == taker:
                taker = None

    def check(self, name, spec, planned=(), of_review=True):
        if any(each not in self.tasks and each not in planned for each in spec.after):
            raise Refusal
        if set(spec.after) & {name, *self.behind(name)}:
            raise Refusal
        task, writers = self.tasks.get(name), spec.for_ if len(spec.for_) == 1 else ()
        if task and task.reviewing and spec.text != task.spec.text:  # its author would never see it
            raise Refusal
        if task and task.state in OPEN:
            writers = (*task.writers, *([task.owner] if task.state in HELD and not task.reviewing else ())) or writers
        if of_review and isinstance(spec.review, tuple) and set(spec.review) <= set(writers):
            raise Refusal

    def add(self, assigner, plan, update=False):
        """`plan` gives each id's spec, with prerequisites first. Returns the ids that are to run."""
        old = {name: self.tasks[name] for name in plan if name in self.tasks}
        same = {name for name, task in old.items() if is_same(task, plan[name])}
        changed = {name for name, task in old.items() if task.state in OPEN and (name not in same or plan[name].done)}
        if changed and not update:
            raise Refusal
        for name, spec in plan.items():
            if name in changed:
                was = old[name].spec
                self.check(name, spec, plan, (spec.content, spec.review) != (was.content, was.review))
            elif name not in same:
                self.check(name, spec, plan, not spec.done)
        if not changed and all(old[name].is_given_up for name in same):
            same = set()
        runs, following = [], set()
        for name, spec in plan.items():
            if set(spec.after) & {*runs, *following} and not spec.done:
                following.add(name)
            if name in changed:
                if not spec.done:
                    if spec.content != old[name].spec.content:
                        old[name].known_as = (spec.content,)
                    self.edit(old[name], spec)
                elif old[name].waits:
                    old[name].move(DONE)
                    old[name].ticked = True
            elif name not in same or (old[name].state not in OPEN and name in following):
                self.tasks.pop(name, None)
                state = DONE if spec.done else QUEUED
                self.tasks[name] = Task(
                    name, assigner, spec._replace(done=False), (spec.content,), state, ticked=spec.done
                )
                runs += [] if spec.done else [name]
                self.follow(spec.after)
        return runs

    def follow(self, names):
        for name in names:
            self.tasks[name].followed = True

    def edit(self, task, spec, names_given=False):
        if names_given or spec.for_ != task.spec.for_:
            task.gave_up, task.only = (), None
        task.spec, before = spec, task.spec
        self.follow(spec.after)
        task.known_as = (spec.content, task.known_as[-1])
        if task.reviewing and not spec.review:
            task.move(DONE, task.author)
        elif task.reviewing and spec.review != before.review:
            if task.state == QUEUED:
                task.declined, task.only = (), None
            elif spec.review is not True and task.owner not in spec.review:
                task.move(QUEUED)

    def mail(self, name, assigner, owner, text):
        """It starts a task, or opens an ended one again, which keeps its place in the plan."""
        task = self.tasks.setdefault(name, Task(name, assigner, Spec(text)))
        task.gave_up, task.rejections, task.handed_in, task.author = (), 0, False, None
        task.move(ASSIGNED, owner)

    def done(self, task, note):
        if task.reviewing:
            assert task.owner not in task.writers
            task.move(DONE, task.author)
            return
        task.author, task.handed_in = task.owner, True
        if task.spec.review:
            task.writers += (task.owner,)
            task.reviewing, task.declined = True, ()
            task.move(QUEUED)
        else:
            task.move(DONE, task.owner)
            self.notes.append((task.id, note))

    def fail(self, task):
        if task.reviewing:
            self.release(task)
        else:
            task.move(FAILED, task.owner)

    def reject(self, task):
        for later in self.having(ASSIGNED) if task.state == DONE else ():
            if task.id in later.spec.after and not (later.seen or later.handed_in):
                later.move(QUEUED)
        task.writers += (task.author,)
        task.rejections = 1 if task.state == DONE else task.rejections + 1
        task.reviewing, task.gave_up = False, ()
        task.move(FAILED if task.rejections == TRIES else ASSIGNED, task.author)

    def cancel(self, task, with_dependents=False):
        for name in (task.id, *(self.behind(task.id) if with_dependents else ())):
            self.tasks[name].move(CANCELLED)

    def release(self, task):
        if task.state != QUEUED:
            task.leave_owner()
        else:
            task.declined = ()
        task.move(QUEUED)
        task.followed = True
        if not (task.known_as or task.placed):
            self.tasks[task.id], task.placed = self.tasks.pop(task.id), True

    def reassign(self, task, to):
        if task.state in HELD and to == task.owner:
            return
        if task.state != QUEUED:
            gave_up = task.gave_up
            task.leave_owner()
            task.gave_up = gave_up
        else:
            task.declined = ()
        if task.state in HELD:
            task.move(ASSIGNED, to)
        else:
            task.move(QUEUED)
            task.only = to

    def collect(self, left):
        """`left` has the ids that `gc` has left. It may keep more than it must."""
        self.notes.clear()
        gone = [task for task in self.tasks.values() if task.id not in left and not task.collected]
        for task in gone:
            assert task.state not in OPEN, f"gc took {task.id}, which is open"
            task.collected, task.writers = True, ()
        for task in gone:
            needed = any(task.id in each.spec.after for each in self.having(*OPEN, FAILED) if not each.collected)
            assert not (needed and task.known_as), f"gc took {task.id}, whose note is still needed"
            if not (task.known_as or task.followed):
                del self.tasks[task.id]


def is_same(task, spec):
    """An open task is compared as it stands. One that has ended is also known as it was before an edit."""
    if task.state in OPEN:
        return bool(task.known_as) and spec._replace(done=False) == task.spec
    if spec.done:
        return task.state == DONE and bool(task.known_as or task.placed)
    return spec.content in task.known_as and not task.ticked
