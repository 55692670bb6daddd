"""Putting tasks on the board: all of a plan, or none of it. docs/plans.md says what a plan that is added again does."""

from __future__ import annotations

from collections.abc import Sequence

from atm.board import board_alerts, plan, specs, steps, views
from atm.board.members import Members
from atm.board.plan import NewTask
from atm.board.plan_faults import Faults
from atm.board.update import updating
from atm.caller import Caller
from atm.mail import lookup
from atm.model import states
from atm.model.address import Address, parse_address
from atm.model.entry import Entry
from atm.model.errors import Refused, WrongState
from atm.model.ids import task_key
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.records import Record
from atm.model.result import ListResult
from atm.model.task import Task, entry_of
from atm.model.text import shell_word
from atm.store import clock
from atm.store.board import Board
from atm.store.index import Query
from atm.tasks import edit, find, listing, prerequisites
from atm.teams import identity


class AddResult(ListResult[Task]):
    action: str = "add"
    team: str
    tasks: list[Task]  # as they stand now: some may already have an owner
    added: list[str]  # the ids that are new or run again; the rest were there already
    again: list[str]  # those of them that had ended
    updated: list[str]  # open ones that were edited
    marked_done: list[str]  # open ones that the plan says are finished
    dry_run: bool

    def _items(self) -> list[Task]:
        return self.tasks

    def _json(self) -> Json:
        shown = [task.to_json(self.team, clock.now()) for task in self.tasks]
        ids = {"added": self.added, "again": self.again, "updated": self.updated, "marked_done": self.marked_done}
        return {"team": self.team, "tasks": shown, **ids, "dry_run": self.dry_run}


class Asked(NamedTuple):
    task: NewTask
    spec: Record


def add(
    caller: Caller,
    tasks: Sequence[NewTask],
    *,
    update: bool = False,
    dry_run: bool = False,
    faults: Faults | None = None,
) -> AddResult:
    """`faults` has those that reading the plan found."""
    with caller.audited("tasks add", dry_run=dry_run) as event:
        me, faults, asked = identity.me(caller), faults or Faults(), []
        for task in tasks:
            with faults.at(task.place):
                asked.append(Asked(task, specs.new_spec(caller, me, task)))
        change = PlanChange(caller, me, faults, update=update, unread={task_key(task.id) for task in tasks})
        change.put(asked, dry_run=dry_run)
        ids = [each.spec["task_id"] for each in asked]
        event.update(team=me.team, sender=me.name, task_id=ids[0], count=len(change.new))
        standing = change.as_planned(ids) if dry_run else listing.with_ids(caller, me.team, ids)
    return AddResult(
        team=me.team,
        tasks=standing,
        added=[each.spec["task_id"] for each in change.new.values()],
        again=change.again,
        updated=[entry.task_id for entry, _ in change.edits],
        marked_done=[entry.task_id for entry in change.ticked],
        dry_run=dry_run,
        warnings=caller.warnings,
    )


