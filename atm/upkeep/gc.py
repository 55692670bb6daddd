"""Freeing the disk: cleared mail past retention, its shared files, and what crashes left."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from atm.board.update import advance
from atm.caller import Caller
from atm.model import limits
from atm.model.address import Address
from atm.model.errors import AtmError, Failed, NoTeam
from atm.model.ids import task_key
from atm.model.result import Result
from atm.model.text import plural
from atm.model.times import Duration, parse_duration, parse_timestamp
from atm.store import clock, files
from atm.store.database import Database
from atm.store.index import Query
from atm.store.layout import Team
from atm.teams import identity
from atm.upkeep import backup_files, board, compact, landed, sweep
from atm.upkeep.compact import Compacted


class GcResult(Result):
    action: str = "gc"
    teams: list[str]
    retention: str
    removed_total: int
    quarantined_total: int  # damaged lines
    quarantine_files: list[str]
    files_removed: int  # shared files and leftovers
    freed_bytes: int
    dry_run: bool


def gc(caller: Caller, *, older_than: Duration | None = None, dry_run: bool = False) -> GcResult:
    """Collect the team in view, or every team if there is none. `older_than` stands in for the retention."""
    with caller.audited("gc", dry_run=dry_run) as event:
        retention = caller.settings.limits.retention if older_than is None else older_than
        now = clock.now()
        cleared_before = now - int(parse_duration(retention, "--older-than") * 1000)
        names = teams_in_view(caller)
        done: list[Compacted] = []
        sizes: list[int] = []
        failures: list[AtmError] = []
        for team in map(caller.root.team, names):
            compacted = _compact_team(caller, team, cleared_before, dry_run, failures)
            done += compacted
            if not dry_run:
                with caller.best_effort(
                    f"the unused attachments and temporary files of {team.name} were not all removed"
                ):
                    sizes += _sweep_team(team, compacted, now)
                with caller.best_effort(f"what landing has left of {team.name} was not all removed"):
                    sizes += landed.sweep(caller, team, cleared_before)
        if not dry_run:
            with caller.best_effort("half-written files were not all removed"):
                sizes += sweep.leftovers(caller.root.path, now, skip=("teams", "relay"))
        removed, damaged = sum(each.removed for each in done), sum(each.quarantined for each in done)
        event.update(team=",".join(names), removed_total=removed, quarantined_total=damaged, dry_run=dry_run)
        if failures:
            left = f"{plural(removed, 'message')} removed elsewhere, but gc failed on {len(failures)} of the inboxes"
            raise Failed(f"{left}: {failures[0]}", failures[0].recovery, code=failures[0].code)
    quarantines = [each.quarantine for each in done if each.quarantine]
    freed = sum(sizes) + sum(each.freed_bytes for each in done)
    return GcResult(
        teams=names,
        retention=str(retention),
        removed_total=removed,
        quarantined_total=damaged,
        quarantine_files=quarantines,
        files_removed=len(sizes),
        freed_bytes=freed,
        dry_run=dry_run,
        warnings=caller.warnings,
    )


def teams_in_view(caller: Caller) -> list[str]:
    try:
        return [identity.team_in_view(caller)]
    except NoTeam:
        return caller.root.team_names()


def _compact_team(
    caller: Caller, team: Team, cleared_before: int, dry_run: bool, failures: list[AtmError]
) -> list[Compacted]:
    """One bad inbox does not stop the rest: on a full disk, the small ones make room for the large."""
    done = []
    with caller.best_effort(f"the board of {team.name} was not cleaned up"):
        if not dry_run:
            advance(caller, team.name, in_passing=True, wait=limits.LOCK_SECONDS)  # so that more mail can go
        done.append(board.compact(caller, team, cleared_before, dry_run=dry_run))
    moved = _moved_tasks(caller, team, cleared_before)

    def kept_in(address: Address) -> list[str]:
        ended_here = [task_key(task_id) for task_id in moved if _stayed_in(caller, address, task_id)]
        return [*ended_here, *board.followed_in(caller, address)]

    for name in team.inbox_names():
        inbox = caller.inbox(team.address(name))
        try:
            before, followed = cleared_before, partial(kept_in, inbox.address)
            if machines := caller.extensions.awaiting_receipts(inbox.address):
                caller.warn(f"{inbox.address} keeps its mail until `atm relay` has sent {machines[0]} its receipts")
                before = -1
            if dry_run:
                done.append(compact.preview(inbox, before, followed()))
            else:
                ledger = backup_files.ledger(caller.root, team.name, name)
                done.append(compact.compact(inbox, before, followed, ledger=ledger))
        except AtmError as error:
            failures.append(error)
        except OSError as error:
            failures.append(files.explain(error, caller.root.path))
    return done


def _moved_tasks(caller: Caller, team: Team, cleared_before: int) -> set[str]:
    """Those whose earlier owner keeps its mail. Without the last owner's too, they would look cancelled."""
    found = set()
    for name in team.inbox_names():
        with suppress(AtmError, OSError):  # compacting it reports that
            index = caller.inbox(team.address(name)).index
            cancelled = index.select(Query("cancelled"), brief=True)
            for task_id in {each.task_id for each in cancelled if each.task_id and "moved_to" in each.ending}:
                cleared = [each.status.cleared_at for each in index.select(Query(task=task_id), brief=True)]
                if not all(each and parse_timestamp(each) <= cleared_before for each in cleared):
                    found.add(task_id)
    return found


def _stayed_in(caller: Caller, address: Address, task_id: str) -> bool:
    """Whether this inbox has the task as its last owner. One that passed it on is not needed to follow it."""
    copies = caller.inbox(address).index.select(Query("tasks", task=task_id), brief=True)
    return any("moved_to" not in each.ending for each in copies)


def _sweep_team(team: Team, compacted: list[Compacted], now: int) -> list[int]:
    released: dict[str, int] = {}
    for each in compacted:
        released |= {file: max(sent, released.get(file, 0)) for file, sent in each.released.items()}
    if any(each.removed for each in compacted):
        # It still holds the words of what was removed, and the next search would start it afresh anyway.
        Database(team.folder("cache").file("search.db"), 0, "").discard()
    return sweep.leftovers(team.path, now) + sweep.shared_files(team, released, now)
