"""The state rules. A message's state is a fold of its inbox's records over NEXT."""

from __future__ import annotations

from atm.model.light_typing import NamedTuple

UNREAD, READ, ACKNOWLEDGED, ANSWERED = "unread", "read", "acknowledged", "answered"
DONE, FAILED, CANCELLED, RETRACTED, EXPIRED = "done", "failed", "cancelled", "retracted", "expired"
WAITING, READY, ASSIGNED, ACCEPTED = "waiting", "ready", "assigned", "accepted"
LANDING, IN_REVIEW = "landing", "in_review"
# What the board knows of a task that has not ended and is not landing: it is on the board, held, or its record is lost.
QUEUED, HELD, MISSING = "queued", "held", "missing"

_ENDINGS = {
    "answered": ANSWERED,
    "done": DONE,
    "failed": FAILED,
    "refused": FAILED,
    "cancelled": CANCELLED,
    "retracted": RETRACTED,
}
# State, then record type, then next state. Any other pair changes nothing, so repeats are harmless.
NEXT: dict[str, dict[str, str]] = {
    UNREAD: {"read": READ, "ack": ACKNOWLEDGED, "expired": EXPIRED, **_ENDINGS},
    READ: {"ack": ACKNOWLEDGED, **_ENDINGS},
    ACKNOWLEDGED: _ENDINGS,
    ANSWERED: {"retracted": RETRACTED},
    DONE: {},
    FAILED: {"cancelled": CANCELLED},  # a declined task can still be reassigned
    CANCELLED: {"retracted": RETRACTED},
    RETRACTED: {},
    EXPIRED: {},
}
EVENTS = frozenset({*NEXT[UNREAD], "overdue", "cleared"})
TASK_STATE = {
    UNREAD: ASSIGNED,
    READ: ASSIGNED,
    ACKNOWLEDGED: ACCEPTED,
    DONE: DONE,
    FAILED: FAILED,
    CANCELLED: CANCELLED,
    RETRACTED: CANCELLED,
    EXPIRED: EXPIRED,
}
# What `wait --for` accepts, and the states that satisfy each.
REACHED = {
    "read": {READ, ACKNOWLEDGED, ANSWERED, DONE},
    "ack": {ACKNOWLEDGED, ANSWERED, DONE},
    "answer": {ANSWERED, DONE},
    "done": {DONE},
}
UNSUCCESSFUL = frozenset({FAILED, CANCELLED, RETRACTED, EXPIRED})


class Status(NamedTuple):
    """All that the fold keeps about one message."""

    state: str = UNREAD
    role: str = ""  # "task", "question" or neither
    pending_at: str | None = None  # since when an ack has been wanted
    acked_at: str | None = None
    cleared_at: str | None = None
    alerted: bool = False  # its missed deadline has been reported
    read_at: str | None = None

    @property
    def owes_ack(self) -> bool:
        return self.pending_at is not None and self.state in (UNREAD, READ)

    @property
    def owes_work(self) -> bool:
        """An open task or question."""
        return bool(self.role) and self.state in (UNREAD, READ, ACKNOWLEDGED)

    @property
    def settled(self) -> bool:
        return not (self.state == UNREAD or self.owes_ack or self.owes_work)

    @property
    def bucket(self) -> str:
        return "pending_ack" if self.owes_ack else "unread" if self.state == UNREAD else "history"


class Round(NamedTuple):
    """Where a message stands in its task. A round lasts from the mail that opens a task to the record that ends it."""

    start: int = 0  # the same for all messages of one round in one inbox
    follows: bool = False  # it joined a round that was open
    reopens: bool = False  # this inbox had an earlier round under the same id
    accepted: bool = False  # the round is open, and one of its messages is acknowledged
    reviews: bool = False  # its owner is to review the task, not to do it
    on_board: str = ""  # the task's state, if this message is in no inbox and only shows what the board has


def task_state(status: Status, round: Round) -> str:
    return round.on_board or (ACCEPTED if round.accepted else TASK_STATE[status.state])


def apply(status: Status, event: str, at: str, *, pending: bool = False, relayed: bool = False) -> Status:
    """The status after one record. `pending` is a read that makes plain mail need an ack."""
    if event == "cleared":
        return status._replace(cleared_at=status.cleared_at or at) if status.settled else status
    if event == "overdue":
        return status._replace(alerted=True)
    if relayed and status.state == EXPIRED and event != "expired":
        # Our copy ran out by our clock, but the far machine's word proves that it arrived in time.
        status = status._replace(state=UNREAD, cleared_at=None)
    if event == "answered" and status.role == "task":
        event = "read"  # a reply does not accept a task
    state = NEXT[status.state].get(event)
    if state is None:
        return status
    acked = event in ("ack", "answered", "done", "failed")
    return status._replace(
        state=state,
        pending_at=status.pending_at or (at if pending and event == "read" else None),
        acked_at=status.acked_at or (at if acked else None),
        read_at=status.read_at or (at if acked or event == "read" else None),
    )
