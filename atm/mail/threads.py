"""Threads: what a reply inherits, and the guard against two agents talking for ever."""

from __future__ import annotations

from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import OverLimit
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.store.index import Query


def joining(caller: Caller, parent: Message, me: Address, to: Address) -> Json:
    """The keys of a message from `me` to `to` that follows `parent`."""
    if (parent.sender, parent.to) == (to, me) and to != me:
        _warn_if_crossing(caller, parent, me)
    return counted(caller, parent, me, to)


def counted(caller: Caller, parent: Message, me: Address, to: Address) -> Json:
    """The thread, and how long the chain of replies has become. Refuses one too many."""
    chain: int = parent.record.get("chain", 0)
    if (parent.sender, parent.to) == (to, me) and to != me:
        chain += 1
    elif (parent.sender, parent.to) != (me, to):
        chain = 0
    most = caller.settings.limits.max_reply_chain
    if most and chain > most:
        raise OverLimit(
            f"{me.name} and {to.name} have replied to each other {most} times in a row (max_reply_chain)",
            f"Stop if nothing is left to say, or start afresh with `atm send {to.seen_from(me.team)} TEXT`.",
            code="ATM_REPLY_CHAIN_TOO_LONG",
        )
    return {"thread": parent.thread, "chain": chain or None}


def following(parent: Message) -> Json:
    """The keys of a bare ack or a notice about `parent`. It neither lengthens nor breaks the chain."""
    return {"in_reply_to": parent.message_id, "thread": parent.thread, "chain": parent.record.get("chain")}


def _warn_if_crossing(caller: Caller, parent: Message, me: Address) -> None:
    newer = Query("unread_only", sender=parent.sender.key, after=parent.message_id)
    if caller.inbox(me).index.count(newer):
        caller.warn(f"you have newer unread mail from {parent.sender.seen_from(me.team)}. Run `atm read`.")
