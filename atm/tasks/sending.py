"""`send` as the front ends call it. A task may have to wait on the board, or be known to it."""

from __future__ import annotations

import os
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
    if draft.task_id is not None and (after or paths or _any_board(caller)):
        from atm.tasks import board_mail

        if after:
            return board_mail.send_later(caller, to, draft, after, paths, dry_run=dry_run, require_live=require_live)
        return board_mail.send_now(caller, to, draft, paths, dry_run=dry_run, require_live=require_live)
    return mail.send(caller, to, draft, dry_run=dry_run, require_live=require_live)


def _any_board(caller: Caller) -> bool:
    teams = caller.root.folder("teams")
    return any(os.path.lexists(f"{teams.file(name)}/board.jsonl") for name in teams.names())
