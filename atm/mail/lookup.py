"""Finding mail by task id, message id or a prefix of one."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from atm.caller import Caller
from atm.mail import attempts
from atm.model.address import Address
from atm.model.errors import AtmError, BadAddress, Refused, UnknownMember, UnknownMessage
from atm.model.ids import id_prefix, shortest_prefix, task_key
from atm.model.message import Message
from atm.model.states import READY, WAITING
from atm.model.text import one_line
from atm.store import markers
from atm.store.index import Query
from atm.store.log import Log
from atm.teams import directory, identity

Wanted = Callable[[Message], bool]
_CANDIDATES = 8


def inboxes(caller: Caller, team_name: str) -> list[Address]:
    """Every inbox that can hold mail to or from this team. One that cannot be read is a warning."""
    team, readable = caller.root.team(team_name), []
    for address in [*map(team.address, team.inbox_names()), *markers.sent_to(team)]:
        with caller.best_effort(f"the inbox of {address} was left out"), Log(caller.inbox(address).path):
            readable.append(address)
    return readable


def concerns(team: str) -> Wanted:
    """Another team's inbox is searched only for what this team sent to it."""
    return lambda message: any((each.team, each.machine) == (team, "") for each in (message.to, message.sender))


def find(caller: Caller, text: str, places: Iterable[Address], wanted: Wanted) -> list[Message]:
    """The current messages of a task, or else the copies of one message. Empty if there are none."""
    label, prefix = text.strip(), id_prefix(text)
    places = [place for place in places if label.isprintable() and not caller.inbox(place).is_empty]
    if of_task := [each for task in attempts.with_id(caller, label, places) for each in task.messages if wanted(each)]:
        return of_task
    by_id: list[Message] = []
    for place in places if prefix else ():
        by_id += filter(wanted, caller.inbox(place).index.select(Query(prefix=prefix), limit=_CANDIDATES))
    distinct = {message.message_id: message for message in by_id}
    if len(distinct) > 1:
        listed = [
            f"{shortest_prefix(each, [other for other in distinct if other != each])} "
            f"({message.sender.name}: {one_line(message.summary)[:40]})"
            for each, message in list(distinct.items())[:_CANDIDATES]
        ]
        raise Refused(f"{label} is ambiguous: {'; '.join(listed)}", "Give more of the id.", code="ATM_AMBIGUOUS_ID")
    return by_id


def received(caller: Caller, text: str, me: Address) -> list[Message]:
    if found := find(caller, text, [me], lambda _: True):
        return found
    for each in caller.extensions.on_the_board(text, me.team):
        if each.round.on_board in (WAITING, READY):
            raise UnknownMessage(
                f"task {each.task_id} is on the board, and has no owner yet", "Take a task with `atm tasks next`."
            )
    return _missing(text, f"the inbox of {me}")


def in_team(caller: Caller, text: str, team: str) -> list[Message]:
    found = find(caller, text, inboxes(caller, team), concerns(team))
    return _or_the_boards(caller, text, team, found) or _missing(text, f"the mail of {team}")


def is_id(caller: Caller, text: str) -> bool:
    """Whether `text` names mail or a task, and no member."""
    try:
        team = identity.team_in_view(caller)
        try:
            directory.resolve(caller, text, team, outsiders=True)
        except (UnknownMember, BadAddress):
            return bool(in_team(caller, text, team))
    except AtmError as error:
        return error.code == "ATM_AMBIGUOUS_ID"
    return False


def sent(caller: Caller, text: str, me: Address) -> list[Message]:
    found = find(caller, text, inboxes(caller, me.team), lambda message: message.sender.key == me.key)
    return [each for each in _or_the_boards(caller, text, me.team, found) if each.sender == me] or found


def closest(caller: Caller, text: str, me: Address) -> Message:
    """The message to follow in a thread: one received if possible, else any of the team's."""
    return (find(caller, text, [me], lambda _: True) or in_team(caller, text, me.team))[-1]


def _or_the_boards(caller: Caller, text: str, team: str, found: list[Message]) -> list[Message]:
    """A task that is open in no inbox is wherever its board says."""
    by_task_id = found and task_key(found[0].task_id or "") == task_key(text.strip())
    if found and (not by_task_id or any(each.status.owes_work for each in found)):
        return found
    return caller.extensions.on_the_board(text, team) or found


def _missing(text: str, where: str) -> list[Message]:
    raise UnknownMessage(f"message or task {text.strip()[:80]!r} was not found in {where}")


def unseen_in(task: list[Message]) -> list[Message]:
    """Unread mail that a task's owner cannot have meant to accept or close, because it knew an earlier part."""
    unread = [each for each in task if each.unread]
    return unread if task[0].round.reopens or len(unread) < len(task) else []
