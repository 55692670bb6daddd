"""Acknowledging. The sender is told first, under a derived id, so that a retry can finish the job."""

from __future__ import annotations

from collections.abc import Sequence

from atm.caller import Caller
from atm.mail import post, threads
from atm.model import records, states
from atm.model.address import Address
from atm.model.errors import AtmError, UnknownMember, WrongState
from atm.model.ids import derived_id, task_key
from atm.model.jsontext import Json
from atm.model.message import CheckFits, Message
from atm.model.records import Record
from atm.model.result import Result
from atm.model.text import check_body, shell_word
from atm.store import clock
from atm.teams import directory, identity

_WITHDRAWN = (states.RETRACTED, states.CANCELLED, states.EXPIRED)
_BATCH = 500  # acks under one hold of the lock, with one flush for each inbox


class AckResult(Result):
    action: str = "ack"
    message: Message
    reply: Record | None  # None when there is nobody to tell
    duplicate: bool
    messages: Sequence[Message] = ()  # what was acknowledged while it was still unread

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
            **({"messages": [each.as_read() for each in self.messages]} if self.messages else {}),
        }


def ack(caller: Caller, wanted: str, text: str | None = None, *, check_fits: CheckFits | None = None) -> AckResult:
    from atm.mail import claim

    with caller.audited("ack") as event:
        me = identity.me(caller)
        event.update(team=me.team, agent=me.name)
        if text is not None:
            check_body(text, caller.settings.limits.max_body_bytes)
            text = f"{identity.NOT_THE_PERSON}\n{text}" if identity.poses_as_the_person(caller, me) else text
        claim.prepare(caller, me)
        *others, last = _meant(caller, wanted, me)
        unread = [each for each in (*others, last) if each.unread]
        if check_fits:
            check_fits(unread)
        acknowledge_all(caller, me, others)
        result = _acknowledge(caller, me, last, text)
        result.messages = unread
        event.update(message_id=last.message_id, task_id=last.task_id, duplicate=result.duplicate or None)
    return result


def acknowledge_all(caller: Caller, me: Address, messages: list[Message]) -> None:
    """Bare acks. A sender who cannot be told does not stop the others, and that failure is raised at the end."""
    failure: Exception | None = None
    by_sender: dict[Address, list[Message]] = {}
    for message in messages:
        by_sender.setdefault(message.sender, []).append(message)
    for sender, theirs in by_sender.items():
        try:
            for start in range(0, len(theirs), _BATCH):
                _acknowledge_batch(caller, me, sender, theirs[start : start + _BATCH])
        except (AtmError, OSError) as error:
            failure = failure or error
    if failure:
        raise failure


def _meant(caller: Caller, wanted: str, me: Address) -> list[Message]:
    """The messages to acknowledge. The last is the one that any text answers."""
    from atm.mail import attempts, lookup

    found = lookup.received(caller, wanted, me)
    first = found[0]
    if first.status.role != "task" or first.task_id is None:
        return found
    if task_key(wanted.strip()) != task_key(first.task_id):
        # To acknowledge one message of a task is to accept the task, as far as it has been read.
        task = attempts.round_of(caller, first).messages if first.status.owes_ack else []
        read = [each for each in task if each.status.owes_ack and not each.unread]
        return [*(each for each in read if each.message_id != first.message_id), first]
    newer = lookup.unseen_in(found)
    if len(newer) == len(found):
        raise WrongState(
            f"task {first.task_id} was given to you again, and that mail is unread", "Run `atm read --ack`."
        )
    if newer:
        caller.warn(f"task {first.task_id} has newer mail, which is still unread. Run `atm read`.")
    seen = [each for each in found if each not in newer]
    return [each for each in seen if each.status.owes_ack] or seen[-1:]


