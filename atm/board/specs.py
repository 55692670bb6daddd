"""A task's spec: what someone asks for, checked and made into a record of the board."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from atm.board import paths
from atm.board.members import Members
from atm.board.plan import NewTask
from atm.caller import Caller
from atm.model import limits, records
from atm.model.address import Address
from atm.model.entry import Entry, Pool
from atm.model.errors import OverLimit, Refused
from atm.model.ids import derived_id, digest, new_id, task_key
from atm.model.jsontext import Json
from atm.model.light_typing import Any
from atm.model.records import Record
from atm.model.text import check_body, check_label
from atm.model.times import parse_duration
from atm.settings.sources import work_tree
from atm.store import clock
from atm.teams import directory

ASKED = ("text", "after", "for", "paths", "due")  # a task whose hash of these is the same is the same task


def new_spec(caller: Caller, me: Address, task: NewTask) -> Record:
    task_id = check_label(task.id, "task id")
    given: Json = {"text": task_id if task.text is None else task.text, "after": task.after, "for": task.for_}
    given |= {"paths": task.paths, "due": task.due, "priority": task.priority, "review": task.review}
    asked = checked(caller, me, given)
    content = content_of(me, asked, typed_for=task.for_)
    if task.also_after:
        asked["after"] = _prerequisites([*task.after, *task.also_after])
    message_id = derived_id("board", new_id())  # a derived id, so that `gc` leaves a tombstone
    keys: Json = {"requires_ack": True, "task_id": task_id, "content": content}
    return records.message(message_id, me, clock.now(), **asked, **keys) | {"type": "board_task"}


def checked(caller: Caller, me: Address, given: Json) -> Json:
    """Each key of a spec that is given, as it is stored. An empty value becomes None."""
    checks = {
        "text": lambda text: check_body(text, caller.settings.limits.max_body_bytes),
        "after": lambda ids: _prerequisites(ids) or None,
        "for": lambda names: _members(caller, me, names) or None,
        "paths": lambda typed: checked_paths(caller, typed) or None,
        "due": lambda due: None if due == "" else int(parse_duration(due, "due") * 1000),
        "priority": _priority,
        "review": lambda review: review if isinstance(review, bool) else _members(caller, me, review) or True,
    }
    return {key: None if value is None else checks[key](value) for key, value in given.items()}  # type: ignore[no-untyped-call]


def checked_paths(caller: Caller, typed: Sequence[str]) -> list[str]:
    return paths.check(typed, work_tree(os.path.realpath(caller.cwd)) or caller.cwd) if typed else []


def content_of(assigner: Address, spec: Json, typed_for: Sequence[str] | None = None) -> str:
    """By the names as typed, so that `*` or a group is the same whoever has joined since."""
    names = spec.get("for") or [] if typed_for is None else typed_for
    asked = {key: spec.get(key) for key in ASKED[1:]}
    asked["for"] = [each.lower().removesuffix(f"@{assigner.team.lower()}") for each in names] or None
    return digest(json.dumps([assigner.key, spec["text"], asked]))


def edited(spec: Record, entry: Entry, changes: Json) -> Record:
    """The record that replaces a spec, and leaves the task where it is."""
    kept = {key: value for key, value in spec.items() if key not in ("plan", "was_for", "not_for", "follow_ups")}
    new = kept | {"type": "board_edit", "for": [*entry.names] or None, "paths": entry.paths or None} | changes
    return {key: value for key, value in new.items() if value is not None}


def check_reviewable(members: Members, spec: Record, authors: Sequence[str] = ()) -> None:
    """Refuses a review that only the task's author could give."""
    review = spec.get("review", members.rules.review)
    if not review:
        return
    named = [] if review is True else review
    takers = Pool(spec.get("for", []), [] if "for" in spec else [str(records.sender_of(spec))])
    writers: list[Sequence[str]] = (
        [authors] if authors else [[str(each)] for each in members.here if takers.admits(each)] or [[]]
    )
    if not any(members.can_fill(Pool(named, [*each])) for each in writers):
        raise Refused(
            f"nobody but its author could review task {spec['task_id']}",
            "Add a member, or use --reviewer human or --no-review.",
        )


def _prerequisites(ids: Sequence[str]) -> list[str]:
    after = list({task_key(each): check_label(each, "task id") for each in ids}.values())
    if len(after) > limits.PREREQUISITES:
        raise OverLimit(
            f"{len(after)} prerequisites is more than {limits.PREREQUISITES}",
            "Make some of them the prerequisites of one more task, and wait on that.",
        )
    return after


def _members(caller: Caller, me: Address, typed: Sequence[str]) -> list[str]:
    names = directory.resolve_many(caller, ",".join(typed), me.team, me)[0] if typed else []
    if len(names) > 1 and (far := [each for each in names if each.machine or each.team != me.team]):
        raise Refused(f"{far[0]} cannot take tasks from this board", "Give it a task that names it alone.")
    return [*map(str, names)]


def _priority(value: Any) -> int:
    digits = str(value).strip().removeprefix("-") if isinstance(value, str) else ""
    number = int(value) if digits.isdecimal() and len(digits) <= 10 else value
    if type(number) is not int or abs(number) > limits.COUNT:
        raise Refused("the priority must be a whole number", f"Use one from -{limits.COUNT} to {limits.COUNT}.")
    return number
