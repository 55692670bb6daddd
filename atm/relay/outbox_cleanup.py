"""Keeping the outbox from growing: mail that is published, settled and past the retention is removed."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.model import records
from atm.model.address import Address
from atm.model.times import parse_duration
from atm.relay import outbox, peer_files
from atm.relay.peer_files import Peer, Place
from atm.store import clock, files
from atm.store.log import Log
from atm.upkeep import board, clearable, compact, sweep


def tidy(caller: Caller) -> None:
    now = clock.now()
    before = now - int(parse_duration(caller.settings.limits.retention) * 1000)
    for machine in peer_files.machines(caller.root):
        with caller.best_effort(f"the outbox for {machine} was not tidied"):
            far = Peer(caller.root, machine)
            places = far.places()
            released: dict[str, dict[str, int]] = {}
            for mirror in far.mirrors():
                of_team = released.setdefault(mirror.team, {})
                with caller.best_effort(f"the outbox for {mirror} was not tidied"):
                    of_team |= _tidy_mirror(caller, mirror, places.get(str(mirror), Place()), before, now)
            for name, freed in released.items():
                team = caller.root.team(name, machine)
                sweep.leftovers(team.path, now)
                sweep.shared_files(team, freed, now)
            _forget_refusals(far, places.get(outbox.REFUSALS, Place()), before)


def _tidy_mirror(caller: Caller, mirror: Address, place: Place, before: int, now: int) -> dict[str, int]:
    """Returns the shared files that the removed mail named."""
    inbox = caller.inbox(mirror)
    settled = clearable.find(inbox, before, idle_only=False).batches
    with Log(inbox.path) as log:
        waiting = [record for _, record in outbox.unpublished(log, place) if record]
    unsent = {each for record in waiting for each in record.get("ids") or [record.get("message_id")]}
    for batch in settled:
        if ids := [each for each in batch.split() if each not in unsent]:
            inbox.append(records.event("cleared", ids, now))
    return compact.compact(inbox, now, lambda: board.followed_in(caller, mirror)).released


def _forget_refusals(far: Peer, place: Place, before: int) -> None:
    if not os.path.lexists(far.refusals_path):
        return
    with far.refusals_lock(), Log(far.refusals_path) as log:
        if place.cursor == log.lasting_cursor(log.size) and os.lstat(log.path).st_mtime_ns // 1_000_000 <= before:
            files.remove(log.path)
