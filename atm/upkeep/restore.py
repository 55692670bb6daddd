"""Restoring a team from a backup. It only adds what is missing, so running it again finishes it."""

from __future__ import annotations

import os
from contextlib import ExitStack, nullcontext, suppress

from atm.caller import Caller
from atm.mail import post
from atm.model import records
from atm.model.address import check_name, spelled
from atm.model.errors import BadRoster, UnknownTeam
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.model.text import plural
from atm.store import files, markers, roster
from atm.store.layout import Folder, Team
from atm.store.log import Log
from atm.teams import directory, missing_config
from atm.upkeep import backup_files, board, merge, rewriting, saved_team, sweep
from atm.upkeep.saved_team import SavedTeam

# What a roster entry says of a session that has long ended.
_SESSION_KEYS = (
    *("backendType", "sessionId", "processId", "paneId"),
    *("activity", "status", "isActive", "lastActive", "lastAliveAt"),
)
# Always safe to add. Any other file, such as a link, may have been removed on purpose from a living team.
_ADDITIVE = ("sent", "due", "quarantine", "removed")


class RestoreResult(Result):
    action: str = "restore"
    team: str
    backup_path: str
    members: list[str]
    inboxes: list[str]
    messages: int
    tasks: int
    dry_run: bool

    def _json(self) -> Json:
        shown: Json = {"team": self.team, "backup_path": self.backup_path}
        if self.dry_run:
            return shown | {
                "dry_run": True,
                "would_restore_members": self.members,
                "would_restore_inboxes": [f"{name}.jsonl" for name in self.inboxes],
                "would_restore_tasks": self.tasks,
                "would_restore_messages": self.messages,
            }
        return shown | {
            "members_restored": len(self.members),
            "inboxes_restored": len(self.inboxes),
            "tasks_restored": self.tasks,
            "messages_restored": self.messages,
        }


def restore(caller: Caller, team_name: str, *, source: str | None = None, dry_run: bool = False) -> RestoreResult:
    """Merge a backup into the team: the latest, or the folder `source`."""
    with caller.audited("teams restore", dry_run=dry_run) as event, ExitStack() as stack:
        team = _team(caller, team_name, source)
        saved = saved_team.load(caller, team.name, saved_team.find(caller, team.name, source))
        roster.load(team)  # a broken config is refused before anything is written
        if not dry_run:
            files.make_folder(team.path)
            stack.enter_context(rewriting.lock(team))
            files.write_file(team.file(backup_files.RESTORE_MARK), os.fsencode(saved.path))
        counts = {name: _restore_inbox(caller, team, saved, name, dry_run) for name in saved.inboxes}
        changed = {name: count for name, count in counts.items() if count is not None}
        on_board = board.restore(caller, team, saved.folder, dry_run=dry_run) if saved.folder else 0
        if saved.folder and not dry_run:
            _restore_files(caller, team, saved.folder)
        # Last, since a missing config is how a second try knows that the team is not whole yet.
        members = _restore_members(caller, team, saved, dry_run)
        if not dry_run:
            files.remove(team.file(backup_files.RESTORE_MARK))
        for file, lines in saved.damaged.items():
            if lines:
                caller.warn(f"{file} has {plural(len(lines), 'damaged line')}, the first at line {min(lines)}")
        messages, tasks = (sum(count[column] for count in changed.values()) for column in (0, 1))
        event.update(team=team.name, path=saved.path, dry_run=dry_run)
    return RestoreResult(
        team=team.name,
        backup_path=saved.path,
        members=members,
        inboxes=list(changed),
        messages=messages,
        tasks=tasks + on_board,
        dry_run=dry_run,
        warnings=caller.warnings,
    )


def _team(caller: Caller, name: str, source: str | None) -> Team:
    name = check_name(name, "team name")
    known = spelled(name, caller.root.team_names()) or spelled(name, caller.root.folder("backups").names())
    if known:
        return caller.root.team(known)
    try:
        # A team that is still the Rust atm's is adopted first, or its newer mail would be left behind.
        return directory.open_team(caller, name)
    except UnknownTeam:
        if (known := saved_team.backed_up_as(caller, name)) or source is not None:
            return caller.root.team(known or name)
        raise


