"""One message in one inbox, with its state, and its shape in `--json` output."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from atm.model import records, states
from atm.model.address import HUMAN, SYSTEM, Address
from atm.model.jsontext import Json
from atm.model.light_typing import TYPE_CHECKING
from atm.model.records import Record
from atm.model.states import Round, Status
from atm.model.text import summarize
from atm.model.times import parse_timestamp

_WHEN_SET = ("task_id", "in_reply_to", "thread", "questions", "expires_at", "due_at", "source_machine", "task_context")
_ALONE = Round()


def _public(state: str) -> str:
    """To its recipient, a cancelled task is mail that was withdrawn."""
    return states.RETRACTED if state == states.CANCELLED else state


class Message:
    """A message as it stood when it was fetched."""

    def __init__(
        self,
        record: Record,
        to: Address,
        status: Status,
        ending: Record | None = None,
        short_id: str = "",
        round: Round = _ALONE,
    ) -> None:
        if status.state == states.RETRACTED:
            # Dropped here, so that no view can show it.
            hidden = ("summary", "questions", "metadata", "default", "choice", "decision")
            record = {key: value for key, value in record.items() if key not in hidden}
            record["text"] = "[retracted]"
        self.record = record
        self.status = status
        self.ending = ending or {}  # the record that answered, closed or retracted it
        self.to = to
        self.sender = records.sender_of(record)
        self.message_id: str = record["message_id"]
        # The Rust atm's ids start with the time, so mail in other inboxes may share a short one. Our own notices
        # have `keep_id` too, but their ids are hashes.
        adopted = record.get("keep_id") and not ("atmAlertKind" in record and self.message_id[14] == "8")
        self.short_id = self.message_id if adopted else short_id or self.message_id[:8]
        self.text: str = record["text"]
        self.timestamp: str = record["timestamp"]
        self.kind: str = record.get("kind", "message")
        self.task_id: str | None = record.get("task_id")
        self.in_reply_to: str | None = record.get("in_reply_to")
        self.thread: str = record.get("thread") or self.message_id
        self.questions: list[Json] = record.get("questions", [])
        self.expires_at: str | None = record.get("expires_at")
        self.due_at: str | None = record.get("due_at")
        self.metadata: Json = record.get("metadata", {})
        self.requires_ack = status.pending_at is not None
        self.round = round
        self.first_id: str = record.get("first_id") or self.message_id  # its id before its task was moved
        self.task_context: list[str] = record.get("task_context", [])  # paths, and notes from earlier work
        self._given_summary = str(record.get("summary", ""))

    def drop_body(self, load: Callable[[], Record]) -> None:
        """For long lists: `text` and `record` are read again when they are asked for."""
        self._given_summary = self.summary
        self._load = load
        del self.text, self.record

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in ("text", "record"):
                raise AttributeError(f"'Message' object has no attribute {name!r}")
            return self._load()["text"] if name == "text" else self._load()

    def __repr__(self) -> str:
        return f"<Message {self.short_id} {self.sender} -> {self.to} {self.state}: {self.summary!r}>"

    @property
    def summary(self) -> str:
        return self._given_summary or summarize(self.text)

    @property
    def sent_at(self) -> int:
        return parse_timestamp(self.timestamp)

    @property
    def state(self) -> str:
        return _public(self.status.state)

    @property
    def task_state(self) -> str | None:
        return states.task_state(self.status, self.round) if self.status.role == "task" else None

    @property
    def unread(self) -> bool:
        return self.status.state == states.UNREAD

    @property
    def own_words(self) -> str | None:
        """What its sender wrote, less what atm wrote for it."""
        if self.state == states.RETRACTED:
            return None
        if "words_from" in self.record:
            return self.text[self.record["words_from"] :] or None
        # Versions before 0.3 did not record where those words begin.
        if self.kind != "notice":
            return None if self.text == f"Accepted {self.task_id}" else self.text
        starts = [f"Task {self.task_id} {state}: " for state in (states.DONE, states.FAILED)]
        return next((self.text.removeprefix(each) for each in starts if self.text.startswith(each)), None)

    @property
    def alias(self) -> str | None:
        """The sender's alias. Mail from another machine has none: it always shows where it came from."""
        return None if self.sender.machine else self.record.get("from_alias")

    @property
    def default(self) -> str | None:
        """What settles this question if it is still open when it is due."""
        return self._label("default") if self.kind == "question" else None

    @property
    def choice(self) -> str | None:
        """The label that this answer picks."""
        return self._label("choice") if self.kind == "answer" else None

    @property
    def defaulted(self) -> bool:
        """Nobody chose this answer: it is the question's default."""
        return self.kind == "answer" and self.sender.name == SYSTEM and self.record.get("defaulted") is True

    @property
    def is_decision(self) -> bool:
        """The person's answer to a question that its recipient asked."""
        from_the_person = self.sender.name.lower() == HUMAN and not self.sender.machine
        return self.kind == "answer" and from_the_person and self.record.get("decision") is True

    def has_run_out(self, now: int) -> bool:
        """True of mail that has expired unread, before that is recorded."""
        return self.unread and self.expires_at is not None and parse_timestamp(self.expires_at) <= now

    def _label(self, key: str) -> str | None:
        value = self.record.get(key)  # older stores may hold anything under a key that atm did not use then
        return value if isinstance(value, str) else None

    def as_read(self) -> Json:
        """For mail that a command shows and marks in passing."""
        return self.to_json(states.apply(self.status, "read", self.timestamp))

    def to_json(self, after: Status | None = None) -> Json:
        """`bucket` and `class` are from before a read; the other keys are from `after` it."""
        status, bucket = after or self.status, self.status.bucket
        settled_as = "acknowledged" if self.status.acked_at else "read"
        metadata = self.metadata
        if self.alias:
            ours = metadata.get("atm") if isinstance(metadata.get("atm"), dict) else {}
            metadata = metadata | {"atm": {"fromIdentity": str(self.sender), **(ours or {})}}
        shown: Json = {
            "bucket": bucket,
            "class": settled_as if bucket == "history" else bucket,
            "from": str(self.sender) if self.sender.machine else self.alias or self.sender.name,
            "text": self.text,
            "timestamp": self.timestamp,
            "read": status.state != states.UNREAD,
            "source_team": self.sender.team,
            "summary": self.summary,
            "message_id": self.message_id,
            "pendingAckAt": status.pending_at if status.owes_ack else None,
            "acknowledgedAt": status.acked_at,
            "acknowledgesMessageId": self.in_reply_to if self.kind == "ack" else None,
            "taskId": self.task_id,
            "kind": self.kind,
            "to": str(self.to),
            "state": _public(status.state),
            **{key: self.record.get(key) for key in _WHEN_SET},
            "metadata": metadata or None,
        }
        for key in sorted(self.record.keys() - records.OPTIONAL.keys() - set(records.REQUIRED)):
            shown.setdefault(key, self.record[key])
        return {key: value for key, value in shown.items() if value is not None}


# Raises if the front end cannot show these unread messages whole. A command asks before it changes their state.
CheckFits = Callable[[Sequence[Message]], None]
