"""Carrying the outbox to one machine. One envelope is under way at a time, which is what keeps the order."""

from __future__ import annotations

import time
from collections.abc import Callable

from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import AtmError
from atm.relay import outbox, peers
from atm.relay.outbox import Batch
from atm.relay.peer_files import Peer, Place, inboxes_of
from atm.store import files

Publish = Callable[[str, bytes, str], None]  # the machine, an envelope and its id
Stamp = list[int]

_SURVEY_SECONDS = 0.1  # between looks for new logs and for receipts; known mirrors are looked at every time
_SAVE_SECONDS = 0.5
_RETRY_SECONDS = 15.0


class Publisher:
    def __init__(self, new_caller: Callable[[], Caller], machine: str, publish: Publish) -> None:
        self._new_caller, self._publish = new_caller, publish
        self._peer = Peer(new_caller().root, machine)
        self._places = self._peer.places()
        self._saved = dict(self._places)
        self._mirrors: dict[Address, str] = {}
        self._drained: dict[str, Stamp] = {}  # by path: how each log looked when all of it had been published
        self._retry_at: dict[str, float] = {}
        self._surveyed = self._saved_at = 0.0
        self.is_peer = False

    def publish_next(self) -> int | None:
        """Publish the next envelope. Returns its number of lines, or None if nothing had changed."""
        now = time.monotonic()
        inboxes: list[tuple[Address, str, Stamp]] = []
        if now - self._surveyed >= _SURVEY_SECONDS:
            inboxes = self._survey()
            self._surveyed = now
            if now - self._saved_at >= _SAVE_SECONDS:
                self.save()
        # Mirrors are looked at after inboxes, so an answer or closing note always leaves before its receipt.
        mirrors, refusals = self._changed(self._mirrors), files.stamp(self._peer.refusals_path)
        if not (mirrors or inboxes or refusals != self._drained.get(self._peer.refusals_path, [])):
            return None
        batch, drained = Batch(), dict[str, Stamp]()
        if not self._fill(batch, drained, mirrors, refusals, inboxes):
            self._surveyed = 0.0  # there is more, so do not wait for the next survey
        if batch.count:
            self._publish(self._peer.machine, bytes(batch.data), batch.id)
        self._places |= batch.places
        self._drained |= drained
        return batch.count

    def save(self) -> None:
        if self._places != self._saved:
            self._saved_at = time.monotonic()
            caller = self._new_caller()
            with caller.best_effort("the relay's place in the outbox was not saved"):
                self._peer.save_places(self._places)
                self._saved = dict(self._places)

    def _survey(self) -> list[tuple[Address, str, Stamp]]:
        """Find the logs to follow, and return the local inboxes that have changed."""
        caller = self._new_caller()
        self._peer = Peer(caller.root, self._peer.machine)
        self.is_peer = self._peer.machine in peers.peers(caller)
        if not self.is_peer:  # it is told of refusals, and nothing else
            self._mirrors = {}
            return []
        inboxes = self._changed(inboxes_of(caller.root, caller.root.team_names()))
        self._mirrors = self._peer.mirrors()
        return inboxes

    def _changed(self, logs: dict[Address, str]) -> list[tuple[Address, str, Stamp]]:
        now = time.monotonic()
        stamped = ((address, path, files.stamp(path)) for address, path in logs.items())
        return [
            (address, path, stamp)
            for address, path, stamp in stamped
            if stamp != self._drained.get(path) and self._retry_at.get(path, now) <= now
        ]

    def _fill(
        self,
        batch: Batch,
        drained: dict[str, Stamp],
        mirrors: list[tuple[Address, str, Stamp]],
        refusals: Stamp,
        inboxes: list[tuple[Address, str, Stamp]],
    ) -> bool:
        """True if everything fitted."""
        caller = self._new_caller()
        if not outbox.add_refusals(batch, self._peer, self._places.get(outbox.REFUSALS, Place())):
            return False
        drained[self._peer.refusals_path] = refusals
        for address, path, stamp in mirrors + inboxes:
            place = self._places.get(str(address), Place())
            try:
                if address.machine:
                    fitted = outbox.add_mail(caller, batch, address, place)
                else:
                    fitted = outbox.add_receipts(caller, batch, self._peer.machine, address, place, stamp[0])
            except (AtmError, OSError) as error:
                # One log that cannot be read holds up no other.
                self._retry_at[path] = time.monotonic() + _RETRY_SECONDS
                caller.warn(f"the mail of {address} could not be read: {error}")
                continue
            if not fitted:
                return False
            drained[path] = stamp
        return True
