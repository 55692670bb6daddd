"""Reading on in a message that was too long for one output."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from atm.caller import Caller
from atm.mail import claim
from atm.model.message import Message
from atm.tasks.show import show
from atm.teams import identity


@contextmanager
def reading_part(caller: Caller, wanted: str, *, mark: bool = True) -> Iterator[Message]:
    """If the block ends cleanly and showed the last part, the caller's own copy is marked as read."""
    message = show(caller, wanted).message
    yield message
    if mark and message.to == identity.me_if_any(caller):
        claim.mark_shown(caller, message.to, [message])
