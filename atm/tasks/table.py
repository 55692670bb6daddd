"""Where a task can be, what each verb does there, and who may use it. There is no I/O here."""

from __future__ import annotations

from atm.model import states
from atm.model.states import CANCELLED, DONE, FAILED, LANDING, RETRACTED
from atm.model.task import Task, entry_of

# With the states in which a task ends, and LANDING, these are the places.
ON_THE_BOARD, AT_WORK = "on the board", "with its owner"
TO_REVIEW, WITH_REVIEWER = "waiting for a reviewer", "with its reviewer"
LEFT = "left"  # an attempt whose task has gone on elsewhere
_UNDER_WAY = (ON_THE_BOARD, AT_WORK, TO_REVIEW, WITH_REVIEWER)

CHANGES, REPEATS = "changes", "repeats"
# A repeat succeeds and changes nothing, so that a retry is safe. Any pair that is not here is refused.
_TABLE: dict[str, dict[str, str]] = {
    "done": {AT_WORK: CHANGES, WITH_REVIEWER: CHANGES, DONE: REPEATS},
    "fail": {AT_WORK: CHANGES, WITH_REVIEWER: CHANGES, FAILED: REPEATS},
    "reject": dict.fromkeys((LANDING, TO_REVIEW, WITH_REVIEWER, DONE), CHANGES),
    "release": dict.fromkeys((*_UNDER_WAY, FAILED), CHANGES),
    "reassign": dict.fromkeys((*_UNDER_WAY, FAILED), CHANGES),
    "edit": dict.fromkeys((*_UNDER_WAY, LANDING), CHANGES),
    "cancel": {**dict.fromkeys((*_UNDER_WAY, LANDING), CHANGES), CANCELLED: REPEATS, RETRACTED: REPEATS},
    "retract": {**dict.fromkeys((*_UNDER_WAY, LANDING, CANCELLED), CHANGES), RETRACTED: REPEATS},
}
# The assigner, the lead and the person may use every verb but the first two. An owner may use these, in these places.
_OWNER_MAY = {"release": (AT_WORK, WITH_REVIEWER, FAILED), "reject": (WITH_REVIEWER,)}


def place_of(task: Task) -> str:
    if not task.is_open:
        return LEFT if task.left_owner else task.first.status.state
    if task.state == LANDING:
        return LANDING
    if task.state == states.IN_REVIEW:
        return WITH_REVIEWER if task.assignee else TO_REVIEW
    return AT_WORK if task.assignee else ON_THE_BOARD


def effect(verb: str, task: Task) -> str | None:
    """None if the verb is refused there."""
    entry = entry_of(task)
    if entry and (entry.commit if entry.is_open else entry.collected and verb != "cancel"):
        return None  # the branch is moving to it, or `gc` has removed what was asked
    return _TABLE[verb].get(place_of(task))


def owner_may(verb: str, task: Task) -> bool:
    return place_of(task) in _OWNER_MAY.get(verb, ())