class PlanChange:
    """What one plan adds to a board, and changes there."""

    def __init__(
        self, caller: Caller, me: Address, faults: Faults, *, update: bool = False, unread: set[str] | None = None
    ) -> None:
        self.caller, self.me, self.faults, self.may_edit = caller, me, faults, update
        self.board: Board = views.open_board(caller, me.team)
        self.members = Members(caller, self.board)
        self.in_plan = unread or set()  # with the ids of tasks that have a fault, so that others may still name them
        self.new: dict[str, Asked] = {}  # by key
        self.again: list[str] = []
        self.edits: list[tuple[Entry, Json]] = []
        self.ticked: list[Entry] = []  # on the board, and finished by now, as the plan says

    def put(self, asked: list[Asked], *, dry_run: bool) -> None:
        if dry_run:
            self._check(asked)
            return
        with updating(self.caller, self.me.team) as update:
            mailed = self._check(asked)
            lines = [each.spec for each in self.new.values()]
            lines += [line for entry, changes in self.edits for line in edit.apply(update, self.me, entry, changes)]
            finished = [Entry(task_id=each.spec["task_id"]) for each in self.new.values() if each.task.done]
            lines += [steps.step("closed", each, state=states.DONE, ticked=True) for each in (*finished, *self.ticked)]
            update.record(mailed)
            update.follow(each["task_id"] for each in mailed)
            update.record(lines, all_or_none=True)
            for entry, changes in self.edits:
                edit.recall_review(update, self.me, entry, changes)

    def as_planned(self, ids: list[str]) -> list[Task]:
        """For a dry run: each task as it would stand on the board."""
        caller, team, held = self.caller, self.me.team, views.held_paths(self.board)
        old = [each for each in ids if task_key(each) not in self.new]
        found = dict(zip(map(task_key, old), listing.with_ids(caller, team, old), strict=True))
        done = {key: task.state == states.DONE for key, task in found.items()}
        done |= {key: each.task.done for key, each in self.new.items()}
        done |= {task_key(entry.task_id): True for entry in self.ticked}
        changes = {entry.task_id: its for entry, its in self.edits}

        def is_done(task_id: str) -> bool:
            if task_key(task_id) in done:
                return done[task_key(task_id)]
            return all(task.state == states.DONE for task in find.standing(find.in_team(caller, task_id, team), None))

        planned = [(Entry(task_id=spec["task_id"]), spec) for _, spec in self.new.values()]
        for entry in filter(None, map(entry_of, found.values())):
            if entry.waits:
                planned.append((entry, specs.edited(self.board.spec(entry), entry, changes.get(entry.task_id, {}))))
        for before, spec in planned:
            entry = before.after_record(spec, before.span or (0, 0))
            if is_done(entry.task_id):
                entry = entry.after_record(steps.step("closed", entry, state=states.DONE))
            waiting_on = [each for each in entry.prerequisites if not is_done(each)] or held.holders(entry.paths)
            found[task_key(entry.task_id)] = views.shown(self.board, entry, spec, waiting_on if entry.is_open else ())
        return [found[task_key(each)] for each in ids]

    def _check(self, asked: list[Asked]) -> list[Record]:
        """Raises for a plan with any fault. Returns the records that follow its prerequisites which were mailed."""
        by_key: dict[str, Asked] = {}
        for each in asked:
            if (first := by_key.setdefault(task_key(each.spec["task_id"]), each)) is not each:
                twice = Refused(f"the id {each.spec['task_id']!r} is used twice", f"It is also at {first.task.place}.")
                self.faults.add(each.task.place, twice)
        entries, in_mail = self.board.entries(by_key), _open_in_inboxes(self.caller, self.me.team)
        for key, each in by_key.items():
            with self.faults.at(each.task.place):
                self._sort(key, each, entries.get(key), in_mail)
        self._run_again(by_key, entries)
        for entry in self.board.entries({each.task.group for each in asked} - {""}).values():
            if entry.is_open:
                name = shell_word(entry.task_id)
                self.caller.warn(
                    f"{name} now only groups others, but is still a task. To end it: atm tasks cancel {name}"
                )
        self.new = {key: by_key[key] for key in by_key if key in self.new}
        self.again = [each.spec["task_id"] for key, each in self.new.items() if key in entries and entries[key].planned]
        plan.check_size(self.board.open_count() + len(self.new))
        changed = [(each.task.place, each.spec) for each in self.new.values() if not each.task.done]
        for place, spec in changed:
            with self.faults.at(place):
                specs.check_reviewable(self.members, spec)
        changed += [(by_key[key := task_key(each.task_id)].task.place, by_key[key].spec) for each, _ in self.edits]
        known = {*self.in_plan, *by_key}
        mailed = prerequisites.check(self.caller, self.board, changed, known, self.faults)
        self.faults.refuse()
        return mailed

    def _sort(self, key: str, asked: Asked, entry: Entry | None, in_mail: set[str]) -> None:
        """Decide whether it is new, is to be edited, or is there already."""
        task, spec = asked
        name = shell_word(spec["task_id"])
        if entry is None or not entry.planned or not entry.is_open:
            unchanged = entry is not None and self._content(entry, asked) in entry.contents
            if key in in_mail and not unchanged:
                cause = f"task {name} is already open, with other content"
                raise WrongState(cause, f"Use another id, or: atm tasks edit {name}")
            is_done = entry and entry.planned and entry.state == states.DONE
            if not entry or (not is_done if task.done else entry.ticked or not unchanged):
                self.new[key] = asked
            return
        changes: Json = {name: spec[name] for name in ("priority", "review") if name in spec}
        changes = {name: value for name, value in changes.items() if value != getattr(entry, name)}
        if (content := self._content(entry, asked)) not in entry.contents[:1]:
            changes |= {name: spec.get(name) for name in specs.ASKED} | {"content": content, "added_as": None}
        elif entry.waits and any(self._is_unfinished(each) for each in {*task.also_after} - {*entry.after}):
            changes |= {"after": spec["after"], "content": content}
        # An id and a flag are meant as an edit, but would erase all else.
        if (changes or task.done) and not (self.may_edit and (task.place or task.text is not None)):
            way = "add --update" if task.place else f"use `atm tasks edit {name}`"
            cause = f"task {name} is already open, with other content"
            raise WrongState(cause, f"To change it, {way}. Or use another id, or: atm tasks cancel {name}")
        if changes or task.done:
            edit.check(self.caller, self.members, self.me, entry, changes, dropping_review=task.done)
        if task.done and entry.waits:
            self.ticked.append(entry)
        elif task.done:
            self.caller.warn(f"task {name} is under way, and was not marked as done")
        elif changes:
            self.edits.append((entry, changes))

    def _content(self, entry: Entry, asked: Asked) -> str:
        """It is the same task whoever adds the plan again."""
        assigner = parse_address(entry.assigner) if entry.planned else self.me
        after = [each for each in asked.spec.get("after", ()) if each not in asked.task.also_after] or None
        return specs.content_of(assigner, asked.spec | {"after": after}, typed_for=asked.task.for_)

    def _is_unfinished(self, task_id: str) -> bool:
        entry = self.board.entry(task_id)
        return task_key(task_id) in self.new or bool(entry and entry.state != states.DONE)

    def _run_again(self, by_key: dict[str, Asked], entries: dict[str, Entry]) -> None:
        """What follows a task that runs runs. A cancel stands, unless the rest of the plan is new or cancelled."""
        later: dict[str, list[str]] = {}
        for key, each in by_key.items():
            for after in each.spec.get("after", []):
                later.setdefault(task_key(after), []).append(key)
        rest = [key for key in by_key if key not in self.new and key in entries]
        if all(_can_only_be_added(entries[key]) for key in rest):
            running = set(rest)
        else:
            running, reached = set(), [key for key, each in self.new.items() if not each.task.done]
            while reached:
                following = [key for key in later.pop(reached.pop(), []) if not by_key[key].task.done]
                running.update(following)
                reached += following
        for key in rest:
            entry = entries[key]
            if key in running and not entry.is_open:
                self.new[key] = by_key[key]
            elif entry.state in states.UNSUCCESSFUL:
                how = "has failed" if entry.state == states.FAILED else f"was {entry.state}"
                again = board_alerts.command_to_retry(self.board, entry, self.members)
                self.caller.warn(
                    f"task {shell_word(entry.task_id)} {how} and was not added again. To try again: {again}"
                )


def _can_only_be_added(entry: Entry) -> bool:
    """A task that has failed is released instead, for as long as the board has its text."""
    return entry.state in states.UNSUCCESSFUL and (entry.state != states.FAILED or entry.collected)


def _open_in_inboxes(caller: Caller, team: str) -> set[str]:
    """The keys of the team's tasks that are open in some inbox."""
    found: set[str] = set()
    for place in lookup.inboxes(caller, team):
        if (inbox := caller.inbox(place)).tally().owed:
            ours = (place.team, place.machine) == (team, "")
            found.update(map(task_key, inbox.index.task_ids(Query("open_tasks"), from_team=None if ours else team)))
    return found
