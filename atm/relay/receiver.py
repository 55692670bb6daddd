"""Taking in an envelope. When `take` returns, each of its lines is durably stored, refused or held."""

from __future__ import annotations

import itertools

from atm.caller import Caller
from atm.mail import post
from atm.model import records
from atm.model.address import Address
from atm.model.errors import NotFound, Refused
from atm.relay import envelope, incoming_mail, receipts
from atm.relay.envelope import Item, Rejected
from atm.relay.peer_files import Peer
from atm.store import clock, files
from atm.store.log import Cursor, Log


class Receiver:
    """Mail from one machine. Everything here is safe to repeat."""

    def __init__(self, machine: str) -> None:
        self.machine = machine
        self._refused: set[tuple[Address, str]] = set()
        self._refusals_read = Cursor()

    def take(self, caller: Caller, data: bytes) -> None:
        _ = caller.settings  # settings that do not load are our fault, and no reason to refuse anything
        peer = Peer(caller.root, self.machine)
        items = []
        rejected = []
        for line in envelope.parse(data, self.machine):
            if isinstance(line, Item):
                items.append(line)
            else:
                rejected.append(line)
        self._refuse(caller, peer, rejected)
        for inbox, run in itertools.groupby(items, self._destination):
            group = list(run)
            if peer.held(inbox) or not self._try(caller, peer, inbox, group):
                peer.hold(inbox, b"".join(map(envelope.encode, group)))

    def take_part(self, caller: Caller, name: str, number: int, count: int, data: bytes) -> None:
        """One part of an envelope that was too large to travel whole."""
        peer = Peer(caller.root, self.machine)
        try:
            whole = peer.add_part(name, number, count, data)
        except ValueError as error:
            return self._refuse(caller, peer, [Rejected(str(error))])
        if whole is not None:
            self.take(caller, whole)
            peer.drop_parts(name)

    def retry_held(self, caller: Caller) -> None:
        _ = caller.settings
        peer = Peer(caller.root, self.machine)
        for inbox, paths in peer.queues():
            for path in paths:
                lines = envelope.parse(files.read_file(path, envelope.MOST_BYTES) or b"", self.machine)
                items = [line for line in lines if isinstance(line, Item) and self._destination(line) == inbox]
                if not self._try(caller, peer, inbox, items):
                    break
                files.remove(path)

    def _destination(self, item: Item) -> Address:
        return item.inbox._replace(machine=self.machine if item.receipt else "")

    def _try(self, caller: Caller, peer: Peer, inbox: Address, items: list[Item]) -> bool:
        """False if the inbox cannot be written just now."""
        rejected: list[Rejected] = []

        def refuse(message_id: str, error: Refused | NotFound) -> None:
            rejected.append(Rejected(f"{error}. {error.recovery}", inbox, message_id))

        try:
            if inbox.machine:
                receipts.apply(caller, inbox, [item.record for item in items])
                return True
            # A refusal is final: its sender was told, and may have sent the message anew.
            refused = self._already_refused(peer)
            items = [item for item in items if (inbox, item.record.get("message_id")) not in refused]
            stored = incoming_mail.deliver(caller, self.machine, inbox, items, refuse)
        except Exception as error:  # even a fault of our own must not block the mail behind it
            caller.warn(f"mail from {self.machine} for {inbox} is held, and will be tried again: {error}")
            return False
        self._refuse(caller, peer, rejected)
        for each in stored:
            try:
                post.announce(caller, *each)
            except Exception as error:
                caller.warn(f"stored, but {each.to} was not woken: {error}")
        if ids := [each.message["message_id"] for each in stored if each.new]:
            fields = {"machine": self.machine, "team": inbox.team, "agent": inbox.name, "message_id": ids[0]}
            caller.log("relay", "delivered", fields | {"count": len(ids)})
        return True

    def _refuse(self, caller: Caller, peer: Peer, rejected: list[Rejected]) -> None:
        if not rejected:
            return
        now = clock.now()
        refusals = [
            Item(inbox, records.event("refused", [message_id], now, reason=reason[: envelope.REASON_CHARS]), True)
            for reason, inbox, message_id in rejected
            if inbox and message_id
        ]
        if refusals:
            peer.add_refusals(b"".join(map(envelope.encode, refusals)))
        fields = {"machine": self.machine, "message_id": rejected[0].message_id, "count": len(rejected)}
        caller.log("relay", "refused", fields, level="warn", message=rejected[0].reason)
        caller.warn(f"refused mail from {self.machine}: {rejected[0].reason}")

    def _already_refused(self, peer: Peer) -> set[tuple[Address, str]]:
        with Log(peer.refusals_path) as log:
            known, start = (self._refused, self._refusals_read.offset) if log.holds(self._refusals_read) else (set(), 0)
            for line in itertools.takewhile(lambda each: each.whole, log.lines(start)):
                known.update((item.inbox, each) for item in peer.refusals_in(line) for each in item.record["ids"])
                start = line.end
            self._refused, self._refusals_read = known, log.cursor(start)
        return known
