from __future__ import annotations

from atm.agents import adapters
from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import visible

if TYPE_CHECKING:
    from atm.cli.options import AsJson, Check, Into, NoReview, Review, Reviewer, Setup, Team
    from atm.launch.up import StartedMember, UpResult

_MEMBERS = f"The members, or all of them. A client is {adapters.one_of(adapters.NAMES)}, and is kept in .atm.toml."


def command(
    *members: Annotated[str, _MEMBERS, "NAME[=CLIENT]"],
    worktrees: Annotated[bool, "Give each but team-lead a git worktree, on the branch atm/NAME."] = False,
    into: Into = None,
    check: Check = None,
    setup: Setup = None,
    review: Review = False,
    reviewer: Reviewer = (),
    no_review: NoReview = False,
    role: Annotated[str | None, "The role of the one member named. It and its teammates are told.", "TEXT"] = None,
    fresh: Annotated[bool, "Begin new conversations, instead of resuming the last."] = False,
    unattended: Annotated[bool, "Start each client in a mode that refuses instead of asking, and restart it."] = False,
    timeout: Annotated[str | None, "How long to wait until they are ready. The default is 90s.", "DURATION"] = None,
    dry_run: Annotated[bool, "Say what would be written and started, and do neither."] = False,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Start the team in tmux, with a window for each member. Safe to repeat."""
    from atm.board.plan import review_wanted
    from atm.launch.landing import Typed
    from atm.launch.up import up

    def tell(line: str) -> None:
        output.warnings()
        if not json:
            output.to_stderr(line)

    caller = output.caller_for(None, team)
    result = up(
        caller,
        members,
        worktrees=worktrees,
        role=role,
        fresh=fresh,
        unattended=unattended,
        landing=Typed(into, check, setup, review_wanted(review, reviewer, no_review)),
        timeout=timeout,
        dry_run=dry_run,
        tell=tell,
    )
    output.done(result, visible(_text(result)), json)
    return result.exit_code


def _text(result: UpResult) -> str:
    lines = [f"{'Would write' if result.dry_run else 'Wrote'} {output.from_here(path)}" for path in result.files]
    rows = [[result.team, "CLIENT", "STATE", "FOLDER"]]
    for member in result.members:
        state = "would start" if result.dry_run and member.started else member.state
        rows.append([member.name, member.client, state, output.from_here(member.cwd)])
    lines.append(output.table(rows))
    lines += [_trouble(member) for member in result.members if member.reason]
    if result.attach:
        lines.append(f"See the team: {result.attach}")
    return "\n".join(lines)


def _trouble(member: StartedMember) -> str:
    what = {"blocked": "waits for you", "starting": "is not ready yet", "failed": "did not start"}[member.state]
    lines = [f"{member.name} {what}: {member.reason}", *(f"  | {line}" for line in member.last_lines)]
    return "\n".join([*lines, f"  Its window: {member.attach}"] if member.attach else lines)
