"""Tasks that are sent as mail in a team that has a board, or with --after or --paths."""

from __future__ import annotations

from collections.abc import Sequence

from atm.board.plan import NewTask, listed
from atm.caller import Caller
from atm.mail import attachment, lookup
from atm.mail import draft as drafts
from atm.mail import send as mail
from atm.mail.draft import Draft
from atm.mail.send import Copy, SendResult
from atm.model import records, states
from atm.model.delivery import WAITING
from atm.model.errors import BadUsage, Refused, WrongState
from atm.model.ids import task_key
from atm.model.jsontext import Json
from atm.model.text import check_label, shell_word
from atm.store import clock
from atm.tasks import add, board, on_board
from atm.teams import directory, identity


def send_now(
    caller: Caller, to: str, draft: Draft, paths: Sequence[str], *, dry_run: bool, require_live: bool
) -> SendResult:
    with caller.audited("send", quiet=True, dry_run=dry_run):
        team = identity.find(caller, target_team=directory.team_named_in(caller, to)).address.team
        task_id, held = check_label(draft.task_id or "", "task id"), add.checked_paths(caller, listed(paths))
        row, kept = None, held
        if its := on_board.board_of(caller, team):
            row = its.row(task_id)
            if row and not held and row.state not in (states.QUEUED, states.HELD):
                kept = row.paths  # the mail reopens the task, and it holds its paths again
            for other in on_board.held_paths(its).holders(kept):
                if task_key(other) != task_key(task_id):
                    caller.warn(f"its paths overlap with those of task {other}. To wait for that, use --after.")
        if row and row.state == states.QUEUED:
            name = shell_word(task_id)
            raise WrongState(
                f"task {name} is on the board, and has no owner yet",
                f"To choose one: atm tasks reassign {name} NAME NOTE. For other work, use another id.",
            )
    if kept:
        draft = draft._replace(task_context=[f"Paths: {', '.join(kept)}"])
    sent = mail.send(caller, to, draft, dry_run=dry_run, require_live=require_live)
    if (held or row) and not dry_run:
        with caller.best_effort("it was sent, but the board was not told"), board.changing(caller, team) as step:
            row = step.board.row(task_id)
            if held:
                owners = {str(copy.to): sent.message_id for copy in sent.results if not copy.error}
                joins = row is not None and row.state == states.HELD
                keys = {
                    "owners": step.board.owners(task_id) if joins else owners,
                    "paths": [*dict.fromkeys([*(row.paths if row and joins else ()), *held])],
                    "outside": None if joins else True,
                }
                step.board.append([records.board("board_held", task_id, clock.now(), **keys)])
            step.follow([task_id])
    return sent


def send_later(
    caller: Caller,
    to: str,
    draft: Draft,
    after: Sequence[str],
    paths: Sequence[str],
    *,
    dry_run: bool,
    require_live: bool,
) -> SendResult:
    """The same as `tasks add --for TO`, with what else a send can carry."""
    with caller.audited("send", dry_run=dry_run) as event:
        if draft.ttl is not None or require_live:
            raise BadUsage("--after does not go with --ttl or --require-live", "Leave one of them out.")
        me = identity.find(caller, target_team=directory.team_named_in(caller, to)).address
        recipients, _ = mail.address_to(caller, to, me, dry_run=dry_run)
        if len(recipients) > 1:
            raise Refused("--after is for one recipient", "For whichever is free, use `atm tasks add --for NAMES`.")
        [owner] = recipients
        keys: Json = drafts.content(draft) | {"text": draft.text or "", "wake": None if draft.wake else False}
        keys["notify_when_idle"] = draft.notify_when_idle or None
        if draft.files:
            file = attachment.examine(caller, draft.files, recipients, copy=draft.copy)
            keys |= file.keys_for(caller, owner if owner.machine else me, draft.text, store=not dry_run)
        if draft.re is not None:
            keys["thread"] = lookup.closest(caller, draft.re, me).thread
        task = NewTask(keys["task_id"], keys["text"], listed(after), [str(owner)], listed(paths), draft.due)
        record = add.record_of(caller, me, task) | {key: value for key, value in keys.items() if value is not None}
        added = add.put(caller, me, [record], [""], dry_run=dry_run)
        given = None if dry_run else caller.inbox(owner).message(record["message_id"])
        delivery = caller.extensions.after_store(owner, given.record, False) if given else WAITING
        result = SendResult(
            message_id=record["message_id"],
            sender=me,
            results=[Copy(owner, record, delivery, duplicate=not added)],
            several=False,
            dry_run=dry_run,
            key=draft.key or "",
            warnings=caller.warnings,
        )
        event.update(mail.audit_fields(result))
    return result
