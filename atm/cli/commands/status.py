from __future__ import annotations

from atm.cli import output
from atm.mail.status import MemberStatus, status
from atm.model.address import Address
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import one_line, shortened
from atm.model.times import age

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    *,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Show who is there, and what each member has unread or owes."""
    result = status(output.caller_for(as_, team))
    rows = [[result.team, "PRESENCE", "SEEN", "UNREAD", "TO ACK", "OWES", "OLDEST"]]
    rows += [_row(member, result.team, result.now) for member in result.members]
    for heading, values in _details(result.members).items():
        if any(values):
            for row, cell in zip(rows, [heading, *values], strict=True):
                row.append(one_line(cell or "-"))
    relay = f"\nRelay: {result.relay['summary']}" if result.relay else ""
    blocked = "".join(f"\n{each.name} is blocked: {each.blocked_by(result.now)}" for each in result if each.reason)
    landing = f"\n{result.landing_line}" if result.landing else ""
    output.result(result, output.table(rows) + blocked + landing + relay, json)


def _details(members: list[MemberStatus]) -> dict[str, list[str | None]]:
    """Columns that show only when some member has a value."""
    return {
        "CLIENT": [each.client for each in members],
        "PANE": [each.pane for each in members],
        "FOLDER": [each.cwd and output.from_here(each.cwd) for each in members],
        "ROLE": [each.role and shortened(each.role, 60) for each in members],
    }


def _row(member: MemberStatus, team: str, now: int) -> list[str]:
    name = Address(member.name, team, member.machine).seen_from(team)
    if not member.on_roster:
        name += " (the person)" if member.is_the_person else " (not on roster)"
    seen, oldest = ("-" if moment is None else age(now - moment) for moment in (member.last_seen, member.oldest))
    counts = ["?" if count is None else str(count) for count in (member.unread, member.pending_ack, member.owed)]
    return [name, "unknown" if member.machine else member.presence, seen, *counts, oldest]
