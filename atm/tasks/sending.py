"""`send` as the front ends call it. A task may have to wait on the board, or be known to it."""

from __future__ import annotations

from collections.abc import Sequence

from atm.caller import Caller
from atm.mail import send as mail
from atm.mail.draft import Draft
from atm.mail.send import SendResult
from atm.model.errors import BadUsage


def send(
    caller: Caller,
    to: str,
    draft: Draft,
    *,
    after: Sequence[str] = (),
    paths: Sequence[str] = (),
    dry_run: bool = False,
    require_live: bool = False,
) -> SendResult:
    if draft.task_id is None and (after or paths):
        raise BadUsage("--after and --paths are for a task", "Add --task-id ID.")
    teams = map(caller.root.team, caller.root.team_names()) if draft.task_id is not None else ()
    if after or paths or any(team.has_board or team.has_rules for team in teams):
        from atm.tasks import sending_by_board

        return sending_by_board.send(caller, to, draft, after, paths, dry_run=dry_run, require_live=require_live)
    return mail.send(caller, to, draft, dry_run=dry_run, require_live=require_live)
