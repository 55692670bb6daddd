"""What a sender must be told when its command is interrupted, so that it neither loses mail nor sends it twice."""

from __future__ import annotations

from atm.caller import Caller
from atm.model import records
from atm.model.errors import AtmError


class Interrupted(AtmError):
    code = "ATM_INTERRUPTED"
    message_id = ""

    def to_json(self) -> dict[str, str]:
        return super().to_json() | {"message_id": self.message_id}


def report(caller: Caller) -> Interrupted | None:
    """None if nothing was stored. The inboxes are asked, since the signal may have come in the middle of a write."""
    message = caller.outgoing
    reached = [to for to in caller.outgoing_to if caller.inbox(to).holds(message)]
    if not reached:
        return None
    message_id = message["message_id"]
    if message.get("kind") in ("ack", "notice"):
        step = "Run the same command again to finish it. Nothing will be sent twice."
    elif records.first_status(message).owes_ack:
        step = f"Do not send it again. Resume with: atm wait {message_id}"
    else:
        step = f"Do not send it again. To see who has it: atm show {message_id}"
    found = Interrupted(f"interrupted, but {message_id} is stored for {', '.join(map(str, reached))}", step)
    found.message_id = message_id
    return found
