"""Sending: check everything, then store a copy for each recipient."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from atm.caller import Caller
from atm.mail import draft as drafts
from atm.mail import post
from atm.mail.draft import Draft
from atm.model import records
from atm.model.address import HUMAN, LEAD, Address
from atm.model.errors import AtmError, MissingRoster, Refused, nearest
from atm.model.ids import derived_id, new_id
from atm.model.jsontext import Json
from atm.model.light_typing import TYPE_CHECKING, NamedTuple
from atm.model.records import Record
from atm.model.result import Result
from atm.model.text import summarize
from atm.store import clock, files, roster
from atm.store.layout import Team
from atm.teams import directory, identity, missing_config

if TYPE_CHECKING:
    from atm.mail.attachment import Attachment
    from atm.mail.wait_result import WaitResult
    from atm.model.message import Message


class Copy(NamedTuple):
    """What became of one recipient's copy."""

    to: Address
    record: Record
    delivery: str | None = None
    duplicate: bool = False
    error: AtmError | None = None
    joined: bool = False  # the recipient already had an open task with this id


class SendResult(Result):
    action: str = "send"
    message_id: str
    sender: Address
    results: list[Copy]
    several: bool
    dry_run: bool
    key: str  # sending to a failed recipient under this key gives its copy the same id
    waited: WaitResult | None = None
    messages: Sequence[Message] = ()  # for a reply: what it answered while that was still unread
    retry: str | None = None  # the command line that sends to the failed recipients only

    def __bool__(self) -> bool:
        return not self.failed and (self.waited is None or self.waited.reached)

    @property
    def delivery(self) -> str | None:
        return self.results[0].delivery

    @property
    def duplicate(self) -> bool:
        return all(copy.duplicate for copy in self.results)

    @property
    def answer(self) -> Message | None:
        return None if self.waited is None else self.waited.answer

    @property
    def joined(self) -> str | None:
        """A sentence, if the mail joined a task that was already open."""
        names = ", ".join(copy.to.name for copy in self.results if copy.joined)
        task_id = self.results[0].record.get("task_id")
        return f"It joins the open task {task_id} of {names}. For separate work, use a new id." if names else None

    @property
    def failed(self) -> list[Copy]:
        return [copy for copy in self.results if copy.error]

    def _json(self) -> Json:
        copies = [self._copy_json(copy) for copy in self.results]
        overall = {
            "sender": self.sender.name,
            "outcome": "dry_run" if self.dry_run else "partial" if self.failed else "sent",
            "message_id": self.message_id,
            "results": copies,
        }
        shown: Json = overall if self.several else copies[0]
        if self.waited is not None:
            shown = shown | self.waited.to_json() | shown
        if self.action == "ask":
            shown.setdefault("answer", None)
        if self.messages:
            shown["messages"] = [each.as_read() for each in self.messages]
        if self.retry:
            shown["retry"] = self.retry
        return shown | {"action": self.action}

    def _copy_json(self, copy: Copy) -> Json:
        record = copy.record
        shown = {
            "action": "send",
            "team": copy.to.team,
            "agent": copy.to.name,
            "machine": copy.to.machine or None,
            "sender": self.sender.name,
            "outcome": "error" if copy.error else "dry_run" if self.dry_run else "sent",
            "message_id": self.message_id,
            "requires_ack": record.get("requires_ack", False),
            "task_id": record.get("task_id"),
            "summary": record.get("summary") or summarize(record["text"]),
            "message": record["text"] if self.dry_run else None,
            "dry_run": self.dry_run or None,
            "delivery": copy.delivery,
            "duplicate": copy.duplicate,
            "joined": copy.joined or None,
            "error": copy.error and copy.error.to_json(),
        }
        return {key: value for key, value in shown.items() if value is not None}


