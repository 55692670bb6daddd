"""Fitting message bodies into the output that a client passes on to its model."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from atm.caller import Caller
from atm.model import limits
from atm.model.errors import BadUsage, WrongState
from atm.model.message import Message
from atm.render import present

_HEADER_BYTES = 600


def size(text: str) -> int:
    return len(text.encode("utf-8", "backslashreplace"))


class Page:
    """One command's output. A message that it cuts is noted on the caller, and so is not marked as read."""

    def __init__(self, caller: Caller, limit: Callable[[], int | None], rest: str) -> None:
        """`limit` gives None if nothing cuts the output. `rest` says how to go on, with {id} and {offset}."""
        self._caller, self._find_limit, self._rest = caller, limit, rest

    def room(self) -> int:
        """For messages. The remainder is for headings, reminders and warnings."""
        limit = self._find_limit()
        return limits.READ_BYTES if limit is None else limit - min(4000, limit // 3)

    def is_cut(self, message: Message, share: int = 1) -> bool:
        whole = size(present.body(message))
        return whole * share > limits.SMALL_BYTES and self._find_limit() is not None and whole > self._body_room(share)

    def body(self, message: Message, start: int = 0, *, share: int = 1) -> str:
        """From `start`, in the room of one of `share` messages."""
        body = present.body(message).encode("utf-8", "backslashreplace").decode()
        if start >= len(body) and start:
            raise BadUsage(
                f"{message.short_id} has only {len(body)} characters", "Give the offset that the last part named."
            )
        piece = body[start:]
        if self.is_cut(message, share):
            # A first part leaves room for the mail behind it.
            piece = piece.encode()[: self._body_room(share if start else max(share, 2))].decode(errors="ignore")
        end = start + len(piece)
        if start and not body[:start].endswith("\n"):
            piece = f"  {piece}"  # a part may begin inside a line, and must not begin at the edge
        if end >= len(body):
            return piece
        self._caller.shown_in_part.add(message.message_id)
        rest = self._rest.format(id=message.short_id, offset=end)
        return f"{piece}\nCut. For the other {len(body) - end} characters, {rest}"

    def entry(self, message: Message, now: int, *, acked: bool = False, share: int = 1) -> str:
        """As `present.whole`, but cut if need be."""
        whole = present.whole(message, message.to.team, now, acked=acked)
        if not self.is_cut(message, share):
            return whole
        return "\n".join([whole.partition("\n")[0], self.body(message, share=share)])

    def unseen(self, messages: Sequence[Message], now: int) -> list[str]:
        """As `present.unseen`, but cut if need be."""
        return [
            f"{present.header(each, each.to.team, now)}\n{self.body(each, share=len(messages))}" for each in messages
        ]

    def check_fits(self, unread: Sequence[Message]) -> None:
        """Refuse a command that would deal with this mail, if it could show only a part of it."""
        for each in unread:
            if self.is_cut(each, len(unread)):
                raise WrongState(
                    f"message {each.short_id} is long, and you have not read it to its end",
                    "Read all its parts with `atm read`, and try again.",
                )

    def _body_room(self, share: int) -> int:
        return max(self.room() // share - _HEADER_BYTES, 100)
