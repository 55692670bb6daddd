"""Tasks that are sent as mail in a team that has a board, or with --after or --paths."""

from __future__ import annotations

from collections.abc import Sequence

from atm.board import specs, steps, views
from atm.board.plan import NewTask
from atm.board.plan_faults import Faults
from atm.board.update import updating
from atm.caller import Caller
from atm.mail import attachment, lookup, moving
from atm.mail import draft as drafts
from atm.mail import send as mail
from atm.mail.draft import Draft
from atm.mail.send import Copy, SendResult
from atm.model import records, states
from atm.model.address import Address
from atm.model.delivery import WAITING
from atm.model.entry import Entry, has_ended
from atm.model.errors import BadUsage, Refused, WrongState
from atm.model.ids import task_key
from atm.model.jsontext import Json
from atm.model.records import Record
from atm.model.text import check_label, shell_word
from atm.store import clock, team_rules
from atm.store.board import Board
from atm.tasks.add import Asked, PlanChange
from atm.teams import directory, identity


def send(
    caller: Caller,
    to: str,
    draft: Draft,
    after: Sequence[str],
    paths: Sequence[str],
    *,
    dry_run: bool,
    require_live: bool,
) -> SendResult:
    with caller.audited("send", quiet=True, dry_run=dry_run):
        me = identity.find(caller, target_team=directory.team_named_in(caller, to)).address
        task_id, held = check_label(draft.task_id or "", "task id"), specs.checked_paths(caller, paths)
        board = views.board_of(caller, me.team)
        entry = board.entry(task_id) if board else None
        later = bool(after) or _cannot_start_at_once(caller, me, to, task_id, dry_run=dry_run)
        if not later and entry and entry.is_open and (entry.state != states.HELD or entry.reviewing):
            raise _is_on_the_board(entry)
        kept = held or (entry.paths if entry and not entry.is_open else [])  # mail that reopens it holds them again
        for other in views.held_paths(board).holders(kept) if board and not later else ():
            if task_key(other) != task_key(task_id):
                caller.warn(f"its paths overlap with those of task {other}. To wait for that, use --after.")
    if later:
        return _send_later(caller, me, to, draft, after, paths, dry_run=dry_run, require_live=require_live)
    draft = draft._replace(task_context=[moving.paths_line(kept)] if kept else None)
    sent = mail.send(caller, to, draft, dry_run=dry_run, require_live=require_live)
    if (held or entry) and not dry_run:
        with caller.best_effort("it was sent, but the board was not told"), updating(caller, me.team) as update:
            update.record(_now_held(update.board, task_id, sent, held))
            update.follow([task_id])
    return sent


def _cannot_start_at_once(caller: Caller, me: Address, to: str, task_id: str, *, dry_run: bool) -> bool:
    """A task that is to land or be reviewed needs a spec. More mail on one that its recipient has only joins it."""
    team = caller.root.team(me.team)
    rules = team_rules.load(team)
    if not (rules.review or rules.landers):
        return False
    owner, *others = mail.address_to(caller, to, me, dry_run=dry_run)[0]
    if others and (landers := [each.name for each in (owner, *others) if rules.lands(each, team)]):
        raise Refused(f"the work of {landers[0]} lands, so a task for it is for it alone", "Give each its own id.")
    reviewed = rules.review and not others and owner == team.address(owner.name) and owner != me
    wanted = rules.lands(owner, team) or (reviewed and not directory.is_the_person(caller, owner))
    return bool(wanted) and not caller.inbox(owner).has_open_task(task_id)


def _now_held(board: Board, task_id: str, sent: SendResult, paths: list[str]) -> list[Record]:
    """What the board records of mail that has opened a task, or joined it."""
    entry = board.entry(task_id) or Entry(task_id=task_id)
    owners = {str(copy.to): sent.message_id for copy in sent.results if not copy.error and not copy.joined}
    if entry.is_open:
        more = {"paths": [*dict.fromkeys([*entry.paths, *paths])]}
        if not entry.planned:  # a task with a spec has one attempt at a time
            return [steps.step("held", entry, owners=entry.owners | owners, **more)]
        return [steps.step("note", entry, **more)] if paths else []
    owners = owners or {str(copy.to): sent.message_id for copy in sent.results if not copy.error}
    if entry.owners == owners:  # a keyed repeat
        return []
    facts = {"owners": owners, "paths": paths or None, **_earlier_round(board, entry)}
    return [records.board("board_held", task_id, clock.now(), outside=True, **facts)]


def _earlier_round(board: Board, entry: Entry) -> Json:
    shown = entry.planned and not entry.collected and entry.state != states.RETRACTED
    return {"context": [moving.earlier_round(entry.state, board.spec(entry)["text"])]} if shown else {}


def _send_later(
    caller: Caller,
    me: Address,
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
            cause = "--after does not go" if after else "a task that lands or is reviewed does not go"
            raise BadUsage(f"{cause} with --ttl or --require-live", "Leave one of them out.")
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
        task = NewTask(keys["task_id"], keys["text"], after, [str(owner)], paths, draft.due)
        spec = specs.new_spec(caller, me, task) | {key: value for key, value in keys.items() if value is not None}
        new = not after and not dry_run and _as_more_mail(caller, owner, spec, keyed=draft.key is not None)
        if not new and not (dry_run and not after):
            change = PlanChange(caller, me, Faults())
            change.put([Asked(task, spec)], dry_run=dry_run)
            if not (new := bool(change.new)) and (entry := change.board.entry(task.id)):
                spec["message_id"] = entry.first_id
        given = None if dry_run else caller.inbox(owner).message(spec["message_id"])
        delivery = caller.extensions.after_store(owner, given.record, False) if given else WAITING
        result = SendResult(
            message_id=spec["message_id"],
            sender=me,
            results=[Copy(owner, spec, delivery, duplicate=not new and not (dry_run and not after))],
            several=False,
            dry_run=dry_run,
            key=draft.key or "",
            warnings=caller.warnings,
        )
        event.update(mail.audit_fields(result))
    return result


def _as_more_mail(caller: Caller, owner: Address, spec: Record, *, keyed: bool) -> bool:
    """Mail on a task that the board has reopens it, or joins it while it waits for that member. False for a new one."""
    with updating(caller, spec["source_team"]) as update:
        entry = update.board.entry(spec["task_id"])
        if entry is None or not entry.planned or (spec["content"] in entry.contents and (keyed or entry.is_open)):
            return False
        message = views.as_mail(spec) | {"first_id": spec["message_id"]}
        if has_ended(entry.state):
            facts = {"opening": message, "only_to": str(owner), "begun": True, **_earlier_round(update.board, entry)}
            update.record([steps.step("queued", entry, outside=True, message_id=spec["message_id"], **facts)])
        elif not entry.reviewing and entry.state != states.LANDING and entry.pool.only == str(owner):
            update.record([steps.step("note", entry, follow_ups=[*entry.follow_ups, message])])
        else:
            raise _is_on_the_board(entry)
    return True


def _is_on_the_board(entry: Entry) -> WrongState:
    name = shell_word(entry.task_id)
    if entry.reviewing or entry.state == states.LANDING:
        return WrongState(f"task {name} has been handed in", f"To send it back: atm tasks reject {name} WHY")
    return WrongState(
        f"task {name} is on the board, and has no owner yet",
        f"To change it: atm tasks edit {name} TEXT. To choose an owner: atm tasks reassign {name} NAME NOTE.",
    )
