"""Moving in from the Rust atm: adopting a team once, and importing what was added to it since."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from atm.caller import Caller
from atm.interop import changed_ids, link, rust_store
from atm.interop.rust_store import ForeignTeam, Problem
from atm.model.address import Address, check_name, spelled
from atm.model.errors import AtmError, UnknownTeam, nearest
from atm.model.finding import Finding
from atm.model.jsontext import Json
from atm.model.records import Record
from atm.model.result import Result
from atm.model.text import plural
from atm.store import files, markers, progress, roster
from atm.store.inbox import Inbox
from atm.store.layout import Team
from atm.store.lock import Lock
from atm.upkeep import merge

_WAIT_SECONDS = 600  # whoever is adopting may have a large store to get through
_PROBLEMS_SHOWN = 20


class Imported(Result):
    action: str = "import"
    team: str
    source: str
    adopted: bool  # the team was not here before
    members: list[str]  # added to the roster
    messages: int
    updated: int  # messages that were here, and have since been read or acked there
    problems: list[Problem]

    def _json(self) -> Json:
        return {
            "team": self.team,
            "source": self.source,
            "adopted": self.adopted,
            "members_added": self.members,
            "messages_added": self.messages,
            "messages_updated": self.updated,
            "problems": [problem._asdict() for problem in self.problems],
        }


def adopt(caller: Caller, name: str) -> str | None:
    sources = _sources(caller)
    if (found := spelled(name, list(sources))) is None:
        return None
    if caller.dry_run:
        return _rehearse(caller, found, sources[found])
    with _lock(caller):
        if here := spelled(found, caller.root.team_names()):
            return here  # another process got there first
        done = _adopt(caller, found, sources[found])
    caller.log("adopt", "ok", {"team": found, "source": done.source, "count": done.messages})
    caller.warn(
        f"adopted team {found} from {done.source} ({plural(len(done.members), 'member')}, "
        f"{plural(done.messages, 'message')}). Those files are unchanged; if the Rust atm writes to them again, "
        f"run `atm teams import {found}`."
    )
    return found


def adoptable(caller: Caller) -> dict[str, int]:
    sizes, here = {}, caller.root.team_names()
    for name, folder in _sources(caller).items():
        if not spelled(name, here):
            sizes[name] = 0
            with caller.best_effort(f"team {name} cannot be adopted as it is"):
                members = rust_store.read_roster(folder)
                sizes[name] = len(members.names) if members else 0
    return sizes


def old_roster(caller: Caller, team: str) -> tuple[roster.Roster, str] | None:
    sources = _sources(caller)
    if (name := spelled(team, list(sources))) and (members := rust_store.read_roster(sources[name])):
        return members, sources[name]
    return None


def import_team(caller: Caller, name: str) -> Imported:
    with caller.audited("teams import") as event:
        name, sources = check_name(name, "team name"), _sources(caller)
        if (found := spelled(name, list(sources))) is None:
            places = " or ".join(rust_store.teams_folders(caller.home, caller.environ))
            raise UnknownTeam(
                f"team '{name}' was not found in {places}",
                nearest(name, list(sources)) or "Set ATM_HOME or CLAUDE_CONFIG_DIR if the old store is elsewhere.",
            )
        with _lock(caller):
            if here := spelled(found, caller.root.team_names()):
                done = _merge(caller, caller.root.team(here), sources[found])
            else:
                done = _adopt(caller, found, sources[found])
        event.update(team=done.team, source=done.source, count=done.messages)
    return done


def findings(caller: Caller, team: Team) -> list[Finding]:
    sources = _sources(caller)
    if (found := spelled(team.name, list(sources))) is None:
        return []
    source, command = sources[found], f"atm teams import {team.name}"
    repair = f"Correct it and run `{command}`, or move {source} away if you are done with it."
    try:
        theirs = rust_store.read_team(source, team.name)
    except (AtmError, OSError) as error:
        return [Finding("warning", "ATM_WARNING_IMPORT_SKIPPED", f"the old store cannot be read: {error}", repair)]
    noticed = [Finding("warning", "ATM_WARNING_IMPORT_SKIPPED", each, repair) for each in _told(theirs.problems)]
    with suppress(AtmError):  # a broken roster or inbox of ours has a finding of its own
        ours = roster.load(team)
        lacking = [each for owner, offered in theirs.inboxes.items() for each in _lacking(_inbox(team, owner), offered)]
        counts = {
            "message": sum(len(batch.messages) for batch in lacking),
            "state change": sum(map(_updates, lacking)),
            "member": len(_newcomers(team, ours, theirs)) if ours else 0,
        }
        if news := ", ".join(plural(count, noun) for noun, count in counts.items() if count):
            message = f"{source} has {news} that team {team.name} lacks"
            remedy = f"Run `{command}`, and switch whatever still runs the Rust atm."
            fix = partial(import_team, caller, team.name)
            noticed.append(Finding("warning", "ATM_WARNING_IMPORT_NEEDED", message, remedy, fix))
    return noticed


def _sources(caller: Caller) -> dict[str, str]:
    """The old teams. One that is linked is a running team of Claude Code, and already has its place here."""
    found = rust_store.find_teams(rust_store.teams_folders(caller.home, caller.environ))
    linked = {link.linked_to(caller.root.team(name)) for name in caller.root.team_names()} if found else set()
    return {name: folder for name, folder in found.items() if name not in linked}


def _lock(caller: Caller) -> Lock:
    """One for all teams, because adopting one leaves pointers for others."""
    return Lock(caller.root.file("adoption.lock"), wait=_WAIT_SECONDS)


def _staged(caller: Caller, name: str) -> Team:
    return Team(caller.root.folder("adoption").file(name), name)


def _adopt(caller: Caller, name: str, source: str) -> Imported:
    """Built aside and renamed into place, so the team is there whole or not at all."""
    staged = _staged(caller, name)
    for leftover in set(files.names_in(staged.path)) - {"sent"}:  # of a try that was killed
        path = staged.file(leftover)
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            files.remove(path)
    done = _merge(caller, staged, source)
    teams = caller.root.folder("teams")
    files.make_folder(staged.path)
    files.make_folder(teams.path)
    os.rename(staged.path, teams.file(name))
    files.sync_folder(teams.path)
    done.adopted = True
    return done


def _rehearse(caller: Caller, name: str, source: str) -> str:
    """A dry run sees the team as it would be, in a temporary folder that goes when the command ends."""
    if not caller.root.team(name).exists:
        team = Team(caller.at_end.enter_context(tempfile.TemporaryDirectory(prefix="atm-")), name)
        _merge(caller, team, source)
        caller.root.stand_in(team)
        caller.warn(f"team {name} is not adopted yet; without --dry-run, this adopts it from {source}")
    return name


def _merge(caller: Caller, team: Team, source: str) -> Imported:
    theirs = rust_store.read_team(source, team.name)
    members = _merge_roster(team, theirs)
    added = updated = 0
    for owner, offered in theirs.inboxes.items():
        inbox = _inbox(team, owner)
        inbox.create()
        with progress.Meter(f"Importing {inbox.address}", sum(each["type"] == "message" for each in offered)) as meter:
            before = added
            for batch in _lacking(inbox, offered):
                for sender_team in {message["source_team"] for message in batch.messages} - {team.name}:
                    _point(caller, sender_team, inbox.address)
                added += sum(inbox.add(batch.messages, batch.also, once=True))
                updated += _updates(batch)
                meter.reach(added - before)
        inbox.close()
    for name in members:
        _inbox(team, name).create()
    for problem in [*(theirs.roster.problems if theirs.roster else ()), *_told(theirs.problems)]:
        caller.warn(problem)
    return Imported(
        team=team.name,
        source=source,
        adopted=False,
        members=members,
        messages=added,
        updated=updated,
        problems=theirs.problems,
        warnings=caller.warnings,
    )


def _lacking(inbox: Inbox, offered: list[Record]) -> Iterator[merge.Batch]:
    return merge.missing(inbox, changed_ids.with_known_ids(inbox, offered).__iter__, None)


def _updates(batch: merge.Batch) -> int:
    """How many messages that were already here it changes."""
    changed = {each for event in batch.also for each in event["ids"]}
    return len(changed - {message["message_id"] for message in batch.messages})


def _merge_roster(team: Team, theirs: ForeignTeam) -> list[str]:
    if theirs.roster is None:
        return []
    first = not os.path.lexists(team.config) and not os.path.lexists(roster.last_known_path(team))
    start = theirs.roster.data if first else files.read_file(roster.last_known_path(team))
    with roster.editing(team, start_from=start) as ours:
        newcomers = _newcomers(team, ours, theirs)
        for member in newcomers:
            ours.add(member.entry)
    return ours.names if first else [member.name for member in newcomers]


def _newcomers(team: Team, ours: roster.Roster, theirs: ForeignTeam) -> list[roster.Member]:
    listed = theirs.roster.members.values() if theirs.roster else ()
    return [
        each
        for each in listed
        if not ours.find(each.name) and not os.path.lexists(roster.removed_path(team, each.name))
    ]


def _inbox(team: Team, owner: str) -> Inbox:
    members = roster.load(team)
    return Inbox(team, spelled(owner, [*(members.names if members else ()), *team.inbox_names()]) or owner)


def _point(caller: Caller, sender_team: str, to: Address) -> None:
    """Let the sender's team find its mail. One that is yet to be adopted will bring the pointer with it."""
    if caller.dry_run:
        return
    if (team := caller.root.team(sender_team)).exists:
        markers.note_sent(team, to)
    elif sender_team in _sources(caller):
        markers.note_sent(_staged(caller, sender_team), to)


def _told(problems: list[Problem]) -> list[str]:
    told = [f"not imported: {problem}" for problem in problems[:_PROBLEMS_SHOWN]]
    if more := len(problems) - len(told):
        told.append(f"not imported: {more} more, which `atm teams import TEAM --json` lists")
    return told
