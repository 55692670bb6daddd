"""Putting tasks on the board: all of a plan, or none of it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from atm.board import paths, plan
from atm.board.plan import NewTask
from atm.caller import Caller
from atm.mail import lookup
from atm.model import limits, records, states
from atm.model.address import NOBODY, Address
from atm.model.errors import AtmError, OverLimit, Refused, UnknownMessage, WrongState, nearest
from atm.model.ids import derived_id, digest, new_id, task_key
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.records import Record
from atm.model.result import ListResult
from atm.model.states import HELD, QUEUED, Round
from atm.model.text import check_body, check_label, shell_word
from atm.model.times import parse_duration
from atm.settings.sources import work_tree
from atm.store import clock
from atm.store.board import Board, Row
from atm.store.index import Query
from atm.tasks import board as flow
from atm.tasks import find, listing, on_board
from atm.tasks.task import Task
from atm.teams import directory, identity

_MOST_NEAR = 2000  # ids that are compared with a misspelt one


class AddResult(ListResult[Task]):
    action: str = "add"
    team: str
    tasks: list[Task]  # as they stand now: some may already have an owner
    added: list[str]  # the ids that are new; the rest were there already
    dry_run: bool

    def _items(self) -> list[Task]:
        return self.tasks

    def _json(self) -> Json:
        shown = [task.to_json(self.team, clock.now()) for task in self.tasks]
        return {"team": self.team, "tasks": shown, "added": self.added, "dry_run": self.dry_run}


def add(caller: Caller, tasks: Sequence[NewTask], *, dry_run: bool = False) -> AddResult:
    with caller.audited("tasks add", dry_run=dry_run) as event:
        me = identity.me(caller)
        asked = [record_of(caller, me, task) for task in tasks]
        added = put(caller, me, asked, [task.place for task in tasks], dry_run=dry_run)
        event.update(team=me.team, sender=me.name, task_id=asked[0]["task_id"], count=len(added))
        standing = (
            _as_planned(caller, me.team, asked, set(added))
            if dry_run
            else listing.with_ids(caller, me.team, [each["task_id"] for each in asked])
        )
    return AddResult(team=me.team, tasks=standing, added=added, dry_run=dry_run, warnings=caller.warnings)


def record_of(caller: Caller, me: Address, task: NewTask) -> Record:
    with _at(task.place):
        task_id = check_label(task.id, "task id")
        text = check_body(task_id if task.text is None else task.text, caller.settings.limits.max_body_bytes)
        after = list({task_key(each): check_label(each, "task id") for each in task.after}.values())
        if len(after) > limits.PREREQUISITES:
            raise OverLimit(
                f"{len(after)} prerequisites is more than {limits.PREREQUISITES}",
                "Make some of them the prerequisites of one more task, and wait on that.",
            )
        names = directory.resolve_many(caller, ",".join(task.for_), me.team, me)[0] if task.for_ else []
        if len(names) > 1 and (far := [each for each in names if each.machine or each.team != me.team]):
            raise Refused(f"{far[0]} cannot take tasks from this board", "Give it a task that names it alone.")
        wanted = {
            "after": after or None,
            "for": [*map(str, names)] or None,
            "paths": checked_paths(caller, task.paths) or None,
            "due": None if task.due is None else int(parse_duration(task.due, "due") * 1000),
        }
    # By the names as typed, so that `*` or a group is the same whoever has joined since.
    typed = [each.lower().removesuffix(f"@{me.team.lower()}") for each in task.for_]
    content = digest(json.dumps([me.key, text, wanted | {"for": typed or None}]))
    message_id = derived_id("board", new_id())  # a derived id, so that `gc` leaves a tombstone
    keys = {"requires_ack": True, "task_id": task_id, "not_for": [str(me)], "content": content, **wanted}
    return records.message(message_id, me, clock.now(), text, **keys) | {"type": "board_task"}


def checked_paths(caller: Caller, typed: Sequence[str]) -> list[str]:
    return paths.check(typed, work_tree(os.path.realpath(caller.cwd)) or caller.cwd) if typed else []


def put(caller: Caller, me: Address, asked: list[Record], places: list[str], *, dry_run: bool) -> list[str]:
    """Check these `board_task` records against the board and store the new ones. Returns their ids."""
    if dry_run:
        return [each["task_id"] for each in _admitted(caller, on_board.open_board(caller, me.team), asked, places)[1]]
    with flow.changing(caller, me.team) as step:
        outside, new = _admitted(caller, step.board, asked, places)
        lines = new
        if len(new) > 1:  # they count only once the last line is there
            plan_id = new_id()
            lines = [each | {"plan": plan_id} for each in new]
            lines.append(records.board("board_plan", None, clock.now(), plan=plan_id))
        step.board.append([*outside, *lines])
    return [each["task_id"] for each in new]


def _admitted(
    caller: Caller, board: Board, asked: list[Record], places: list[str]
) -> tuple[list[Record], list[Record]]:
    """Word of the prerequisites that were sent as mail, and the tasks that are new."""
    team = board.team.name
    place_of: dict[str, str] = {}
    for record, place in zip(asked, places, strict=True):
        if (key := task_key(record["task_id"])) in place_of:
            with _at(place):
                raise Refused(f"the id {record['task_id']!r} is used twice", f"It is also at {place_of[key]}.")
        place_of[key] = place
    rows = board.rows({*place_of, *(each for record in asked for each in record.get("after", []))})
    in_mail = _open_in_inboxes(caller, team)
    new = []
    for record, place in zip(asked, places, strict=True):
        with _at(place):
            if _is_new(caller, board, record, rows.get(task_key(record["task_id"])), in_mail):
                new.append(record)
    if len(new) < len(asked):  # a plan that is being repeated must not undo a cancel
        new = [record for record in new if not _was_called_off(caller, board, record, rows)]
    plan.check_size(board.open_count() + len(new))
    known = {*place_of, *(key for key, row in rows.items() if row.state != states.MISSING)}
    outside: dict[str, Record] = {}
    for record in new:
        for after in record.get("after", []):
            if task_key(after) not in known and task_key(after) not in outside:
                with _at(place_of[task_key(record["task_id"])]):
                    outside[task_key(after)] = _sent_as_mail(caller, board, after, asked, in_mail)
    waited_for = any(row.waiters for record in new if (row := rows.get(task_key(record["task_id"]))))
    _refuse_a_cycle(new, board.edges() if waited_for else [], place_of)
    return list(outside.values()), new


def _is_new(caller: Caller, board: Board, record: Record, row: Row | None, in_mail: dict[str, str]) -> bool:
    name = shell_word(record["task_id"])
    stands = row is not None and row.message_id is not None and row.state in (QUEUED, HELD, states.DONE, states.FAILED)
    if row and stands and board.record(row).get("content") == record["content"]:
        if row.state == states.FAILED:
            again = on_board.command_to_retry(board, row, flow.Step(caller, board).has_member)
            caller.warn(f"task {name} has failed and was not added again. To try again: {again}")
        record["message_id"] = row.message_id
        return False
    if task_key(record["task_id"]) in in_mail or (row and row.state in (QUEUED, HELD)):
        raise WrongState(
            f"task {name} is already open, with other content", f"Use another id, or: atm tasks cancel {name}"
        )
    return True


def _was_called_off(caller: Caller, board: Board, record: Record, rows: dict[str, Row]) -> bool:
    row = rows.get(task_key(record["task_id"]))
    if not (row and row.message_id and row.state in (states.CANCELLED, states.RETRACTED)):
        return False
    if board.record(row).get("content") != record["content"]:
        return False
    again = on_board.command_to_add(board, row)
    caller.warn(f"task {shell_word(row.task_id)} was {row.state} and was not added again. To try again: {again}")
    return True


def _open_in_inboxes(caller: Caller, team: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for place in lookup.inboxes(caller, team):
        if (inbox := caller.inbox(place)).tally().owed:
            ours = (place.team, place.machine) == (team, "")
            ids = inbox.index.task_ids(Query("open_tasks"), from_team=None if ours else team)
            found.update((task_key(each), each) for each in ids)
    return found


def _sent_as_mail(caller: Caller, board: Board, task_id: str, asked: list[Record], in_mail: dict[str, str]) -> Record:
    if tasks := find.in_inboxes(caller, task_id, board.team.name):
        return flow.word_of(caller, None, find.standing(tasks, None))
    known = [*(each["task_id"] for each in asked), *in_mail.values(), *board.task_ids(_MOST_NEAR)]
    raise UnknownMessage(
        f"the prerequisite {task_id!r} is not a task of {board.team.name}",
        f"{nearest(task_id, known[: 3 * _MOST_NEAR])}`atm tasks --all` lists them.",
    )


def _refuse_a_cycle(new: list[Record], edges: list[tuple[str, str]], place_of: dict[str, str]) -> None:
    from graphlib import CycleError, TopologicalSorter

    order: TopologicalSorter[str] = TopologicalSorter()
    for task_id, after in edges:
        order.add(task_key(task_id), task_key(after))
    for record in new:
        order.add(task_key(record["task_id"]), *map(task_key, record.get("after", [])))
    try:
        order.prepare()
    except CycleError as error:
        spelled = {task_key(record["task_id"]): record["task_id"] for record in new}
        cycle = error.args[1][::-1]
        names = [spelled.get(each, each) for each in cycle]
        shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
        with _at(next(place_of[each] for each in cycle if each in place_of)):
            raise Refused(
                f"these tasks wait on each other: {' after '.join(shown)}", "Take one `after` away."
            ) from None


def _as_planned(caller: Caller, team: str, asked: list[Record], added: set[str]) -> list[Task]:
    """For a dry run: each task as it would stand on the board."""
    board, new = on_board.open_board(caller, team), set(map(task_key, added))
    earlier = {task_key(each): each for record in asked for each in record.get("after", [])}
    rows, held = board.rows(earlier.values()), on_board.held_paths(board)
    done = {key for key, row in rows.items() if row.state == states.DONE}
    for key in earlier.keys() - rows.keys() - new:
        mailed = find.in_inboxes(caller, earlier[key], team)
        if mailed and all(task.state == states.DONE for task in find.standing(mailed, None)):
            done.add(key)
    done -= new
    old = [record["task_id"] for record in asked if record["task_id"] not in added]
    found = dict(zip(old, listing.with_ids(caller, team, old), strict=True)) if old else {}
    for record in (each for each in asked if each["task_id"] in added):
        unmet = [each for each in record.get("after", []) if task_key(each) not in done]
        waiting_on = unmet or held.holders(record.get("paths", []))
        mail, place = on_board.as_mail(record), Round(on_board=states.WAITING if waiting_on else states.READY)
        task = Task([Message(mail, Address(NOBODY, team), records.first_status(mail), round=place)])
        task.waiting_on = waiting_on
        on_board.describe(task, record, team)
        found[record["task_id"]] = task
    return [found[record["task_id"]] for record in asked]


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Put a task's place in the plan before whatever is wrong with it."""
    try:
        yield
    except AtmError as error:
        if place:
            error.args = (f"{place}: {error}",)
        raise
