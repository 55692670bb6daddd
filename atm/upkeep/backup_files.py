"""A team's backups: plain copies of its folder, each published whole by one rename."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext

from atm.model.address import Address
from atm.model.errors import Failed
from atm.model.jsontext import to_document
from atm.model.times import timestamp
from atm.store import clock, files, markers, progress
from atm.store.board import Board
from atm.store.inbox import Inbox
from atm.store.layout import Folder, Root, Team
from atm.store.log import Log
from atm.upkeep import rewriting

MANIFEST = "backup.json"
RESTORE_MARK = "restore.unfinished"  # in the team's folder; it holds the backup's path
_NOT_STATE = (
    "cache",
    "checks",
    "presence",
    "rate",
    "inboxes",
    "outbox",
    "missing-config.alert",
    MANIFEST,
    RESTORE_MARK,
    "board.jsonl",
    "board.active",
)
_STILL_SECONDS = 10


def folder(root: Root, team: str) -> Folder:
    return root.folder("backups").folder(team)


def ledger(root: Root, team: str, member: str) -> str | None:
    """Where `gc` lists what it removed, so that a restore leaves it out. A team never backed up has none."""
    place = folder(root, team)
    return place.folder(".removed").file(f"{member.lower()}.ids") if os.path.isdir(place.path) else None


def state_files(team: Team, warn: Callable[[str], None]) -> Iterator[str]:
    """The relative path of every file that is worth keeping, besides the inboxes and the board."""
    for entry in rewriting.walk(team.path, _NOT_STATE):
        path = os.path.relpath(entry.path, team.path)
        passing = rewriting.is_aside(entry.name) or (
            entry.name.endswith(rewriting.LOCK_SUFFIXES) and not path.startswith(("share", "sent", "due", "removed"))
        )
        if entry.is_file(follow_symlinks=False):
            if not passing:
                yield path
        elif not entry.is_dir(follow_symlinks=False):
            warn(f"{entry.path} is not a regular file, and was left out")


def make(root: Root, team: Team, warn: Callable[[str], None]) -> str:
    """Back a team up as it was at one instant. Returns the backup's path."""
    place = folder(root, team.name)
    with rewriting.lock(team):
        for name in filter(rewriting.is_aside, files.names_in(place.path)):
            shutil.rmtree(place.file(name))  # of a backup that was killed
        staged = Team(files.aside(place.file("backup")), team.name)
        try:
            files.make_folder(staged.path)
            sizes = _copy_inboxes(team, staged)
            # After the inboxes: a member, a shared file or a pointer is always older than its mail.
            for path in state_files(team, warn):
                copy_file(team.file(path), staged.file(path))
            for far in markers.sent_to(team):
                if far.machine:
                    copy_mirror(root.team(far.team, far.machine), saved_outbox(staged, far), far.name)
            manifest = {"v": 1, "team": team.name, "timestamp": timestamp(clock.now()), "inbox_bytes": sizes}
            files.write_file(staged.file(MANIFEST), to_document(manifest))
            os.rename(staged.path, target := place.file(_next_name(place)))
        finally:
            shutil.rmtree(staged.path, ignore_errors=True)
    files.sync_folder(place.path)
    return target


def saved_outbox(saved: Team, far: Address) -> Team:
    return Team(saved.folder("outbox").folder(far.machine).file(far.team), far.team, far.machine)


def copy_mirror(source: Team, target: Team, name: str) -> None:
    """Copy what was sent to a remote member, with its files, unless the target has that mirror."""
    if os.path.lexists(target.inbox_path(name)):
        return
    shared = source.folder("share")
    for digest in shared.names():
        for each in files.names_in(shared.folder(digest).path):
            if not rewriting.is_aside(each):
                copy_file(shared.folder(digest).file(each), target.folder("share").folder(digest).file(each))
    copy_file(source.inbox_path(name), target.inbox_path(name))


def copy_file(source: str, target: str, label: str = "Copying") -> bool:
    """Durably copy a file, unless the source is gone or the target exists. Says whether it did."""
    if os.path.lexists(target):
        return False
    with Log(source) as log:
        return (log.size > 0 or os.path.lexists(source)) and _copy(log, log.size, target, label)


def _copy(log: Log, size: int, target: str, label: str) -> bool:
    with rewriting.draft(draft := files.aside(target)) as out, progress.Meter(label, size) as meter:
        for chunk in rewriting.chunks(log, 0, size):
            out.write(chunk)
            meter.reach(out.tell())
        rewriting.flush(out)
        try:
            os.link(draft, target)
        except FileExistsError:
            return False
    files.sync_folder(os.path.dirname(target))
    return True


def _copy_inboxes(team: Team, staged: Team) -> dict[str, int]:
    # Under its lock the board agrees with the inboxes: no hand-over is in only one of them.
    with Board(team).lock() if os.path.lexists(team.board) else nullcontext():
        sizes, board = _one_instant(team), Log(team.board)
    with board:
        if board.size:
            _copy(board, board.size, staged.board, f"Backing up the board of {team.name}")
    for name, size in sizes.items():
        with rewriting.at_rest(Inbox(team, name)) as log:
            # The instant may have fallen inside an append. Take the rest of that line.
            sizes[name] = next((line.end for line in log.lines(size - 1)), log.size) if size else 0
            _copy(log, sizes[name], staged.inbox_path(name), f"Backing up {team.address(name)}")
    return sizes


def _one_instant(team: Team) -> dict[str, int]:
    """The size of every inbox at one instant, so that no ack is kept without its reply.

    Inboxes only grow, so two equal looks in a row were all true together, and no sender has to wait.
    """
    deadline = time.monotonic() + _STILL_SECONDS
    while time.monotonic() < deadline:
        names = team.inbox_names()
        paths = [team.inbox_path(name) for name in names]
        first, second = ([os.lstat(path).st_size for path in paths] for _ in range(2))
        if first == second and names == team.inbox_names():
            return dict(zip(names, first, strict=True))
    raise Failed(
        f"the inboxes of {team.name} kept changing, so they could not be copied as of one instant",
        "Try again when less mail flows.",
    )


def _next_name(place: Folder) -> str:
    """The time, as the Rust atm writes it. It sorts last even if the clock has gone back."""
    seconds, nanos = divmod(time.time_ns(), 10**9)
    digits = f"{time.strftime('%Y%m%d%H%M%S', time.gmtime(seconds))}{nanos:09d}"
    earlier = [name[:8] + name[9:-1] for name in place.names() if len(name) == len(digits) + 2]
    digits = str(max([int(digits), *(int(each) + 1 for each in earlier if each.isdecimal())]))
    return f"{digits[:8]}T{digits[8:]}Z"
