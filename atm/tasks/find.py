"""Finding tasks."""

from __future__ import annotations

from collections.abc import Sequence

from atm.caller import Caller
from atm.model.address import Address
from atm.store.index import Query
from atm.tasks.task import Task, group_tasks


def with_id(caller: Caller, task_id: str, places: Sequence[Address]) -> list[Task]:
    """A reassigned task is found at its new assignee."""
    tasks = [task for place in places for task in group_tasks(caller.inbox(place).index.select(Query(task=task_id)))]
    holders = {task.assignee.key for task in tasks}
    return [task for task in tasks if task.first.ending.get("moved_to", "").lower() not in holders] or tasks


def accepted_by(caller: Caller, address: Address) -> list[Task]:
    return group_tasks(caller.inbox(address).index.select(Query("accepted"), limit=200))
