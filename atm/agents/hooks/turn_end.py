"""What is owed when a member's turn ends: a reminder, word to a sender who is kept waiting, and idle notices.

Each is ordinary mail with a derived id, so each is sent once, whatever crashes.
"""

from __future__ import annotations

import os

from atm.agents.hooks import team_alerts, transcripts
from atm.agents.hooks.hook_shortcut import FAILED, IDLE
from atm.agents.sessions import pauses, presence
from atm.agents.sessions.session import Session, SessionInfo
from atm.caller import Caller
from atm.mail import attempts, lookup, post, threads, unconfirmed
from atm.mail import claim as claims
from atm.model import records
from atm.model.address import SYSTEM, Address
from atm.model.ids import derived_id, whole_id
from atm.model.light_typing import TYPE_CHECKING
from atm.model.message import Message
from atm.model.text import shell_word
from atm.render import present
from atm.store import clock, files
from atm.store.index import Query

if TYPE_CHECKING:
    from atm.agents.adapters.trouble import Trouble

_MOST_REMINDERS = 20  # at one turn end: each is a disk flush, and the hook has a deadline


def ask_board(caller: Caller, me: Address) -> None:
    """A member that owes no task gets the next one that is ready, as mail for this same hook."""
    if os.path.lexists(caller.root.team(me.team).board_active):
        from atm.board import update

        with caller.best_effort("the board was not asked for a task"):
            if not attempts.owes_a_task(caller, me):
                update.advance(caller, me.team, taker=me, in_passing=True)


def remind(caller: Caller, me: Address, announced: list[str]) -> tuple[bool, list[Message]]:
    """Remind `me` of unacknowledged tasks and questions. Returns whether any is new, and those it has ignored.

    A mark passes over those whose senders have been told, so that a pile of them costs nothing more.
    """
    inbox, reminded, ignored = caller.inbox(me), 0, []
    mark = (files.read_file(_told_path(caller, me)) or b"").decode(errors="replace")
    after = mark if whole_id(mark) and inbox.message(mark) else None
    for message in list(inbox.index.select(Query("unaccepted", after=after), limit=2 * _MOST_REMINDERS, brief=True)):
        # Mail too long for a hook was announced, and is still unread.
        if reminded == _MOST_REMINDERS or (message.unread and message.message_id not in announced):
            break
        lacking = "closed" if "from_board" in message.record else "acknowledged"
        text = f"You have not {lacking} {_named(message)} from {message.sender.seen_from(me.team)}. "
        text += f"Owed: {present.owed(message)}"
        earlier = _remind_once(caller, "reminder", message, text)
        if earlier is None:
            reminded += 1
        elif earlier.unread or reminded:
            break
        else:
            ignored.append(message)
    return reminded > 0, ignored


def remind_of_work(caller: Caller, me: Address) -> bool:
    """Remind `me` once of each task that it has accepted, and the next time alert. True if the turn should go on."""
    if not caller.inbox(me).tally().owed:
        return False
    tasks = [task for task in attempts.accepted_by(caller, me)[:_MOST_REMINDERS] if task.task_id]
    if not tasks or _waits_on_others(caller, me):
        return False
    reminded = False
    for task in tasks:
        name = shell_word(task.name)
        text = f"Task {name} is still open. Go on with it, or: atm tasks done {name} NOTE, atm tasks fail {name} WHY"
        earlier = _remind_once(caller, "unfinished", task.messages[-1], text)
        if earlier is None:
            # A turn is kept going only once for one task. A second reminder wakes the agent like other mail.
            reminded = reminded or not caller.inbox(me).message(_notice_id(caller, "reminder", task.first))
        elif not earlier.unread:
            team_alerts.stalled(caller, task)
    return reminded


def tell_senders(caller: Caller, me: Address, ignored: list[Message], failure: str = "") -> None:
    team = caller.root.team(me.team)
    for message in ignored:
        text = f"{me.name} is idle and has not acknowledged {_named(message)}, though it was reminded."
        _tell(caller, message, _notice(caller, "unacknowledged", message, me, text))
    if ignored:
        files.write_file(_told_path(caller, me), ignored[-1].message_id.encode(), durable=False)
    for message_id in presence.idle_requests(team, me.name):
        if asking := caller.inbox(me).message(message_id):
            text = f"{me.name} has ended its turn and is idle"
            text += f" after a failure ({failure})" if failure else ""
            text += ", with your message still unread" if asking.unread else ""
            _tell(caller, asking, _notice(caller, "idle", asking, me, f"{text}.") | {"idle": True, "wake": True})
        files.remove(presence.idle_request_path(team, me.name, message_id))


def cut_short(caller: Caller, me: Address, session: Session, info: SessionInfo, trouble: Trouble | None) -> SessionInfo:
    """End a turn that was interrupted, or that met `trouble`. Returns the session's new info."""
    release_mail(caller, me, session)
    if trouble:
        pauses.begin(caller.root.team(me.team), me.name, trouble)
        session.save(info := info._replace(reason=trouble.reason))
    tell_senders(caller, me, [], trouble.reason if trouble else "")
    session.set_state(FAILED if trouble else IDLE)
    return info


def confirm_mail(caller: Caller, me: Address, session: Session, record: str | None) -> None:
    for batch in unconfirmed.batches(caller, me):
        if batch.session == session.id and transcripts.has_mail(record, batch.ids):
            claims.confirm(caller, me, batch)


def release_mail(caller: Caller, me: Address, session: Session) -> None:
    for batch in unconfirmed.batches(caller, me):
        if batch.session == session.id:
            unconfirmed.release(batch)


def _remind_once(caller: Caller, kind: str, about: Message, text: str) -> Message | None:
    """None if the reminder is new. Otherwise the earlier one, or `about` if that is gone."""
    me = about.to
    notice = _notice(caller, kind, about, Address(SYSTEM, me.team), text)
    if earlier := caller.inbox(me).message(notice["message_id"]):
        return earlier
    return None if post.store_once(caller, me, notice).new else about


def _waits_on_others(caller: Caller, me: Address) -> bool:
    """Whether a question that it asked, or a task that it assigned, is still open."""
    for place in lookup.inboxes(caller, me.team):
        inbox = caller.inbox(place)
        if place != me and inbox.tally().owed and inbox.index.count(Query("owed", sender=me.key)):
            return True
    if not os.path.lexists(caller.root.team(me.team).board_active):
        return False
    from atm.board import views

    return views.open_board(caller, me.team).open_count(str(me)) > 0


def _told_path(caller: Caller, me: Address) -> str:
    return presence.folder(caller.root.team(me.team), me.name).file("ignored-through")


def _named(message: Message) -> str:
    return f"{message.status.role} {shell_word(message.task_id or message.short_id)}"


def _notice_id(caller: Caller, kind: str, about: Message) -> str:
    return derived_id(kind, about.message_id, about.to.key, caller.machine)


def _notice(caller: Caller, kind: str, about: Message, sender: Address, text: str) -> records.Record:
    notice_id = _notice_id(caller, kind, about)
    keys = threads.following(about) | {"atmAlertKind": kind}
    return records.message(notice_id, sender, clock.now(), text, kind="notice", keep_id=True, **keys)


def _tell(caller: Caller, about: Message, notice: records.Record) -> None:
    if about.sender != about.to and post.can_receive(caller, about.sender):
        stored = post.store_once(caller, about.sender, notice)
        if stored.new:
            post.announce(caller, *stored, in_passing=True)
