"""What is owed when a member's turn ends: a reminder, word to a sender who is kept waiting, and idle notices.

Each is ordinary mail with a derived id, so each is sent once, whatever crashes.
"""

from __future__ import annotations

from atm.agents import presence
from atm.agents.hook_shortcut import FAILED, IDLE
from atm.agents.session import Session, SessionInfo
from atm.caller import Caller
from atm.mail import post, threads, unconfirmed
from atm.model import records
from atm.model.address import SYSTEM, Address
from atm.model.ids import derived_id
from atm.model.message import Message
from atm.model.text import shell_word
from atm.render import present
from atm.store import clock, files
from atm.store.index import Query

_MOST_REMINDERS = 20  # at one turn end: each is a disk flush, and the hook has a deadline


def remind(caller: Caller, me: Address, announced: list[str]) -> tuple[bool, list[Message]]:
    """Remind `me` of unacknowledged tasks and questions. Returns whether any is new, and those it has ignored."""
    reminded, ignored = 0, []
    pending = caller.inbox(me).index.select(Query("pending_ack_only"))
    # Mail too long for a hook was announced, and is still unread.
    for message in [each for each in pending if each.status.role and (not each.unread or each.message_id in announced)]:
        if reminded == _MOST_REMINDERS:
            break
        text = f"You have not acknowledged {_named(message)} from {message.sender.seen_from(me.team)}. "
        text += f"Owed: {present.owed(message)}"
        notice = _notice(caller, "reminder", message, Address(SYSTEM, me.team), text)
        earlier = caller.inbox(me).message(notice["message_id"])
        if earlier is None and post.store_once(caller, me, notice).new:
            reminded += 1
        elif earlier is None or not earlier.unread:
            ignored.append(message)
    return reminded > 0, ignored


def tell_senders(caller: Caller, me: Address, ignored: list[Message], failure: str = "") -> None:
    team = caller.root.team(me.team)
    for message in ignored:
        text = f"{me.name} is idle and has not acknowledged {_named(message)}, though it was reminded."
        _tell(caller, message, _notice(caller, "unacknowledged", message, me, text))
    for message_id in presence.idle_requests(team, me.name):
        if asking := caller.inbox(me).message(message_id):
            text = f"{me.name} has ended its turn and is idle"
            text += f" after an {failure}" if failure else ""
            text += ", with your message still unread" if asking.unread else ""
            _tell(caller, asking, _notice(caller, "idle", asking, me, f"{text}.") | {"idle": True, "wake": True})
        files.remove(presence.idle_request_path(team, me.name, message_id))


def cut_short(caller: Caller, me: Address, session: Session, info: SessionInfo, *, failure: str = "") -> SessionInfo:
    """End a turn that was interrupted, or that met the API error `failure`. Returns the session's new info."""
    release_mail(caller, me, session)
    if failure:
        session.save(info := info._replace(reason=failure))
    tell_senders(caller, me, [], failure)
    session.set_state(FAILED if failure else IDLE)
    return info


def release_mail(caller: Caller, me: Address, session: Session) -> None:
    for batch in unconfirmed.batches(caller, me):
        if batch.session == session.id:
            unconfirmed.release(batch)


def _named(message: Message) -> str:
    return f"{message.status.role} {shell_word(message.task_id or message.short_id)}"


def _notice(caller: Caller, kind: str, about: Message, sender: Address, text: str) -> records.Record:
    notice_id = derived_id(kind, about.message_id, about.to.key, caller.machine)
    keys = threads.following(about) | {"atmAlertKind": kind}
    return records.message(notice_id, sender, clock.now(), text, kind="notice", keep_id=True, **keys)


def _tell(caller: Caller, about: Message, notice: records.Record) -> None:
    if about.sender != about.to and post.can_receive(caller, about.sender):
        stored = post.store_once(caller, about.sender, notice)
        if stored.new:
            post.announce(caller, *stored, in_passing=True)
