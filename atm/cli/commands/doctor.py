from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import visible

if TYPE_CHECKING:
    from atm.cli.options import AsJson, Team
    from atm.upkeep.doctor import Report


def command(
    *,
    fix: Annotated[bool, "Make the safe repairs, then check again."] = False,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Check settings, rosters, inboxes, locks, hooks and clients, and say how to repair them."""
    from atm.upkeep.doctor import doctor

    report = doctor(output.caller_for(team=team), fix=fix)
    output.result(report, _text(report), json)
    return int(report.status == "error")


def _text(report: Report) -> str:
    lines = [
        f"Doctor status: {report.status}",
        report.summary,
        f"Active log path: {report.log_path}",
        f"Logging health: {report.log_state} | Query readiness: {report.log_state}",
    ]
    findings = []
    for each in report.findings:
        findings.append(f"[{each.severity}] {each.code} {each.message}")
        if each.remediation:
            findings.append(f"  remediation: {each.remediation}")
    repairable = sum(each.fix is not None for each in report.findings)
    blocks = {
        "Environment:": [f"{key}={value}" for key, value in report.environment.items() if value],
        "Fixed:": [f"{each.code} {each.message}" for each in report.fixed],
        "Findings:": findings,
        f"Members: {report.team}": [", ".join(each.name for each in report.members)] if report.members else [],
        # Each remedy is already beside its finding.
        "Recommendations:": [f"Add --fix to repair {repairable} of these."] if repairable else [],
    }
    for heading, items in blocks.items():
        lines += ["", heading, *(f"  {item}" for item in items)] if items else []
    return "\n".join(visible(line.replace("\n", " ")) for line in lines)
