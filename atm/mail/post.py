"""The one path into an inbox: `store`, which may fail, and then `announce`, which only warns."""

from __future__ import annotations

from collections.abc import Sequence

from atm.caller import Caller
from atm.model import records
from atm.model.address import SYSTEM, Address
from atm.model.delivery import QUEUED, STORED
from atm.model.light_typing import NamedTuple
from atm.model.records import Record
from atm.model.times import parse_timestamp
from atm.store import clock, markers
from atm.teams import directory


class Stored(NamedTuple):
    """The arguments of `announce`, kept until the caller has let go of its locks."""

    to: Address
    message: Record
    new: bool


def store(
    caller: Caller,
    to: Address,
    messages: Sequence[Record],
    also: Sequence[Record] = (),
    *,
    once: bool = False,
    always_fits: bool = False,
) -> list[bool]:
    """Durably add messages, then `also`, to a resolved address. Says of each whether it was new."""
    for message in messages:
        _leave_pointers(caller, to, message)
    ordinary = any(message.get("kind") not in ("ack", "notice") for message in messages)
    # The far machine has its own limit, and an outbox must be able to outlast a long outage.
    limited = ordinary and not always_fits and not to.machine
    max_open = caller.settings.limits.max_open if limited else 0
    caller.warn_if_lost(caller.inbox(to))
    if len(messages) == 1 and messages[0]["from"] != SYSTEM:
        caller.note_outgoing(messages[0], to)
    return caller.inbox(to).add(messages, also, once=once, max_open=max_open)


def announce(caller: Caller, to: Address, message: Record, new: bool, *, in_passing: bool = False) -> str:
    """Wake the recipient and run hooks, with no lock held. Returns the delivery.

    A repeat runs no hooks, but wakes again, since the first try may have died before it could.
    """
    delivery = QUEUED if to.machine else STORED
    with caller.best_effort(f"stored, but {to} was not woken"):
        delivery = caller.extensions.after_store(to, message, new)
    if new and caller.settings.hooks:
        with caller.best_effort("stored, but the post-send hooks did not run"):
            _run_hooks(caller, to, message, in_passing)
    return delivery


def store_once(caller: Caller, to: Address, message: Record, *also: Record) -> Stored:
    """Store a message with a derived id, once however often this is called."""
    [new] = store(caller, to, [message], also, once=True)
    return Stored(to, message, new)


def as_read(messages: Sequence[Record]) -> Record:
    """To store with mail that is kept for the record, and is not worth its recipient's attention."""
    return records.event("read", [each["message_id"] for each in messages], clock.now())


def notify(caller: Caller, to: Address, message: Record, *, in_passing: bool = False) -> None:
    announce(caller, *store_once(caller, to, message), in_passing=in_passing)


def can_receive(caller: Caller, address: Address) -> bool:
    """Whether an earlier sender can be answered: it has an inbox or a roster entry, or is remote."""
    if not address.machine and not caller.root.team(address.team).exists:
        caller.extensions.adopt_team(address.team)  # the sender of adopted mail may be in a team that is yet to come
    return bool(address.machine) or caller.inbox(address).exists or directory.is_member(caller, address)


def _leave_pointers(caller: Caller, to: Address, message: Record) -> None:
    sender = records.sender_of(message)
    teams = [] if to.machine else [caller.root.team(to.team)]
    leaves_team = not sender.machine and (to.machine or sender.team != to.team)
    if leaves_team and (home := caller.root.team(sender.team)).exists:
        markers.note_sent(home, to)
        teams.append(home)
    for key in ("expires_at", "due_at"):
        for team in teams if key in message else ():
            markers.set_alarm(team, parse_timestamp(message[key]), to)


def _run_hooks(caller: Caller, to: Address, message: Record, in_passing: bool) -> None:
    from atm.mail import post_send
    from atm.settings import commands
    from atm.teams import trust

    settings = caller.settings
    for hook in settings.hooks:
        event = post_send.payload(hook, to, message)
        if event is None:
            continue
        fields = {"hook": hook.command[0], "message_id": message["message_id"]}
        command = commands.hooks(settings) if hook.source == settings.project_file else None
        if why := trust.obstacle(caller, command, for_own_mail=None if in_passing else hook):
            alert = message.get("atmAlertKind")
            which = f" for the {alert} alert to {to}" if alert else f" for other mail, to {to}" if in_passing else ""
            failure: str | None = f"post-send hooks in {hook.source} were skipped{which}: {why}. Run `atm trust`."
        else:
            failure, report = post_send.run(hook, event, caller.environ)
            if report:
                extra = report["fields"] if isinstance(report.get("fields"), dict) else {}
                caller.log("post_send", "report", extra | fields, level=report["level"], message=report["message"])
        if failure:
            caller.warn(failure)
            fields["error_code"] = "ATM_WARNING_HOOK_EXECUTION_FAILED"
            caller.log("post_send", "failed", fields, level="warn", message=failure)