def send(caller: Caller, to: str, draft: Draft, *, dry_run: bool = False, require_live: bool = False) -> SendResult:
    with caller.audited("send", dry_run=dry_run) as event:
        sender = identity.find(caller, target_team=directory.team_named_in(caller, to))
        parent = None
        if draft.re is not None:
            from atm.mail import lookup

            parent = lookup.closest(caller, draft.re, sender.address)
        recipients, several = address_to(caller, to, sender.address, parent, dry_run=dry_run)
        if require_live:
            _require_live(caller, recipients)
        result = dispatch(caller, sender, recipients, draft, parent, several=several, dry_run=dry_run)
        event.update(audit_fields(result))
    return result


def address_to(
    caller: Caller, to: str, sender: Address, parent: Message | None = None, *, dry_run: bool = False
) -> tuple[list[Address], bool]:
    team = caller.team or sender.team
    answering = parent and to.strip().lower() in (parent.sender.key, parent.sender.seen_from(team).lower())
    if parent and answering and post.can_receive(caller, parent.sender):
        return [parent.sender], False  # an outside sender takes replies, though no new mail
    try:
        return directory.resolve_many(caller, to, team, sender)
    except MissingRoster:
        named = directory.open_team(caller, directory.team_named_in(caller, to) or team)
        _check_config(caller, named, dry_run=dry_run)
        raise


def dispatch(
    caller: Caller,
    sender: identity.Identity,
    recipients: list[Address],
    draft: Draft,
    parent: Message | None = None,
    *,
    several: bool = False,
    dry_run: bool = False,
) -> SendResult:
    """The part that `send`, `ask` and `reply` share, once the names are resolved."""
    me, limits = sender.address, caller.settings.limits
    key = draft.key.strip() if draft.key else os.urandom(6).hex()
    drafts.check_text(draft, limits.max_body_bytes)
    file = None
    if draft.files:
        from atm.mail import attachment

        file = attachment.examine(caller, draft.files, recipients, copy=draft.copy)
    copies = _compose(caller, sender, recipients, draft, parent=parent, key=key, file=file)
    repeats = [draft.key is not None and caller.inbox(copy.to).holds(copy.record) for copy in copies]
    for copy, repeat in zip(copies, repeats, strict=True):
        if repeat:
            caller.extensions.check_repeat(copy.to, copy.record["message_id"])
    if limits.max_per_minute and not all(repeats):
        from atm.store import rate

        rate.spend(caller.root.team(me.team), me.name, clock.now(), limits.max_per_minute, dry_run=dry_run)
    _admit(caller, me, recipients, dry_run)
    for team in dict.fromkeys(to.team for to in recipients if not to.machine):
        _check_config(caller, caller.root.team(team), dry_run=dry_run)
    if file and not dry_run:
        for copy in copies:
            copy.record.update(file.keys_for(caller, copy.to, draft.text, store=True))
    answers = bool(parent and draft.kind == "answer" and parent.status.role and parent.status.owes_work)
    copies = [
        _store(caller, copy._replace(duplicate=repeat), dry_run, always_fits=answers)
        for copy, repeat in zip(copies, repeats, strict=True)
    ]
    if all(copy.error for copy in copies) and copies[0].error:
        raise copies[0].error
    # Every copy is stored before any hook runs, so that a slow hook holds up nobody's mail.
    for at, copy in enumerate(copies):
        if not copy.error and not dry_run:
            copies[at] = copy._replace(delivery=post.announce(caller, copy.to, copy.record, not copy.duplicate))
    return SendResult(
        message_id=copies[0].record["message_id"],
        sender=me,
        results=copies,
        several=several,
        dry_run=dry_run,
        key=key,
        warnings=caller.warnings,
    )


def audit_fields(result: SendResult) -> Json:
    first = result.results[0]
    return {
        "outcome": "partial" if result.failed else "sent",
        "sender": result.sender.name,
        "team": first.to.team,
        "agent": ",".join(copy.to.name for copy in result.results)[:1000],
        "message_id": result.message_id,
        "task_id": first.record.get("task_id"),
        "requires_ack": first.record.get("requires_ack", False),
        "dry_run": False,
        "duplicate": result.duplicate or None,
        "delivery": first.delivery,
        "error_code": next((copy.error.code for copy in result.results if copy.error), None),
    }


