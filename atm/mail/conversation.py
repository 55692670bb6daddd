"""Asking and replying."""

from __future__ import annotations

from collections.abc import Sequence

from atm.caller import Caller
from atm.mail import claim, lookup, post, send
from atm.mail.draft import Draft
from atm.mail.send import SendResult
from atm.model import questions as structured
from atm.model import records, states
from atm.model.address import NOBODY, SYSTEM, Address, parse_address
from atm.model.errors import Refused, UnknownMember
from atm.model.jsontext import Json
from atm.model.message import CheckFits, Message
from atm.model.text import check_label
from atm.model.times import Duration, parse_duration
from atm.store import clock
from atm.teams import directory, identity


def ask(
    caller: Caller,
    to: str,
    text: str | None,
    *,
    options: Sequence[str] = (),
    questions: list[Json] | None = None,
    key: str | None = None,
    due: Duration | None = None,
    ttl: Duration | None = None,
    re: str | None = None,
    default: str | None = None,
) -> SendResult:
    """Send a question. Waiting for its answer is `atm.mail.wait`."""
    with caller.audited("ask") as event:
        if options and questions is not None:
            raise Refused("--option and --questions do not go together", "Put the options in the file.")
        if options:
            questions = structured.from_options(text or "", list(options))
        elif questions is not None:
            questions = structured.check_questions(questions)
            text = text or "\n".join(each["question"] for each in questions)
        sender = identity.find(caller, target_team=directory.team_named_in(caller, to))
        parent = None if re is None else lookup.closest(caller, re, sender.address)
        recipients, several = send.address_to(caller, to, sender.address, parent)
        if sender.address in recipients:
            raise Refused("you cannot ask yourself: nobody would answer", "For a note, use `atm send`.")
        draft = Draft(text, key=key, kind="question", questions=questions, due=due, ttl=ttl)
        if default is not None:
            draft = draft._replace(default=_checked_default(default, draft, recipients))
        result = send.dispatch(caller, sender, recipients, draft, parent, several=several)
        result.action = "ask"
        event.update(send.audit_fields(result))
    return result


def reply(
    caller: Caller,
    wanted: str,
    text: str,
    *,
    key: str | None = None,
    files: Sequence[str] = (),
    copy: bool = False,
    check_fits: CheckFits | None = None,
) -> SendResult:
    with caller.audited("reply") as event:
        sender = identity.find(caller, acting=True)
        me = directory.with_inbox(caller, sender.address)
        claim.prepare(caller, me)
        found = lookup.find(caller, wanted, [me], lambda _: True) or lookup.sent(caller, wanted, me)
        found = found or lookup.received(caller, wanted, me)
        parent = ([each for each in found if each.to == me and not each.unread] or found)[-1]
        answering = parent.to == me
        recipients = [parent.sender] if answering else list(dict.fromkeys(each.to for each in found))
        if parent.to.name == NOBODY:
            raise Refused(f"task {parent.task_id} has no owner to reply to", "See `atm tasks`.")
        if not post.can_receive(caller, recipients[0]):
            raise UnknownMember(f"{recipients[0]} has no inbox to reply to", "Use `atm send NAME TEXT`.")
        if parent.status.state in states.UNSUCCESSFUL:
            caller.warn(f"message {parent.short_id} is {parent.status.state}")
        if check_fits and answering and parent.unread and parent.status.role != "task":
            check_fits([parent])
        if answering and identity.poses_as_the_person(caller, me):
            answering, text = False, f"{identity.NOT_THE_PERSON}\n{text}"
            caller.warn(f"an agent cannot answer for the person, so {parent.short_id} still waits for them")
        draft = _answer(caller, parent, text, key) if answering else Draft(text, key=key)
        draft = draft._replace(files=files, copy=copy)
        result = send.dispatch(caller, sender, recipients, draft, parent, several=len(recipients) > 1)
        result.action = "reply"
        if answering and parent.status.role == "task":
            if any(each.unread for each in found):  # a reply neither accepts a task nor reads it
                caller.warn(f"task {parent.task_id} has mail that is still unread. Run `atm read`.")
        elif answering:
            result.messages = [parent] if parent.unread else []
            with caller.best_effort(f"the reply was sent, but {parent.short_id} was not marked as answered"):
                answered = records.event("answered", [parent.message_id], clock.now(), note=result.message_id)
                caller.inbox(me).append(answered)
        event.update(send.audit_fields(result))
    return result


def _checked_default(default: str, draft: Draft, recipients: list[Address]) -> str:
    label, questions = check_label(default, "default"), draft.questions or []
    if draft.due is None:
        raise Refused("--default needs --due, which says when it applies", "Add a deadline, such as --due 2h.")
    if draft.ttl is not None and parse_duration(draft.ttl, "--ttl") <= parse_duration(draft.due, "--due"):
        raise Refused("the question could expire before its default applies", "Leave out --ttl.")
    if len(questions) > 1:
        raise Refused("--default is for a single question", "Ask them one at a time.")
    if any(to.machine for to in recipients):
        raise Refused("--default is for a question to someone on this machine", "Use --due alone.")
    if not (offered := structured.labels(questions)):
        return label
    if chosen := structured.choice(questions, label):
        return chosen
    raise Refused(f"the default {label!r} is not one of the options", f"Choose from: {', '.join(offered)}.")


def _answer(caller: Caller, parent: Message, text: str, key: str | None) -> Draft:
    me, answered_by = parent.to, parent.ending.get("by")
    if parent.default and answered_by and parse_address(answered_by).name == SYSTEM:
        caller.warn(f"its deadline has passed, and {parent.sender.name} was already told: {parent.default}")
    decision = parent.status.role == "question" and directory.is_the_person(caller, me) and not caller.unattended
    return Draft(text, key=key, kind="answer", choice=structured.choice(parent.questions, text), decision=decision)
