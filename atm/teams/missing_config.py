"""Mail while a team's config.json is missing: the sender is warned, and the lead alerted once.

A mark in the team's folder holds the id of that one alert.
"""

from __future__ import annotations

import os
from contextlib import suppress

from atm.caller import Caller
from atm.model import records
from atm.model.address import LEAD
from atm.model.errors import BadFile
from atm.model.ids import derived_id, new_id, whole_id
from atm.store import clock, files, roster
from atm.store.layout import Team

_SENDER = "atm-identity-missing"  # the Rust atm's name for it, which scripts match on


def check(caller: Caller, team: Team, *, dry_run: bool) -> bool:
    """Called by every send to `team`. True if its lead is to get the `alert`."""
    if members := roster.load(team):
        if not dry_run:
            end(team)
            roster.remember(team, members.data)
        return False
    caller.warn(f"team config is missing: {team.config}; only existing inboxes get mail. Run `atm doctor --fix`.")
    return not dry_run and caller.inbox(team.address(LEAD)).exists


def alert(team: Team) -> records.Record:
    return records.message(
        _alert_id(team),
        team.address(_SENDER),
        clock.now(),
        f"The config of team {team.name} is missing: {team.config}\n"
        "Mail reaches only inboxes that already exist. Run `atm doctor --fix` to bring it back.",
        kind="notice",
        summary=f"Team config is missing for {team.name}",
        atmAlertKind="missing_team_config",
        missingConfigPath=team.config,
    )


def _path(team: Team) -> str:
    return team.file("missing-config.alert")


def _alert_id(team: Team) -> str:
    """The same id for everyone who sees this outage. It takes no lock, so nothing can wedge it."""
    path = _path(team)
    if not os.path.lexists(path):
        files.write_file(path, new_id().encode(), replace=False)
    with suppress(OSError, BadFile, ValueError):
        if found := whole_id((files.read_file(path, 100) or b"").decode()):
            return found
    return derived_id(path, str(os.lstat(path).st_mtime_ns))  # racers agree on a damaged mark too


def end(team: Team) -> None:
    path = _path(team)
    if os.path.lexists(path):
        with suppress(OSError):
            if os.path.isdir(path):
                os.rename(path, files.aside(path))
            else:
                os.unlink(path)
