"""The names that atm uses on a NATS server. Mail travels on `atm.<to>.<from>`."""

from __future__ import annotations

from atm.model.address import name_fault

CONSUMER = "relay"
ANY = "*"
NOBODY = "+"  # no machine can have this token


def token(machine: str) -> str:
    """A dot would split a subject. No valid name holds a plus, or anything else that NATS gives a meaning."""
    return machine.lower().replace(".", "+")


def subject(to: str, sender: str) -> str:
    return f"atm.{token(to)}.{token(sender)}"


def stream(machine: str) -> str:
    return f"ATM_{token(machine)}"


def sender_of(received: str, machine: str) -> str | None:
    """The machine that a subject names as the sender, if it is a subject of mail for `machine`."""
    sender = received.rpartition(".")[2].replace("+", ".")
    return sender.lower() if not name_fault(sender) and received == subject(machine, sender) else None
