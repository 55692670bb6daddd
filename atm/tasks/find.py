"""Finding a task wherever it now is. The board says where, if it has the task's spec."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import attempts, lookup
from atm.model import records
from atm.model.address import Address, parse_address
from atm.model.errors import Refused
from atm.model.ids import task_key
from atm.model.message import Message
from atm.model.task import Task, moved_id
from atm.model.times import parse_timestamp

_MOST_MOVES = 100


def in_team(caller: Caller, task_id: str, team: str) -> list[Task]:
    """Where the task is. There are several only if mail with its id went to several members."""
    ours = lookup.concerns(team)
    mailed = attempts.with_id(caller, task_id, lookup.inboxes(caller, team))
    mailed = [task for task in mailed if any(map(ours, task.messages))]
    known = [task for task in planned(caller, task_id, team) if task_key(task.name) == task_key(task_id)]
    if not known:
        return mailed
    # An ending that the board has stands. Only open work that it never gave out is looked for besides.
    its = {task.first.message_id for task in known}
    others = [each for each in mailed if each.is_open and each.first.message_id not in its and not given_by(each, team)]
    return [*known, *others] if any(task.is_open for task in known) else others or known


def planned(caller: Caller, wanted: str, team: str, *, ahead: bool = True) -> list[Task]:
    if not caller.root.team(team).has_board:
        return []
    from atm.board import views  # a team with no board never loads it

    return views.planned(caller, wanted, team, ahead=ahead)


def given_by(attempt: Task, team: str) -> bool:
    """Whether that team's board handed this attempt over."""
    return "from_board" in attempt.first.record and (attempt.assigner.team, attempt.assigner.machine) == (team, "")


def named(caller: Caller, wanted: str, team: str) -> list[Task]:
    """What a task id or the id of one of a task's messages stands for."""
    found = lookup.in_team(caller, wanted, team)
    a_task(found[0])
    if task_id := task_named(wanted, found):
        return in_team(caller, task_id, team)
    return list({task.first.to: task for task in (where_now(caller, each)[0] for each in found)}.values())


def task_named(wanted: str, found: list[Message]) -> str | None:
    """The task's id, if that is what `wanted` is, rather than the id of a message."""
    task_id = found[0].task_id if found[0].status.role == "task" else None
    return task_id if task_id and task_key(task_id) == task_key(wanted.strip()) else None


def standing(tasks: list[Task], me: Address | None) -> list[Task]:
    """Of the tasks under one id, those that decide its outcome for `me`: its own if any, less any given out again.

    Between inboxes, mail that no board follows has no order but the time at which it was sent.
    """
    tasks = [task for task in tasks if task.assigner == me] or tasks
    ended: dict[str, float] = {}  # by the send that began them, so that the copies of a broadcast go together
    for task in tasks:
        moment = max(parse_timestamp(task.closed_at), task.first.sent_at) if task.closed_at else float("inf")
        ended[task.first.first_id] = max(ended.get(task.first.first_id, 0), moment)
    newest = max(tasks, key=lambda task: (task.is_open, task.first.sent_at)).first
    return [
        task for task in tasks if task.first.first_id == newest.first_id or ended[task.first.first_id] > newest.sent_at
    ]


def a_task(message: Message) -> str:
    """The id of the task that this message belongs to."""
    if message.status.role != "task" or message.task_id is None:
        verb = "reply" if message.status.role else "ack"
        raise Refused(f"message {message.short_id} is not a task", f"Use `atm {verb} {message.short_id}`.")
    return message.task_id


def where_now(caller: Caller, message: Message, *, ahead: bool = True, follow: bool = True) -> tuple[Task, Message]:
    """The task that this message belongs to as it stands now, and the message's copy there.

    Without `follow`, mail that was moved straight to another inbox is found where it was.
    """
    for _ in range(_MOST_MOVES):
        teams = [each.team for each in (message.sender, message.to) if not each.machine]
        for team in dict.fromkeys(teams) if message.status.role == "task" else ():
            known = planned(caller, message.task_id or "", team, ahead=ahead)
            same = [(task, each) for task in known for each in task.messages if each.first_id == message.first_id]
            if same:
                return next((pair for pair in same if pair[1].to == message.to), same[-1])
        if message.round.on_board:
            return Task([message]), message
        message = caller.inbox(message.to).message(message.message_id) or message
        if not (follow and records.moves(message.ending) and (copy := _next_copy(caller, message))):
            break
        message = copy
    return attempts.round_of(caller, message), message


def _next_copy(caller: Caller, message: Message) -> Message | None:
    if "moved_to" in message.ending:
        to = parse_address(message.ending["moved_to"])
        if found := caller.inbox(to).message(message.ending.get("moved_as") or moved_id(message.message_id, to)):
            return found
    # The next owner may have cleared its mail away.
    team = message.to.team if message.sender.machine else message.sender.team
    tasks = attempts.with_id(caller, message.task_id or "", lookup.inboxes(caller, team))
    copies = (each for task in tasks if not task.left_owner for each in task.messages)
    return next((each for each in copies if attempts.is_copy(each, message)), None)