def _compose(
    caller: Caller,
    sender: identity.Identity,
    recipients: list[Address],
    draft: Draft,
    *,
    parent: Message | None,
    key: str,
    file: Attachment | None,
) -> list[Copy]:
    me, now = sender.address, clock.now()
    content = drafts.content(draft) | {"in_reply_to": parent and parent.message_id}
    handling = drafts.handling(draft, now) | {"copies": len(recipients) if len(recipients) > 1 else None}
    message_id = new_id()
    if draft.key is not None or len(recipients) > 1:
        # A task id stands for the task's latest message, which may be another by the time of a retry.
        follows = {"in_reply_to": parent and (parent.task_id or parent.message_id)}
        # The content is in the id, so a repeat finds its first copy and other content cannot pass for it.
        message_id = derived_id(
            me.key, caller.machine, key, json.dumps([draft.text, file and file.identity, content | follows])
        )
    copies = []
    for to in recipients:
        extra: Json = {"text": draft.text or ""} | content | handling
        if file:
            extra |= file.keys_for(caller, to, draft.text, store=False)
        if parent:
            from atm.mail import threads

            extra |= threads.joining(caller, parent, me, to)
        if to.team != me.team:
            extra["from_alias"] = sender.alias or directory.display_alias(caller, me)
        if to == me:
            extra["wake"] = False
        copies.append(Copy(to, records.message(message_id, me, now, **extra)))
    return copies


def _store(caller: Caller, copy: Copy, dry_run: bool, *, always_fits: bool) -> Copy:
    try:
        if "task_id" in copy.record and not copy.duplicate:
            copy = copy._replace(joined=caller.inbox(copy.to).has_open_task(copy.record["task_id"]))
        if dry_run:
            if not copy.duplicate and not copy.to.machine:
                caller.inbox(copy.to).check_room(caller.settings.limits.max_open)
            return copy
        [new] = post.store(caller, copy.to, [copy.record], once="key" in copy.record, always_fits=always_fits)
    except (AtmError, OSError) as error:
        return copy._replace(error=files.explain(error, caller.root.path) if isinstance(error, OSError) else error)
    return copy._replace(duplicate=not new)


def _admit(caller: Caller, sender: Address, recipients: list[Address], dry_run: bool) -> None:
    """A sender who is not on the roster gets an inbox for its acks and replies. The person needs none yet."""
    members = roster.load(caller.root.team(sender.team))
    if sender.name == HUMAN or (members and members.find(sender.name)):
        return
    if members:
        near = nearest(sender.name, members.names)
        caller.warn(f"{sender.name} is not on the roster of {sender.team}. {near}".strip())
    if not dry_run and not caller.inbox(sender).exists:
        if len(recipients) == 1 and not recipients[0].machine:
            caller.inbox(recipients[0]).check_room(caller.settings.limits.max_open)  # a refusal leaves nothing
        caller.inbox(sender).create()


def _require_live(caller: Caller, recipients: list[Address]) -> None:
    if absent := [to for to in recipients if to.machine or not caller.extensions.presence(to).live]:
        first = absent[0]
        if first.machine:
            remedy = "Send only to members on this machine"
        else:
            remedy = caller.extensions.presence(first).remedy(str(first))
        raise Refused(
            f"nobody is there to receive it: {', '.join(map(str, absent))}. Nothing was stored",
            f"{remedy}, or leave out --require-live.",
            code="ATM_NOT_LIVE",
        )


def _check_config(caller: Caller, team: Team, *, dry_run: bool) -> None:
    if missing_config.check(caller, team, dry_run=dry_run):
        with caller.best_effort(f"{team.address(LEAD)} was not alerted"):
            post.notify(caller, team.address(LEAD), missing_config.alert(team), in_passing=True)
