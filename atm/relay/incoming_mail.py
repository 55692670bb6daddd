"""Storing mail from another machine in one inbox, under the checks that a local send passes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from atm.caller import Caller
from atm.mail import attachment, post
from atm.model import limits, records
from atm.model.address import Address
from atm.model.errors import BadRoster, Failed, NotAllowed, NotFound, OverLimit, Refused, UnknownMember
from atm.model.records import Record
from atm.model.text import body_too_long
from atm.model.times import parse_timestamp
from atm.relay import peers, receipts, senders
from atm.relay.envelope import Item
from atm.store import rate, share
from atm.store.layout import file_name
from atm.teams import directory

Refuse = Callable[[str, Refused | NotFound], None]  # a message's id, and why

_NOTE_BYTES = 4096  # a notice is a body with a sentence in front


class _Inbox(NamedTuple):
    address: Address
    on_roster: bool


def check_grant(caller: Caller, machine: str, team: str) -> None:
    if team not in peers.peers(caller).get(machine, []):
        raise NotAllowed(
            f"{peers.this_machine(caller)} has no grant for {machine} to write to team '{team}'",
            f'Its user can add {machine} = ["{team}"] under [atm.relay.peers].',
            code="ATM_RELAY_NO_GRANT",
        )


def deliver(caller: Caller, machine: str, named: Address, items: list[Item], refuse: Refuse) -> list[post.Stored]:
    """Store messages and withdrawals. The caller announces the result. Raises if a retry may help."""
    events = [item.record for item in items if item.record["type"] != "message"]
    messages = {item.record["message_id"]: item for item in items if item.record["type"] == "message"}
    try:
        check_grant(caller, machine, named.team)
    except NotAllowed as error:
        for message_id in messages:
            refuse(message_id, error)
        messages = {}  # it may still take back what it sent while it had one
        if not events or not caller.root.team(named.team).exists:
            return []
    try:
        to = _find(caller, named)
        withdrawn = [each for event in events for each in event["ids"]]
        sent_by = senders.machines_of(caller.inbox(to.address), [*messages, *withdrawn])
    except BadRoster as error:
        raise Failed(str(error), error.recovery) from None  # perhaps half-way through an edit: hold the mail
    except (Refused, NotFound) as error:
        for message_id in messages:
            refuse(message_id, error)
        return []
    admitted = []
    for message_id, item in messages.items():
        try:
            admitted.append(_admit(caller, to, item, sent_by.get(message_id)))
            sent_by[message_id] = machine
        except (Refused, NotFound) as error:
            refuse(message_id, error)
    withdrawals = [
        event
        for record in events
        # A machine withdraws only what it sent.
        for event in receipts.as_seen_here(
            caller, record, [each for each in record["ids"] if sent_by.get(each) == machine], machine
        )
    ]
    if not withdrawals:
        return _store(caller, to.address, admitted, [], refuse) if admitted else []
    with caller.inbox(to.address).state_lock():
        return _store(caller, to.address, admitted, withdrawals, refuse)


def _find(caller: Caller, named: Address) -> _Inbox:
    address = directory.with_inbox(caller, named)
    if address.machine:
        raise UnknownMember(f"{named} is not on {peers.this_machine(caller)}", f"Write to {address}.")
    return _Inbox(address, directory.is_member(caller, address))


def _admit(caller: Caller, to: _Inbox, item: Item, stored_from: str | None) -> Record:
    """The record to store, with its file in place."""
    record, most = item.record, caller.settings.limits
    sender = records.sender_of(record)
    if stored_from is not None:
        if stored_from != sender.machine:
            raise Refused(f"{to.address} already has a message with this id from someone else", "Send it again.")
        return record  # a repeat, which the inbox passes over
    if not to.on_roster and "in_reply_to" not in record:
        directory.resolve_exactly(caller, to.address)  # an outside sender takes replies, though no new mail
    ordinary = record.get("kind") not in ("ack", "notice")
    if len(record["text"].encode()) > (most.max_body_bytes if ordinary else limits.BODY_BYTES + _NOTE_BYTES):
        raise body_too_long(most.max_body_bytes)
    if ordinary and 0 < most.max_reply_chain < record.get("chain", 0):
        raise OverLimit(f"it is past max_reply_chain ({most.max_reply_chain})", "Start afresh with `atm send`.")
    team = caller.root.team(to.address.team)
    if ordinary and most.max_per_minute:
        # By the time it was sent, or the backlog of an outage would count as one burst.
        rate.spend(team, file_name(sender), parse_timestamp(record["timestamp"]), most.max_per_minute)
    if item.content is not None:
        text, references = record["text"], []
        for sent_as, content in zip(records.files_of(record), (item.content, *item.more_content), strict=True):
            references.append(share.put(team, sent_as.partition("/")[2], content))
            text = attachment.mention(text, share.path(team, references[-1]))
        record = record | records.file_keys(references) | {"text": text}
    return record


def _store(
    caller: Caller, to: Address, messages: list[Record], also: list[Record], refuse: Refuse
) -> list[post.Stored]:
    """All in one write if possible; otherwise one by one, so that only those at fault are refused."""
    try:
        fresh = post.store(caller, to, messages, also, once=True)
        return [post.Stored(to, *each) for each in zip(messages, fresh, strict=True)]
    except Refused:
        stored = []
    for message in messages:
        try:
            [new] = post.store(caller, to, [message], once=True, always_fits=_is_awaited(caller, message))
            stored.append(post.Stored(to, message, new))
        except Refused as error:
            refuse(message["message_id"], error)
    if also:
        caller.inbox(to).append(*also)
    return stored


def _is_awaited(caller: Caller, message: Record) -> bool:
    """An answer to an open question gets into a full inbox."""
    if message.get("kind") != "answer" or "in_reply_to" not in message:
        return False
    mirror = caller.inbox(records.sender_of(message))
    asked = mirror.message(message["in_reply_to"]) if mirror.exists else None
    return bool(asked and asked.status.owes_work)