def _acknowledge_batch(caller: Caller, me: Address, sender: Address, shown: list[Message]) -> None:
    inbox = caller.inbox(me)
    with inbox.state_lock():
        now = inbox.index.states([each.message_id for each in shown])
        for each in shown:
            if now.get(each.message_id) in _WITHDRAWN:
                caller.warn(f"message {each.short_id} is {now[each.message_id]}")  # since it was shown
        due = [each for each in shown if now.get(each.message_id) in (states.UNREAD, states.READ)]
        answered = [each for each in due if _takes_bare_ack(each)]
        replies = [_reply(caller, each, None) for each in answered] if answered and _reachable(caller, sender) else []
        fresh = post.store(caller, sender, replies, _unwanted(answered, replies), once=True) if replies else []
        if due:
            inbox.append(records.event("ack", [each.message_id for each in due], clock.now()))
    for reply, new in zip(replies, fresh, strict=True):
        post.announce(caller, sender, reply, new)


def _acknowledge(caller: Caller, me: Address, shown: Message, text: str | None) -> AckResult:
    inbox = caller.inbox(me)
    with inbox.state_lock():
        message = inbox.message(shown.message_id) or shown
        state, to = message.status.state, message.sender
        if state in _WITHDRAWN:
            raise WrongState(f"message {message.short_id} is {state}", "It needs no ack, and no work.")
        if text is not None and not post.can_receive(caller, to):
            raise UnknownMember(f"{to} has no inbox, so this text would reach nobody", "Acknowledge it with no text.")
        tell = (text is not None or _takes_bare_ack(message)) and _reachable(caller, to)
        reply = _reply(caller, message, text) if tell else None
        repeat = message.status.acked_at is not None
        if repeat:
            reply, new = _first_reply(caller, message, reply, text), False
        elif reply:
            [new] = post.store(caller, to, [reply], [] if text else _unwanted([message], [reply]), once=True)
            if not new:
                reply = _stored(caller, to, reply) or reply
                if text not in (None, reply["text"]):
                    caller.warn("an interrupted ack had already told the sender; use `atm reply` for this text")
        inbox.append(*([] if repeat else [records.event("ack", [message.message_id], clock.now())]))
    if reply:
        post.announce(caller, to, reply, new)
    return AckResult(message=message, reply=reply, duplicate=repeat, warnings=caller.warnings)


def _unwanted(messages: list[Message], acks: list[Record]) -> list[Record]:
    """Nobody waits for the bare ack of a task from the board, so it is stored as read."""
    pairs = zip(messages, acks, strict=True)
    quiet = [ack for message, ack in pairs if "from_board" in message.record and not message.sender.machine]
    return [post.as_read(quiet)] if quiet else []


def _takes_bare_ack(message: Message) -> bool:
    """To answer an ack or a notice with nothing to say would start a loop of courtesies."""
    return message.kind not in ("ack", "notice") and message.sender != message.to


def _reachable(caller: Caller, to: Address) -> bool:
    reachable = post.can_receive(caller, to)
    with caller.best_effort(f"the roster of {to.team} was not checked"):
        if not to.machine and not directory.is_member(caller, to):
            outcome = "the ack is in its inbox" if reachable else "it has no inbox, so it was not told"
            caller.warn(f"{to} is not on the roster; {outcome}")
    return reachable


def _reply(caller: Caller, message: Message, text: str | None) -> Record:
    me = message.to
    bare = f"Accepted {message.task_id}" if message.task_id else "Acknowledged"
    thread = threads.following(message) | (threads.counted(caller, message, me, message.sender) if text else {})
    return records.message(
        derived_id("ack", message.message_id, caller.global_name(me, message.sender)),
        me,
        clock.now(),
        text or bare,  # it quotes nothing, since the message may yet be retracted
        kind="ack",
        words_from=0 if text else len(bare),
        task_id=message.task_id,
        wake=None if text and not message.record.get("from_board") else False,
        from_alias=directory.display_alias(caller, me) if me.team != message.sender.team else None,
        **thread,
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
