"""What each member is: its role, and the client and folder that it runs in."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.model.limits import ROLE_CHARS
from atm.model.presence import Presence, Whereabouts
from atm.model.text import one_line
from atm.settings import sources
from atm.settings.values import MemberSettings
from atm.store import roster


def settings_of(caller: Caller, team: str, name: str) -> MemberSettings:
    """The settings here describe one team, and say nothing of another's members."""
    settings = caller.settings
    if (settings.default_team or team).lower() != team.lower():
        return MemberSettings()
    return next((member for each, member in settings.members.items() if each.lower() == name.lower()), MemberSettings())


def role_of(caller: Caller, team: str, member: roster.Member) -> str | None:
    """`atm up` copies it to the roster, for other folders and for worktrees whose settings are of an older commit."""
    copied = one_line(str(member.entry.get("role") or ""))[:ROLE_CHARS]
    written = settings_of(caller, team, member.name).role
    if copied and written and copied != written and _in_linked_worktree(caller.settings.project_file):
        return copied
    return written or copied or None


def whereabouts(caller: Caller, team: str, name: str, there: Presence) -> Whereabouts:
    """A member that is not running shows the client that it would be started with."""
    if there.where.running:
        return there.where
    return there.where._replace(client=settings_of(caller, team, name).client or there.where.client)


def _in_linked_worktree(path: str | None) -> bool:
    top = sources.work_tree(os.path.dirname(path)) if path else None
    return bool(top and sources.main_work_tree(top))
