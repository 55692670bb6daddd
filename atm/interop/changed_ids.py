"""Recognising mail that was imported under another id: the Rust atm 1.1 drops 1.0's ids when it rewrites a file."""

from __future__ import annotations

from atm.model import records
from atm.model.records import Record
from atm.model.times import parse_timestamp
from atm.store.inbox import Inbox
from atm.store.index import Query


def with_known_ids(inbox: Inbox, offered: list[Record]) -> list[Record]:
    """`offered`, with each such message and its events under the id that the inbox has for it."""
    known = _twins(inbox, [record for record in offered if record["type"] == "message"]) if inbox.exists else {}

    def renamed(record: Record) -> Record:
        if record["type"] == "message":
            return record | {"message_id": known.get(record["message_id"], record["message_id"])}
        return record | {"ids": [known.get(each, each) for each in record["ids"]]}

    return [*map(renamed, offered)] if known else offered


def _twins(inbox: Inbox, messages: list[Record]) -> dict[str, str]:
    stored, _ = inbox.index.stored([message["message_id"] for message in messages])
    wanted = {_content(message): message["message_id"] for message in messages if message["message_id"] not in stored}
    if not wanted:
        return {}
    offered = {message["message_id"] for message in messages}
    return {
        wanted[content]: here.message_id
        for here in inbox.index.select(Query(since=min(sent for sent, _, _ in wanted)))
        if here.message_id not in offered and (content := _content(here.record)) in wanted
    }


def _content(message: Record) -> tuple[int, str, str]:
    return parse_timestamp(message["timestamp"]), records.sender_of(message).name, message["text"]
