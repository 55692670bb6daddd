"""Acknowledging. The sender is told first, under a derived id, so that a retry can finish the job."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import post, threads
from atm.model import records, states
from atm.model.address import Address
from atm.model.errors import AtmError, WrongState
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.records import Record
from atm.model.result import Result
from atm.model.text import check_body, shell_word
from atm.store import clock
from atm.teams import directory, identity


class AckResult(Result):
    action: str = "ack"
    message: Message
    reply: Record | None  # None when there is nobody to tell
    duplicate: bool

    @property
    def message_id(self) -> str:
        return self.message.message_id

    def _json(self) -> Json:
        message = self.message
        return {
            "team": message.to.team,
            "agent": message.to.name,
            "message_id": message.message_id,
            **({"task_id": message.task_id} if message.task_id else {}),
            "reply_target": str(message.sender),
            "reply_message_id": self.reply and self.reply["message_id"],
            "reply_text": self.reply and self.reply["text"],
            "duplicate": self.duplicate,
        }


def ack(caller: Caller, wanted: str, text: str | None = None) -> AckResult:
    from atm.mail import claim, lookup

    with caller.audited("ack") as event:
        me = identity.me(caller)
        event.update(team=me.team, agent=me.name)
        if text is not None:
            check_body(text, caller.settings.limits.max_body_bytes)
        claim.prepare(caller, me)
        found = lookup.received(caller, wanted, me)
        # A task id stands for all of the task's mail. The text goes with the latest.
        *earlier, last = [each for each in found if each.status.owes_ack] or found[-1:]
        acknowledge_all(caller, me, earlier)
        result = _acknowledge(caller, me, last, text)
        event.update(message_id=last.message_id, task_id=last.task_id, duplicate=result.duplicate or None)
    return result


def acknowledge_all(caller: Caller, me: Address, messages: list[Message]) -> None:
    """Bare acks. One that fails does not stop the others, and is raised at the end."""
    failure: Exception | None = None
    for message in messages:
        try:
            _acknowledge(caller, me, message, None)
        except WrongState as error:
            caller.warn(str(error))  # withdrawn since it was shown
        except (AtmError, OSError) as error:
            failure = failure or error
    if failure:
        raise failure


def _acknowledge(caller: Caller, me: Address, shown: Message, text: str | None) -> AckResult:
    inbox = caller.inbox(me)
    with inbox.settle_lock():
        message = inbox.message(shown.message_id) or shown
        state, to = message.status.state, message.sender
        if state in (states.RETRACTED, states.CANCELLED, states.EXPIRED):
            raise WrongState(f"message {message.short_id} is {state}", "It needs no ack, and no work.")
        reply = _reply(caller, message, text) if _wants_reply(caller, message) else None
        repeat = message.status.acked_at is not None
        if repeat:
            reply, new = _first_reply(caller, message, reply, text), False
        elif reply:
            [new] = post.store(caller, to, [reply], once=True)
            if not new:
                reply = _stored(caller, to, reply) or reply
                if text not in (None, reply["text"]):
                    caller.warn("an interrupted ack had already told the sender; use `atm reply` for this text")
        inbox.append(*([] if repeat else [records.event("ack", [message.message_id], clock.now())]))
    if reply:
        post.announce(caller, to, reply, new)
    return AckResult(message=message, reply=reply, duplicate=repeat, warnings=caller.warnings)


def _wants_reply(caller: Caller, message: Message) -> bool:
    if message.kind in ("ack", "notice") or message.sender == message.to:
        return False  # telling them would start a loop of courtesies
    to = message.sender
    reachable = post.can_receive(caller, to)
    with caller.best_effort(f"the roster of {to.team} was not checked"):
        if not to.machine and not directory.is_member(caller, to):
            outcome = "the ack is in its inbox" if reachable else "it has no inbox, so it was not told"
            caller.warn(f"{to} is not on the roster; {outcome}")
    return reachable


def _reply(caller: Caller, message: Message, text: str | None) -> Record:
    me = message.to
    bare = f"Accepted {message.task_id}" if message.task_id else "Acknowledged"
    return records.message(
        derived_id("ack", message.message_id, caller.global_name(me, message.sender)),
        me,
        clock.now(),
        text or bare,  # it quotes nothing, since the message may yet be retracted
        kind="ack",
        wake=None if text else False,
        from_alias=directory.display_alias(caller, me) if me.team != message.sender.team else None,
        **threads.following(message),
    )


def _first_reply(caller: Caller, message: Message, reply: Record | None, text: str | None) -> Record | None:
    first = _stored(caller, message.sender, reply) if reply else None
    if text is not None and (first is None or first["text"] != text):
        raise WrongState(
            f"message {message.short_id} is already acknowledged, and this text was not sent",
            f"To say more: atm reply {shell_word(message.short_id)} TEXT",
        )
    return first


def _stored(caller: Caller, to: Address, reply: Record) -> Record | None:
    found = caller.inbox(to).message(reply["message_id"])
    return found.record if found else None
