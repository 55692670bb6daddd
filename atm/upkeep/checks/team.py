"""Checks of a team: its roster, an unfinished restore, and each inbox."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from atm.caller import Caller
from atm.model.address import spelled
from atm.model.errors import AtmError, BadRoster
from atm.model.finding import Finding
from atm.model.jsontext import to_document
from atm.model.text import plural, shell_word
from atm.store import files, roster
from atm.store.inbox import Inbox
from atm.store.layout import Team
from atm.store.roster import Roster
from atm.teams import missing_config
from atm.upkeep import backup_files, compact, saved_team, verify
from atm.upkeep.checks import fix_command


def config(caller: Caller, team: Team) -> Iterator[Finding]:
    try:
        members = roster.load(team)
    except BadRoster as error:
        move = f"mv {shell_word(team.config)} {shell_word(f'{team.config}.broken')}"
        yield Finding("error", error.code, str(error), f"Correct it, or run `{move}` and then {fix_command(team)}.")
        return
    if members is None:
        yield _missing_config(caller, team)
        return
    for problem in members.problems:
        yield Finding("warning", "ATM_WARNING_INVALID_TEAM_MEMBER_SKIPPED", problem, "Correct or remove that entry.")
    present = team.inbox_names()
    lacking = [each.name for each in members.members.values() if not each.machine and not spelled(each.name, present)]
    if lacking:
        yield _missing_inboxes(caller, team, lacking)


def unfinished_restore(team: Team) -> Iterator[Finding]:
    if (source := files.read_file(mark := team.file(backup_files.RESTORE_MARK))) is not None:
        again = f"Run `atm teams restore {team.name} --from {shell_word(os.fsdecode(source))}`."
        gone = f"Its backup is gone. Run `rm {shell_word(mark)}`."
        message = f"a restore of {team.name} has not finished"
        yield Finding("warning", "ATM_WARNING_RESTORE_IN_PROGRESS", message, again if os.path.isdir(source) else gone)


def inbox(caller: Caller, team: Team, name: str) -> Iterator[Finding]:
    def opened() -> Inbox:
        return caller.inbox(team.address(name))

    def rebuild() -> None:
        opened().index.database.discard()
        opened().index.tally()

    path, verdict = opened().path, verify.verify(opened())
    if not verdict.index_agrees:
        message = f"the index of {team.address(name)} does not match {path}"
        yield Finding("error", "ATM_INDEX_MISMATCH", message, f"Run {fix_command(team)} to rebuild it.", rebuild)
    if lines := verdict.damaged:
        yield Finding(
            "warning",
            "ATM_WARNING_MAILBOX_RECORD_SKIPPED",
            f"{path} has {plural(lines.total, 'damaged line')}; line {lines.first.line}: {lines.first.cause}",
            f"Run {fix_command(team)} to move the damage to {team.file('quarantine')}.",
            lambda: compact.compact(opened(), cleared_before=-1),
        )
    if lines := verdict.newer:
        message = f"{path} has {plural(lines.total, 'line')} not shown; line {lines.first.line}: {lines.first.cause}"
        yield Finding("warning", "ATM_WARNING_NEWER_FORMAT", message, "Upgrade atm. The lines are kept meanwhile.")
    most, waiting = caller.settings.limits.max_open, opened().tally().open
    if most and waiting >= most:
        yield Finding(
            "warning",
            "ATM_INBOX_FULL",
            f"{team.address(name)} takes no more mail: {waiting} unread or pending, and max_open is {most}",
            f"Have {name} run `atm read --ack --as {team.address(name)}`, or raise max_open under [atm.limits].",
        )


def _missing_inboxes(caller: Caller, team: Team, names: list[str]) -> Finding:
    severity = "warning" if os.path.isdir(team.file("inboxes")) else "error"
    found = Finding(severity, "ATM_MAILBOX_MISSING", f"team {team.name} has no inbox for {', '.join(names)}")
    if saved_team.newest_first(caller, team.name):  # empty ones would hide that mail can be brought back
        return found._replace(remediation=f"Run `atm teams restore {team.name}`.")
    return found._replace(
        remediation=f"Run {fix_command(team)} to make empty ones.",
        fix=lambda: [caller.inbox(team.address(name)).create() for name in names],
    )


def _missing_config(caller: Caller, team: Team) -> Finding:
    error = roster.missing(team)
    found = _last_roster(caller, team)
    if found is None:
        # Outside senders have inboxes too, so only a person can say which of these are members.
        message = f"{error}, and there is no copy of it. Inboxes: {', '.join(team.inbox_names()) or 'none'}"
        return Finding("error", error.code, message, f"Run `atm init {team.name} MEMBER...`, naming the members.")
    members, source = found
    for name in [name for name in members.names if os.path.lexists(roster.removed_path(team, name))]:
        members.remove(name)

    def bring_back() -> None:
        with roster.editing(team, start_from=to_document(members.document)):
            pass
        missing_config.end(team)

    return Finding("error", error.code, str(error), f"Run {fix_command(team)} to take it from {source}.", bring_back)


def _last_roster(caller: Caller, team: Team) -> tuple[Roster, str] | None:
    """The last known roster, or else the latest backup's or the Rust atm's, and where it was found."""
    for folder in [team.path, *saved_team.newest_first(caller, team.name)]:
        with suppress(AtmError, OSError):
            if found := saved_team.roster_in(folder):
                return found, roster.last_known_path(team) if folder == team.path else folder
    with suppress(AtmError, OSError):
        return caller.extensions.foreign_roster(team.name)
    return None
