"""Health: run every check, make the safe repairs if asked, and report. Nothing that is broken stops it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from atm.audit import audit_file
from atm.caller import Caller
from atm.model.address import LEAD, spelled
from atm.model.errors import AtmError, UnknownTeam
from atm.model.finding import Finding
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.settings.values import Settings
from atm.store import files, roster
from atm.teams import identity
from atm.upkeep import board, saved_team
from atm.upkeep.checks import locks, permissions
from atm.upkeep.checks import settings as settings_checks
from atm.upkeep.checks import team as team_checks
from atm.upkeep.gc import teams_in_view

_SEVERITIES = ("error", "warning", "info")
_MOST_ROUNDS = 6  # one repair can uncover the next: a folder, then the config in it, then its inboxes


class Report(Result):
    action: str = "doctor"
    findings: list[Finding]  # the worst first
    fixed: list[Finding]
    environment: Json
    team: str | None
    members: list[roster.Member] | None
    log_path: str
    log_state: str

    def total(self, severity: str) -> int:
        return sum(each.severity == severity for each in self.findings)

    @property
    def status(self) -> str:
        return next((severity for severity in _SEVERITIES[:2] if self.total(severity)), "healthy")

    @property
    def summary(self) -> str:
        kinds = {"healthy": "healthy findings only", "warning": "warnings", "error": "errors"}
        return f"ATM doctor completed with {kinds[self.status]}"

    @property
    def recommendations(self) -> list[str]:
        return list(dict.fromkeys(each.remediation for each in self.findings if each.remediation))

    def _json(self) -> Json:
        counts = {f"{severity}_count": self.total(severity) for severity in reversed(_SEVERITIES)}
        members = [each.to_json() for each in self.members or ()]
        return {
            "summary": {"status": self.status, "message": self.summary, **counts},
            "findings": [_to_json(each) for each in self.findings],
            "fixed": [_to_json(each) for each in self.fixed],
            "recommendations": self.recommendations,
            "environment": self.environment,
            **({} if self.members is None else {"member_roster": {"team": self.team, "members": members}}),
            "observability": {
                "active_log_path": self.log_path,
                "logging_state": self.log_state,
                "query_state": self.log_state,
                "detail": None if self.log_state == "healthy" else f"{self.log_path} cannot be used",
            },
        }


class _WithDefaults(Caller):
    """Stands in while the settings do not parse, so that everything else is still checked."""

    @property
    def settings(self) -> Settings:
        return Settings()


def doctor(caller: Caller, *, fix: bool = False) -> Report:
    """Check the team in view, or every team if there is none."""
    found = list(_guarded(caller, settings_checks.in_force, caller))
    if any(each.severity == "error" for each in found):
        caller = _WithDefaults(caller.wiring, **caller.options())
    teams, findings = _examine(caller)
    tried: list[tuple[str, str]] = []
    fixed = []
    for _ in range(_MOST_ROUNDS if fix else 0):
        due = [each for each in findings if each.fix and (each.code, each.message) not in tried]
        if not due:
            break
        for each in due:
            tried.append((each.code, each.message))
            with caller.best_effort(f"{each.code} was not fixed"):
                assert each.fix
                each.fix()
                fixed.append(each)
                caller.log("doctor", "fixed", {"code": each.code}, message=each.message)
        teams, findings = _examine(caller)
    log_path, log_state, log_finding = _log_health(caller)
    findings = sorted([*found, *findings, log_finding], key=lambda each: _SEVERITIES.index(each.severity))
    team = teams[0] if len(teams) == 1 else None
    environment = {
        "atm_home": caller.home,
        "atm_team": caller.environ.get("ATM_TEAM") or None,
        "atm_identity": caller.environ.get("ATM_IDENTITY") or None,
        "team_override": caller.team,
    }
    # Whatever is both a warning and a finding is said once.
    caller.warnings[:] = [each for each in caller.warnings if all(each != finding.message for finding in findings)]
    return Report(
        findings=findings,
        fixed=fixed,
        environment=environment,
        team=team,
        members=_members(caller, team),
        log_path=log_path,
        log_state=log_state,
        warnings=caller.warnings,
    )


def _examine(caller: Caller) -> tuple[list[str], list[Finding]]:
    teams: list[str] = []
    no_team = list(_guarded(caller, _choose_teams, caller, teams))
    found = list(_guarded(caller, permissions.findings, caller, teams))
    found += _guarded(caller, settings_checks.hooks, caller)
    found += _guarded(caller, caller.extensions.findings)
    for name in teams:
        found += _guarded(caller, _of_team, caller, name, len(teams) == 1)
    unique: dict[tuple[str, str], Finding] = {}
    for each in found + no_team:  # later checks can trip over a fault that an earlier one has explained
        unique.setdefault((each.code, each.message), each)
    return teams, list(unique.values())


def _choose_teams(caller: Caller, teams: list[str]) -> Iterator[Finding]:
    try:
        teams += teams_in_view(caller)
    except AtmError as error:
        named = caller.team or (identity.default_team(caller) or ("",))[0]
        known = caller.root.team_names()
        teams += filter(None, [spelled(named, known)]) if named else known
        if isinstance(error, UnknownTeam) and not teams and (name := saved_team.backed_up_as(caller, named)):
            error.recovery = f"Run `atm teams restore {name}`."
        raise
    if teams:
        return
    if waiting := list(caller.extensions.adoptable_teams()):
        message = f"no team has been adopted yet; there are {', '.join(waiting[:10])}"
        yield Finding("info", "ATM_TEAM_UNAVAILABLE", message, f"Run `atm teams import {waiting[0]}`.")
    else:
        yield Finding("info", "ATM_TEAM_UNAVAILABLE", "there is no team yet", "Run `atm init TEAM MEMBER...`.")


def _of_team(caller: Caller, name: str, alone: bool) -> Iterator[Finding]:
    team = caller.root.team(name)
    yield from _guarded(caller, locks.findings, team)
    yield from _guarded(caller, team_checks.unfinished_restore, team)
    yield from _guarded(caller, team_checks.config, caller, team)
    for member in team.inbox_names():
        yield from _guarded(caller, team_checks.inbox, caller, team, member)
    yield from _guarded(caller, board.findings, caller, team)
    if _members(caller, name) is not None:
        yield from _guarded(caller, caller.extensions.findings, team)
        if alone:
            yield from _guarded(caller, settings_checks.names, caller, team)


def _guarded(caller: Caller, check: Callable[..., Iterable[Finding]], *arguments: Any) -> Iterator[Finding]:
    """A check that fails has found something, and the others still run."""
    try:
        yield from check(*arguments)
    except (AtmError, OSError) as cause:
        error = files.explain(cause, caller.root.path) if isinstance(cause, OSError) else cause
        yield Finding("error", error.code, str(error), error.recovery)


def _members(caller: Caller, team: str | None) -> list[roster.Member] | None:
    """The roster: the lead, then the members that the settings expect, then the rest."""
    with suppress(AtmError, OSError):
        if team and (found := roster.load(caller.root.team(team))):
            first = filter(None, map(found.find, [LEAD, *caller.settings.team_members]))
            return list(({each.name: each for each in first} | found.members).values())
    return None


def _log_health(caller: Caller) -> tuple[str, str, Finding]:
    path = caller.root.file("logs")
    with suppress(AtmError, OSError):
        path = nearest = audit_file.path(caller.root)
        while not os.path.lexists(nearest):
            nearest = os.path.dirname(nearest)
        plain = nearest != path or (os.path.isfile(path) and not os.path.islink(path))
        if plain and os.access(nearest, os.R_OK | os.W_OK):
            return path, "healthy", Finding("info", "ATM_OBSERVABILITY_HEALTH_OK", f"the audit log is at {path}")
    code, remedy = "ATM_WARNING_OBSERVABILITY_HEALTH_DEGRADED", "Make it a plain file that you may read and write."
    return path, "unavailable", Finding("warning", code, f"the audit log {path} cannot be used", remedy)


def _to_json(finding: Finding) -> Json:
    return {key: value for key, value in finding._asdict().items() if key != "fix"}