def _restore_inbox(caller: Caller, team: Team, saved: SavedTeam, name: str, dry_run: bool) -> tuple[int, int] | None:
    """How many messages and tasks came back, or None if the inbox lacked nothing."""
    address = team.address(spelled(name, team.inbox_names()) or name)
    inbox, ledger = caller.inbox(address), backup_files.ledger(caller.root, team.name, name)
    changed = not inbox.exists
    # An inbox that is gone comes back byte for byte, unless `gc` has since removed some of it.
    whole = not dry_run and not (ledger and os.path.lexists(ledger))
    if (
        whole
        and saved.folder
        and backup_files.copy_file(saved.folder.inbox_path(name), inbox.path, f"Restoring {address}")
    ):
        count = "SELECT count(*), count(DISTINCT task) FROM messages"
        messages, task_count = inbox.index.get(lambda db: db.execute(count).fetchone())
        return messages, task_count
    messages, tasks = 0, set()
    for batch in merge.missing(inbox, saved.inboxes[name], ledger):
        changed = changed or any(batch)
        messages += len(batch.messages)
        tasks |= {each["task_id"].lower() for each in batch.messages if records.first_status(each).role == "task"}
        if batch.unknown and not dry_run:
            with inbox.append_lock(), Log(inbox.path, writable=True) as log:
                log.append(batch.unknown)
        elif any(batch) and not dry_run:
            post.store(caller, address, batch.messages, batch.also, once=True, always_fits=True)
    if not dry_run:
        inbox.create()
    return (messages, len(tasks)) if changed else None


def _restore_files(caller: Caller, team: Team, saved: Team) -> None:
    members = roster.load(team)
    named = set(sweep.named(team)) if saved.folder("share").names() else set()
    for path in backup_files.state_files(saved, caller.warn):
        *folders, name = path.split(os.sep)
        if folders[:1] == ["share"]:
            wanted = folders[-1] in named
        else:
            wanted = bool(folders and folders[0] in _ADDITIVE) or (members is None and not name.startswith("config."))
        if wanted:
            place: Folder = team
            for each in folders:
                place = place.folder(each)  # refuses a link on the way
            backup_files.copy_file(saved.file(path), place.file(name))
    for far in markers.sent_to(saved):
        if far.machine:
            backup_files.copy_mirror(
                backup_files.saved_outbox(saved, far), caller.root.team(far.team, far.machine), far.name
            )


def _restore_members(caller: Caller, team: Team, saved: SavedTeam, dry_run: bool) -> list[str]:
    """Returns those who were not on the roster before."""
    start = None
    with suppress(BadRoster):
        start = saved_team.roster_in(team.path)
    start = start or saved.roster
    if start is None:
        caller.warn(f"neither {team.name} nor the backup has a roster. Make one: atm init {team.name} MEMBER...")
        return []
    before = roster.load(team)
    with nullcontext(start) if dry_run else roster.editing(team, start_from=start.data) as edited:
        for member in saved.roster.members.values() if saved.roster else ():
            if not edited.find(member.name):
                entry = {key: value for key, value in member.entry.items() if key not in _SESSION_KEYS}
                edited.add(entry | {"tmuxPaneId": ""})
                if os.path.lexists(roster.removed_path(team, member.name)):
                    undo = f"atm teams remove-member {team.name} {member.name}"
                    caller.warn(f"{member.name} was removed after this backup, and comes back. To undo: {undo}")
    if not dry_run:
        missing_config.end(team)
        for member in edited.members.values():
            files.remove(roster.removed_path(team, member.name))
            if not member.machine:
                caller.inbox(team.address(member.name)).create()
    return [name for name in edited.names if not (before and before.find(name))]
