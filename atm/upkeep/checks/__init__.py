"""What `doctor` looks at. A check yields findings and changes nothing; a finding may carry its repair."""

from __future__ import annotations

from atm.store.layout import Team


def fix_command(team: Team | None) -> str:
    return f"`atm doctor --fix{f' --team {team.name}' if team else ''}`"
