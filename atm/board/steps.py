"""What follows each ending of an attempt, as a record of the board. Nothing is stored here.

    queued ─▶ held ─▶ landing ─▶ queued for review ─▶ held ─▶ landing ─▶ done
       ▲                 │                             │         │
       └──── sent back: a conflict, a red check, a refusal or a rejection

A task that does not land, or needs no review, leaves those steps out.
"""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import attempts, moving
from atm.model import entry as causes
from atm.model import limits, records, states
from atm.model.address import parse_address
from atm.model.entry import Entry, is_among
from atm.model.ids import derived_id, task_key
from atm.model.jsontext import Json
from atm.model.light_typing import Any
from atm.model.records import Record
from atm.model.states import DONE, FAILED, QUEUED
from atm.model.task import Task, deadline_reported
from atm.model.text import shortened
from atm.store import clock, team_rules
from atm.store.board import Board

NOTE_CHARS = 4000  # of a closing note, and of those of all of a task's prerequisites
REASON_CHARS = 20_000
_MOST_CONTEXT = 12
_NOT_CARRIED = ("due_at", "copies", "task_context", "reviewing")


def step(kind: str, entry: Entry, **facts: Any) -> Record:
    return records.board(f"board_{kind}", entry.task_id, clock.now(), **facts)


def after_attempts(caller: Caller, board: Board, entry: Entry, ended: list[Task]) -> Record:
    """For a task whose attempts have all ended. It has several only if it was sent to several members."""
    # Other boards may follow a task too, as a prerequisite. It goes back only to its assigner's.
    back = (each for each in ended if each.ending.get("released") is True and each.assigner.team == board.team.name)
    attempt = next(back, None) or next((each for each in ended if each.state != DONE), ended[-1])
    return after_ending(caller, board, entry, attempt.ending, attempt) | {"timestamp": attempt.ending["timestamp"]}


def after_ending(caller: Caller, board: Board, entry: Entry, ending: Json, attempt: Task | None = None) -> Record:
    """`ending` is the record that ended the attempt, or for a task that has none, one of the same shape."""
    kind, by = ending["type"], ending.get("by", str(attempt.first.to) if attempt else "")
    said = attempts.last_note(caller, attempt) if attempt else None
    if ending.get("rejected") is True:
        return _rejected(caller, board, entry, by, ending.get("reason", ""), attempt)
    declined = entry.reviewing and kind in (FAILED, "refused", states.EXPIRED)
    if declined or ending.get("released") is True:
        return _put_back(caller, board, entry, ending | ({"cause": causes.DECLINED} if declined else {}), attempt, said)
    note = shortened(said or ending.get("reason") or "", NOTE_CHARS) if kind != states.RETRACTED else ""
    if kind != DONE or attempt is None:
        state = attempt.first.status.state if attempt else kind
        owner = str(attempt.first.to) if attempt else by
        return step(
            "closed", entry, state=state, by=owner, note=note or None, **_carried(caller, board, entry, attempt)
        )
    if entry.reviewing:
        facts = {"approved": True, "reviewing": False, **_cause(causes.APPROVED, by, note)}
        return step("landing", entry, **facts) if entry.work else done(entry, **facts)
    facts = {"author": by, "written": entry.owners, "note": note, "tries": entry.tries + 1, "approved": False}
    # Only work from a worktree lands. What an earlier owner left in one stays under its ref.
    dropped = {"work": "", "left": entry.work} if entry.work and not entry.bench else {}
    if not (entry.bench or needs_review(board, entry)):
        return step("closed", entry, state=DONE, by=by, note=note or None, tries=entry.tries + 1, **dropped)
    entry, facts = Entry(**vars(entry) | dropped), facts | dropped
    facts |= {"authors": with_name(entry.authors, by), **_cause(causes.HANDED_IN, by, note), "sent_back": ""}
    facts |= _carried(caller, board, entry, attempt)
    return step("landing", entry, **facts) if entry.bench else for_review(board, entry, **facts)


def spec_of(caller: Caller, board: Board, attempt: Task) -> list[Record]:
    """For a task that was only mailed, and now needs a spec. What its last owners were told goes on with it."""
    first, entry = attempt.first, board.entry(attempt.name) or Entry(task_id=attempt.name)
    spec = moving.with_file_for(caller, moving.copy_of(first, first.message_id), first.to, board.team.address(""))
    spec = {key: value for key, value in spec.items() if key not in _NOT_CARRIED}
    told = [line for line in first.task_context if line != moving.paths_line(entry.paths)]
    facts = {"message_id": first.message_id, "context": [*told, *moving.first_round(caller, attempt)]}
    return [spec | {"type": "board_edit", "paths": entry.paths}, step("note", entry, **facts)]


def reviewers_of(board: Board, entry: Entry) -> bool | list[str]:
    if not entry.planned:
        return False
    return team_rules.load(board.team).review if entry.review is None else entry.review


def needs_review(board: Board, entry: Entry) -> bool:
    return bool(reviewers_of(board, entry))


def for_review(board: Board, entry: Entry, **facts: Any) -> Record:
    """Or, if the review has been dropped since, what would have followed it."""
    if not (wanted := reviewers_of(board, entry)):
        facts |= {"reviewing": False}
        return step("landing", entry, **facts) if entry.work else done(entry, **facts)
    review = {"reviewing": True, "reviewers": [] if wanted is True else wanted, "only_to": "", "prefer": entry.reviewer}
    return step("queued", entry, **{"message_id": _next_id(entry), "begun": True, "declined": [], **review} | facts)


