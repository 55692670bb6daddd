"""Mail while a team's config.json is missing: warn the sender, and alert the lead once."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import post
from atm.model import records
from atm.model.address import LEAD
from atm.store import clock, roster
from atm.store.layout import Team
from atm.teams import missing_config

_SENDER = "atm-identity-missing"  # the Rust atm's name for it, which scripts match on


def note(caller: Caller, team: Team, *, dry_run: bool = False) -> None:
    """Called by every send to `team`."""
    if members := roster.load(team):
        if not dry_run:
            missing_config.end(team)
            roster.remember(team, members.data)
        return
    caller.warn(f"team config is missing: {team.config}; only existing inboxes get mail. Run `atm doctor --fix`.")
    lead = team.address(LEAD)
    if dry_run or not caller.inbox(lead).exists:
        return
    with caller.best_effort(f"{lead} was not alerted"):
        alert = records.message(
            missing_config.alert_id(team),
            team.address(_SENDER),
            clock.now(),
            f"The config of team {team.name} is missing: {team.config}\n"
            "Mail reaches only inboxes that already exist. Run `atm doctor --fix` to bring it back.",
            kind="notice",
            summary=f"Team config is missing for {team.name}",
            atmAlertKind="missing_team_config",
            missingConfigPath=team.config,
        )
        post.notify(caller, lead, alert, in_passing=True)
