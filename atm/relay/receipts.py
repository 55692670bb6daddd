"""Recording in a mirror what the far machine says has become of our mail."""

from __future__ import annotations

from atm.board import update
from atm.caller import Caller
from atm.mail import moving, post, threads
from atm.model import records, states
from atm.model.address import SYSTEM, Address, parse_address
from atm.model.ids import derived_id
from atm.model.message import Message
from atm.model.records import Record
from atm.model.task import moved_id
from atm.model.text import one_line
from atm.relay import peers, senders
from atm.store import clock
from atm.tasks import changing, deadlines, retract, verbs


def apply(caller: Caller, mirror: Address, events: list[Record]) -> None:
    """Notices are stored first, under derived ids, so a repeat after a crash neither drops nor doubles one."""
    inbox = caller.inbox(mirror)
    ours = senders.machines_of(inbox, (each for event in events for each in event["ids"]))
    kept: list[Record] = []
    notices: dict[Address, list[Record]] = {}
    for event in events:
        ids = [each for each in event["ids"] if each in ours]
        if event["type"] in ("refused", "expired"):
            # Mail that is known to have been read was neither. Only a repeat of it can have been refused.
            unseen = [
                each for each in map(inbox.message, ids) if each and each.state in (states.UNREAD, states.EXPIRED)
            ]
            ids = [each.message_id for each in unseen]
            for to, notice in (found for each in unseen for found in _notices(caller, each, event)):
                notices.setdefault(to, []).append(notice)
        for each in as_seen_here(caller, event, ids, mirror.machine):
            if "moved_to" in each:
                _follow_move(caller, mirror, each)
            kept.append(each)
    for each in kept:
        if "moved_to" in each:
            _withdraw_again(caller, mirror, each)
    stored: list[post.Stored] = []
    for to, batch in notices.items():
        if not to.machine and post.can_receive(caller, to):
            fresh = post.store(caller, to, batch, once=True)
            stored += [post.Stored(to, *each) for each in zip(batch, fresh, strict=True)]
    if kept:
        inbox.append(*kept)
    for told in stored:
        post.announce(caller, *told, in_passing=True)
    for team in caller.root.team_names() if any(each["type"] not in ("read", "ack") for each in kept) else ():
        with caller.best_effort(f"the board of {team} was not updated"):
            update.advance(caller, team)


def as_seen_here(caller: Caller, event: Record, ids: list[str], machine: str) -> list[Record]:
    """An event from `machine`, for `ids`, with its addresses as we spell them. It is never published again."""
    here = event | {"ids": ids, "relayed": True}
    for key in event.keys() & {"by", "moved_to"}:
        address = parse_address(event[key])
        if address.machine.lower() == peers.this_machine(caller):
            here[key] = str(address._replace(machine=""))
        else:
            here[key] = address._replace(machine=address.machine or machine).key
    if "moved_to" not in event:
        return [here] if ids else []
    # The new copy's id comes from the address as the far machine spells it.
    return [here | {"ids": [each], "moved_as": moved_id(each, parse_address(event["moved_to"]))} for each in ids]


def _notices(caller: Caller, message: Message, event: Record) -> list[tuple[Address, Record]]:
    if event["type"] == "expired":
        return deadlines.alerts(caller, message, "expired", clock.now())
    what = f"Task {message.task_id}" if message.status.role == "task" else f"Message {message.short_id}"
    notice = records.message(
        derived_id("refused", message.message_id, message.to.key),
        Address(SYSTEM, message.sender.team),
        clock.now(),
        f"{what} to {message.to} was refused: {one_line(event.get('reason', 'no reason was given'))}\n"
        f"It was not delivered, and will not be tried again. See `atm show {message.short_id}`.",
        kind="notice",
        task_id=message.task_id,
        atmAlertKind="refused",
        **threads.following(message),
    )
    return [(message.sender, notice)]


def _follow_move(caller: Caller, mirror: Address, event: Record) -> None:
    """A task that the far lead gave to another member there gets a copy in that member's mirror."""
    to = parse_address(event["moved_to"])
    task = caller.inbox(mirror).message(event["ids"][0]) if to.machine == mirror.machine else None
    if task and task.status.role == "task" and "moved_to" not in task.ending:
        # It is already there under this id, so it is not published. A copy under a later id will be.
        copy = moving.copy_of(task, event["moved_as"]) | {"arrived_as": event["moved_as"]}
        if to.team != mirror.team:  # its file is in this team's share folder, not in that one's
            copy.pop("file", None)
            copy.pop("more_files", None)
        post.store_once(caller, to, copy)


def _withdraw_again(caller: Caller, mirror: Address, move: Record) -> None:
    """A task that we withdrew while the far lead was moving it must end at its new owner too."""
    old, to = caller.inbox(mirror).message(move["ids"][0]), parse_address(move["moved_to"])
    if old is None or old.status.state not in (states.CANCELLED, states.RETRACTED) or old.ending.get("relayed"):
        return
    copy = caller.inbox(to).message(move["moved_as"]) if to.machine in ("", mirror.machine) else None
    if copy is None or not copy.status.owes_work:
        return
    if old.status.state == states.RETRACTED:
        retract.withdraw(caller, copy, old.ending.get("reason"))
        return
    with changing.locked(caller, copy, follow=False) as at:
        if at.task.is_open:
            verbs.call_off(caller, at, parse_address(old.ending.get("by", str(old.sender))), None)
