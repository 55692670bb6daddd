"""This machine and the others that it may write to. A send passes through here, so it loads no NATS code."""

from __future__ import annotations

from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import BadAddress, Refused, nearest
from atm.relay import status_file
from atm.settings.sources import user_file


def this_machine(caller: Caller) -> str:
    """Empty until a relay is configured."""
    return caller.machine if "url" in caller.settings.relay else ""


def peers(caller: Caller) -> dict[str, list[str]]:
    """Each machine that we may write to, and the teams here that it may write to. All in lower case."""
    listed = caller.settings.relay.get("peers", {})
    return {machine.lower(): [team.lower() for team in teams] for machine, teams in listed.items()}


def how_to_configure(caller: Caller) -> str:
    settings = user_file(caller.home, caller.environ)
    return f"Set url and machine under [atm.relay] in {settings}, or see `atm relay init --help`."


def resolve(caller: Caller, address: Address) -> Address:
    """An address on another machine, as it is stored: in lower case, since its roster is out of reach."""
    if not this_machine(caller):
        raise BadAddress(
            f"{address} is on another machine, and no relay is configured",
            how_to_configure(caller),
            code="ATM_RELAY_NOT_CONFIGURED",
        )
    known = list(peers(caller))
    if address.machine.lower() not in known:
        raise BadAddress(
            f"machine '{address.machine}' is not a known peer",
            f"{nearest(address.machine, known)}To add it, list it under [atm.relay.peers] in "
            f"{user_file(caller.home, caller.environ)}.",
            code="ATM_RELAY_UNKNOWN_PEER",
        )
    return Address(*(part.lower() for part in address))


def queued(caller: Caller, to: Address) -> None:
    """Called once mail for `to` is in the outbox."""
    if to.machine not in peers(caller):  # a reply goes to its sender without being resolved
        caller.warn(f"{to.machine} is not under [atm.relay.peers], so mail for it stays in the outbox")
    elif not status_file.is_running(caller.root):
        caller.warn("no relay is running, so mail for other machines waits in the outbox. Start `atm relay`.")


def check_not_refused(caller: Caller, to: Address, message_id: str) -> None:
    """A keyed repeat of mail that the far side refused must not look as if it were on its way."""
    first = caller.inbox(to).message(message_id)
    if first and first.ending.get("type") == "refused":
        raise Refused(f"{to.machine} refused this message: {first.ending.get('reason')}", "Send it under a new --key.")