def done(entry: Entry, **facts: Any) -> Record:
    """For work that was handed in earlier."""
    return step(
        "closed", entry, state=DONE, **{"by": entry.author, "note": entry.note, "owners": entry.written} | facts
    )


def sent_back(entry: Entry, cause: str, why: str, *, who: str = "", **facts: Any) -> Record:
    """To its author. A conflict is nobody's fault, and means that other work has landed, so it is not counted."""
    strikes = facts.pop("strikes", entry.strikes) + (cause != causes.CONFLICT)
    facts |= {"strikes": strikes, "reviewing": False, "approved": False, "commit": "", **_cause(cause, who, why)}
    facts["sent_back"] = shortened(why, REASON_CHARS)
    author = entry.author or entry.by
    if strikes >= limits.TRIES:
        note = shortened(f"Sent back {strikes} times. {why}", NOTE_CHARS)
        return step("closed", entry, state=FAILED, by=author, note=note, owners={}, **facts)
    to = {"only_to": author, "prefer": ""} if cause == causes.REJECTED else {"only_to": "", "prefer": author}
    return step("queued", entry, message_id=_next_id(entry), begun=bool(author), gave_up=[], **to, **facts)


def with_name(names: list[str], name: str) -> list[str]:
    return [*(each for each in names if each.lower() != name.lower()), name]


def _rejected(caller: Caller, board: Board, entry: Entry, by: str, reason: str, attempt: Task | None) -> Record:
    facts = _carried(caller, board, entry, attempt)
    if entry.state == DONE:  # a new round, on top of what has landed
        facts |= {"strikes": 0, "work": "", "size": "", "due_at": ""}
        facts |= {"authors": with_name(entry.authors, entry.by)} if entry.by else {}  # else a plan only ticked it
    why = f"{parse_address(by).seen_from(board.team.name)} rejected it: {reason}"
    return sent_back(entry, causes.REJECTED, why, who=by, **facts) | {"why": shortened(reason, moving.NOTE_CHARS)}


def _put_back(
    caller: Caller, board: Board, entry: Entry, ending: Json, attempt: Task | None, said: str | None
) -> Record:
    """For another member, or for the one that `ending` names."""
    to, mover, note = ending.get("only_to", ""), ending.get("by", ""), ending.get("reason")
    cause = ending.get("cause") or (causes.REASSIGNED if to else causes.RELEASED)
    facts: Json = {"only_to": to, "prefer": "", **_carried(caller, board, entry, attempt)}
    last = entry.by if entry.state == FAILED else next(iter(entry.owners), "") if entry.state != QUEUED else ""
    last, context = str(attempt.first.to) if attempt else last, [*entry.context]
    if last:
        facts |= {"message_id": _next_id(entry), **_cause(cause, last, note or said or "")}
    if entry.reviewing:
        declined = with_name(entry.declined, last) if last and not ending.get("may_return") else entry.declined
        # With no reviewer to take it from, it is offered anew to those who declined, unless one of them asks.
        facts |= {"declined": declined} if last or is_among(mover, declined) else {}
        facts |= {} if last else {"message_id": entry.message_id}
        return for_review(board, entry, **facts, reviewer="")
    if last:
        was, said = (ending.get("was", ""), said) if attempt else (entry.state, entry.note)
        if not ending.get("may_return") or said:
            context.append(moving.had_it(parse_address(last).seen_from(board.team.name), was, said))
        if was in (states.ACCEPTED, FAILED) and not entry.bench and not entry.work:  # else the worktree says who wrote
            facts["authors"] = with_name(entry.authors, last)
        if not ending.get("may_return") and not to:
            facts["gave_up"] = with_name(entry.gave_up, last)
        # A prerequisite that was done may have been added again since, to follow this task. Both would wait for ever.
        behind = set(board.behind(entry.task_id)) if entry.after else set()
        facts["skip"] = [each for each in entry.after if task_key(each) in behind]
        facts["begun"] = bool(to) and was != FAILED
        facts["strikes"] = 0 if entry.state == FAILED else entry.strikes
    if note and note != said and (line := f"{parse_address(mover).name} adds: {note}") not in context[-1:]:
        context.append(line)
    return step("queued", entry, context=context[-_MOST_CONTEXT:], **facts)


def _carried(caller: Caller, board: Board, entry: Entry, attempt: Task | None) -> Json:
    """The mail and the deadline that go with a task to its next attempt."""
    if attempt is None or not entry.planned or (attempt.state == states.CANCELLED and not attempt.left_owner):
        return {}
    here, mail = board.team.address(""), [each for each in attempt.messages if "edit" not in each.record]
    copies = [moving.with_file_for(caller, moving.copy_of(each, each.message_id), each.to, here) for each in mail]
    copies = [{key: value for key, value in each.items() if key not in _NOT_CARRIED} for each in copies]
    later = [each for each in copies if each["first_id"] != entry.first_id]
    reopened = bool(later) and len(later) == len(copies) and not entry.reviewing
    facts: Json = {"opening": later.pop(0)} if reopened else {}
    if later or entry.follow_ups:
        facts["follow_ups"] = later
    if attempt.due_at:
        facts |= {"due_at": attempt.due_at, "alerted": deadline_reported(attempt)}
    return facts


def _next_id(entry: Entry) -> str:
    """Derived, so that a board which is restored finds the attempts that were made since its backup."""
    return derived_id("released", entry.message_id)


def _cause(cause: str, who: str, why: str) -> Json:
    return {"cause": cause, "who": who or None, "why": shortened(why, moving.NOTE_CHARS) or None}
