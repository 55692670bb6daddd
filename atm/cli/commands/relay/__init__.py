from __future__ import annotations

from atm.cli import extras, output
from atm.model.errors import BadSettings
from atm.model.light_typing import Annotated


def command(
    *, resend: Annotated[bool, "First send again whatever has no receipt, after the server lost data."] = False
) -> None:
    """Carry mail to and from other machines, until stopped."""
    from atm.relay import peers

    caller = output.caller_for(unattended=True)
    if not peers.this_machine(caller):
        raise BadSettings("no relay is configured", peers.how_to_configure(caller), code="ATM_RELAY_NOT_CONFIGURED")
    extras.require("nats")
    from atm.relay import loop

    loop.run(caller, output.to_stderr, resend=resend)
