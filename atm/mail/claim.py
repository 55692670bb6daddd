"""The one way to consume mail: choose it under the claim lock, show it, and only then mark it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from atm.caller import Caller
from atm.mail import unconfirmed
from atm.model import limits, records, states
from atm.model.address import SYSTEM, Address
from atm.model.errors import Busy
from atm.model.message import Message
from atm.model.records import Record
from atm.model.times import timestamp
from atm.store import clock, files
from atm.store.inbox import Inbox
from atm.store.index import Query

_IDS_PER_RECORD = 10_000


class Claim:
    """The right to take mail from one inbox. What is taken is marked when the block ends cleanly."""

    def __init__(self, caller: Caller, inbox: Inbox) -> None:
        self.inbox = inbox
        self.now = clock.now()
        self.taken: list[Message] = []
        self.seen: int | None = None  # moves the watermark of `read --history`
        self._caller = caller
        self._all_need_acks = caller.settings.ack_policy == "all"

    def unread(self) -> Iterator[Message]:
        """Deliverable mail, oldest first."""
        return deliverable(self.inbox.index.select(untaken(self._caller, self.inbox.address)), self.now)

    def take(self, messages: Iterable[Message]) -> None:
        self.taken += [message for message in messages if message.unread]

    def makes_pending(self, message: Message) -> bool:
        plain = message.kind not in ("ack", "notice") and records.idle_sender(message.record) is None
        return self._all_need_acks and plain and message.unread and not message.requires_ack

    def marks(self) -> list[Record]:
        marks = []
        for pending in (False, True):
            ids = [each.message_id for each in self.taken if self.makes_pending(each) == pending]
            for start in range(0, len(ids), _IDS_PER_RECORD):
                batch = ids[start : start + _IDS_PER_RECORD]
                marks.append(records.event("read", batch, self.now, pending=pending or None))
        if self.seen is not None and self.seen != self.inbox.index.watermark():
            marks = marks or [records.event("read", [], self.now)]
            marks[-1]["seen"] = timestamp(self.seen)
        return marks


def untaken(caller: Caller, address: Address, query: Query | None = None) -> Query:
    """`query`, or else all unread mail, less what is kept for a session that a hook gave it to."""
    return (query or Query("unread_only"))._replace(without=" ".join(unconfirmed.kept(caller, address)) or None)


def confirm(caller: Caller, address: Address, batch: unconfirmed.Batch) -> None:
    """The model got what a hook gave it. No claim lock is needed, since nobody else may take this mail."""
    inbox = caller.inbox(address)
    claimed = Claim(caller, inbox)
    claimed.take(message for each in batch.ids if (message := inbox.message(each)))
    if marks := claimed.marks():
        inbox.append(*marks)
    files.remove(batch.path)


def prepare(caller: Caller, address: Address, *, new_command: bool = True, run_due: bool = True) -> list[str]:
    """Bring an inbox up to date before it is claimed. Returns the files to watch for more mail.

    A new command from inside a session proves that its turn is running. A hook, or a wait that goes on, does not.
    A command that moves the board on anyway leaves out `run_due`.
    """
    for batch in unconfirmed.batches(caller, address):
        if batch.session and new_command and caller.extensions.proves_delivery(batch.session, batch.ids):
            confirm(caller, address, batch)
        elif states.UNREAD not in caller.inbox(address).index.states(batch.ids).values():
            with caller.best_effort("a list of delivered mail was not removed"):
                files.remove(batch.path)
    others = caller.extensions.before_read(address)
    if run_due:
        caller.extensions.run_due(address.team, [address])
    inbox = caller.inbox(address)
    caller.warn_if_lost(inbox)
    with caller.best_effort("old reminders were not withdrawn"):
        _withdraw_reminders(inbox)
    return [inbox.path, *others]


def _still_owed(inbox: Inbox, reminder: Message) -> bool:
    subject = inbox.message(reminder.in_reply_to or "")
    if subject is None:
        return False
    return subject.status.owes_ack if reminder.record["atmAlertKind"] == "reminder" else subject.status.owes_work


def _withdraw_reminders(inbox: Inbox) -> None:
    """A reminder is false once its subject is dealt with, and must wake nobody."""
    alerts = Query("unread_only", sender=Address(SYSTEM, inbox.address.team).key)
    stale = [
        each.message_id
        for each in (list(inbox.index.select(alerts)) if inbox.tally().unread else ())
        if each.record.get("atmAlertKind") in ("reminder", "unfinished") and not _still_owed(inbox, each)
    ]
    if stale:
        inbox.append(*(records.event(kind, stale, clock.now()) for kind in ("read", "cleared")))


@contextmanager
def claim(caller: Caller, address: Address, *, wait: float = limits.LOCK_SECONDS) -> Iterator[Claim]:
    """Death or an exception marks nothing, so the mail is simply still unread. Call `prepare` first."""
    inbox = caller.inbox(address)
    inbox.tally()  # a rebuild happens here, where it holds nobody up
    with caller.extensions.claiming(address) as take_back, inbox.claim_lock(wait):
        take_back()
        claimed = Claim(caller, inbox)
        yield claimed
        if marks := claimed.marks():
            inbox.append(*marks)


def mark_shown(caller: Caller, me: Address, messages: Iterable[Message]) -> None:
    """Mark mail that was a command's result, such as the answer that `wait` printed, whoever else has seen it."""
    unread = [each for each in messages if each.unread and each.message_id not in caller.shown_in_part]
    if not unread:
        return
    try:
        with claim(caller, me, wait=0) as claimed:
            claimed.take(unread)
    except Busy:  # the holder may be this very program, and the mail has been shown either way
        caller.inbox(me).append(records.event("read", [each.message_id for each in unread], clock.now()))


def deliverable(messages: Iterable[Message], now: int) -> Iterator[Message]:
    """Less mail that has run out but is not yet recorded as expired."""
    return (message for message in messages if not message.has_run_out(now))
