"""Checking what tasks are to wait on: that each prerequisite exists, and that no tasks wait on each other."""

from __future__ import annotations

from atm.board.plan_faults import Faults
from atm.board.update import following
from atm.caller import Caller
from atm.model import states
from atm.model.errors import Refused, UnknownMessage, nearest
from atm.model.ids import task_key
from atm.model.records import Record
from atm.store.board import Board
from atm.tasks import find

_MOST_NEAR = 2000  # ids that are compared with a misspelt one


def check(
    caller: Caller, board: Board, changed: list[tuple[str, Record]], known: set[str], faults: Faults
) -> list[Record]:
    """`changed` has each new spec with its place in the plan, and `known` the plan's keys.

    Returns the records that have the board follow the prerequisites which were only mailed.
    """
    named = {task_key(each) for _, spec in changed for each in spec.get("after", [])} - known
    known = known | {key for key, entry in board.entries(named).items() if entry.state != states.MISSING}
    mailed = []
    for place, spec in changed:
        for after in (each for each in spec.get("after", []) if task_key(each) not in known):
            known.add(task_key(after))
            if tasks := find.in_team(caller, after, board.team.name):
                ours = [task for task in tasks if task.assigner.team == board.team.name] or tasks
                mailed.append(following(tasks[0].name, find.standing(ours, None)))
                continue
            ids = [*(each["task_id"] for _, each in changed[:_MOST_NEAR]), *board.task_ids(_MOST_NEAR)]
            cause = f"the prerequisite {after!r} is not a task of {board.team.name}"
            faults.add(place, UnknownMessage(cause, f"{nearest(after, ids)}`atm tasks --all` lists them."))
    _refuse_a_cycle(board, changed, faults)
    return mailed


def _refuse_a_cycle(board: Board, changed: list[tuple[str, Record]], faults: Faults) -> None:
    from graphlib import CycleError, TopologicalSorter

    new = {task_key(spec["task_id"]): (place, spec) for place, spec in changed}
    order = TopologicalSorter({key: [*map(task_key, spec.get("after", []))] for key, (_, spec) in new.items()})
    # The board has no cycle, so one can pass through it only by a task that something there waits on.
    for task, after in board.edges() if any(map(board.waiting_for, board.entries(new))) else ():
        if task not in new:
            order.add(task, after)
    try:
        order.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        names = [new[each][1]["task_id"] if each in new else each for each in cycle]
        shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
        fault = Refused(f"these tasks wait on each other: {' after '.join(shown)}", "Take one `after` away.")
        faults.add(next(new[each][0] for each in cycle if each in new), fault)
