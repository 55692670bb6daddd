"""Which Claude Code team the calling process belongs to."""

from __future__ import annotations

from collections.abc import Mapping

from atm.interop.claude_team import ClaudeTeam


def own_team(teams: list[ClaudeTeam], environ: Mapping[str, str]) -> ClaudeTeam | None:
    """By session id, else by the lead's process (/clear changes the id), else by a teammate's tmux pane."""
    session, pane = environ.get("CLAUDE_CODE_SESSION_ID"), environ.get("TMUX_PANE")
    if not session:
        return None
    found = [team for team in teams if team.roster.document.get("leadSessionId") == session]
    found = found or [team for team in teams if str(_lead_pid(team)) == environ.get("CLAUDE_PID")]
    found = found or [
        team
        for team in teams
        if any(pane and each.entry.get("tmuxPaneId") == pane for each in team.roster.members.values())
    ]
    return found[0] if len(found) == 1 else None


def _lead_pid(team: ClaudeTeam) -> object:
    process = team.roster.document.get("leadProcess")
    return process.get("pid", "") if isinstance(process, dict) else ""
