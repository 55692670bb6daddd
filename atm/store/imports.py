"""Merging another tool's records into an inbox, so that doing it again adds nothing."""

from __future__ import annotations

from typing import NamedTuple

from atm.model import records, states
from atm.model.records import Record
from atm.model.times import parse_timestamp
from atm.store import progress
from atm.store.inbox import Inbox
from atm.store.index import Query

_BATCH = 2000


class Missing(NamedTuple):
    """What an inbox lacks."""

    messages: list[Record]
    events: dict[str, list[Record]]  # of those messages, by id
    updates: list[Record]  # reads and acks of mail that is here already
    watermark: list[Record]


def missing(inbox: Inbox, offered: list[Record]) -> Missing:
    messages = [record for record in offered if record["type"] == "message"]
    events: dict[str, list[Record]] = {}
    for record in offered:
        for message_id in record["ids"] if record["type"] != "message" else ():
            events.setdefault(message_id, []).append(record)
    watermark = [record for record in offered if record["type"] != "message" and "seen" in record]
    if not inbox.exists:
        return Missing(messages, events, [], watermark)
    inbox.tally()  # catches the index up, which `stored` alone need not
    stored, _ = inbox.index.stored([message["message_id"] for message in messages])
    fresh = [message for message in messages if message["message_id"] not in stored]
    for twin, message_id in _twins(inbox, fresh, stored).items():
        stored[twin] = message_id
        events[message_id] = [event | {"ids": [message_id]} for event in events.pop(twin, [])]
    updates = [
        event
        for here in inbox.index.select(Query("actionable"))
        for event in events.get(here.message_id, ())
        if states.apply(here.status, event["type"], event["timestamp"]) != here.status
    ]
    fresh = [message for message in fresh if message["message_id"] not in stored]
    return Missing(fresh, events, updates, [] if inbox.index.watermark() else watermark)


def add(inbox: Inbox, lacking: Missing) -> int:
    """Returns how many messages were new. Each goes in with its state, so none is unread for a moment."""
    added = 0
    with progress.Meter(f"Importing {inbox.address}", len(lacking.messages)) as meter:
        for start in range(0, len(lacking.messages), _BATCH):
            batch = lacking.messages[start : start + _BATCH]
            events = [event for message in batch for event in lacking.events.get(message["message_id"], ())]
            added += sum(inbox.add(batch, events, once=True))
            meter.reach(start + len(batch))
    if rest := [*lacking.updates, *lacking.watermark]:
        inbox.append(*rest)
    return added


def _twins(inbox: Inbox, fresh: list[Record], stored: dict[str, str]) -> dict[str, str]:
    """Mail imported before under another id: the Rust atm 1.1 drops the ids of 1.0 when it rewrites a file."""
    if not fresh:
        return {}
    wanted = {_content(message): message["message_id"] for message in fresh}
    return {
        wanted[content]: here.message_id
        for here in inbox.index.select(Query(since=min(sent for sent, _, _ in wanted)))
        if here.record.get("keep_id") and here.message_id not in stored and (content := _content(here.record)) in wanted
    }


def _content(message: Record) -> tuple[int, str, str]:
    return parse_timestamp(message["timestamp"]), records.sender_of(message).name, message["text"]
