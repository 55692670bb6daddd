"""Changing what an open task asks for. It keeps its assigner, its owner and its place in the plan."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext

from atm.board import specs, steps, views
from atm.board.members import Members
from atm.board.plan_faults import Faults
from atm.board.update import BoardUpdate
from atm.caller import Caller
from atm.mail import attempts, post
from atm.model import records, states
from atm.model.address import LEAD, Address, parse_address
from atm.model.entry import DROPPED, Entry, is_among
from atm.model.errors import BadUsage, NotAllowed, WrongState
from atm.model.ids import derived_id
from atm.model.jsontext import Json
from atm.model.records import Record
from atm.model.task import entry_of
from atm.model.text import shell_word
from atm.model.times import Duration, timestamp
from atm.store import clock
from atm.tasks import changing, find, listing, prerequisites, verbs
from atm.tasks.changing import TaskResult
from atm.teams import directory, identity


def edit(
    caller: Caller,
    wanted: str,
    text: str | None = None,
    *,
    after: Sequence[str] | None = None,
    for_: Sequence[str] | None = None,
    paths: Sequence[str] | None = None,
    due: Duration | None = None,
    priority: int | str | None = None,
    review: bool | Sequence[str] | None = None,
) -> TaskResult:
    """What is None stays as it is. A list replaces the old one, and an empty `due` removes the deadline."""
    with caller.audited("tasks edit") as event:
        me = identity.me(caller)
        given = {"text": text, "after": after, "for": for_, "paths": paths, "due": due}
        given = {
            key: value for key, value in (given | {"priority": priority, "review": review}).items() if value is not None
        }
        if not given:
            raise BadUsage("there is nothing to change", "Give new text, or a flag such as --priority or --after.")
        changes, task = specs.checked(caller, me, given), changing.chosen(caller, "edit", wanted, me)
        changing.repeats(caller, "edit", task)
        words, board = (text or "").split(), views.board_of(caller, me.team)
        if board and 0 < len(words) <= 50 and wanted not in words and all(map(board.entry, words)):
            raise BadUsage(f"{words[0]} is a task, and would become this one's text", "Edit one task at a time.")
        if not entry_of(task):
            verbs.check_can_join_the_board(caller, task)
        with changing.locked(caller, task.first, needs_board=True) as at:
            changing.repeats(caller, "edit", at.task)
            changed = at.update is not None and _edit(caller, at, at.update, me, changes)
        return changing.result_of(
            caller, event, "edit", find.where_now(caller, at.task.first)[0], duplicate=not changed
        )


def put_first(caller: Caller, wanted: str) -> TaskResult:
    """Gives it a higher priority than any other task that has no owner."""
    with caller.audited("tasks edit", quiet=True):
        task = changing.chosen(caller, "edit", wanted, identity.me(caller))
        board = views.board_of(caller, task.assigner.team)
        others = board.highest_priority(but=task.name) if board else 0
    return edit(caller, wanted, priority=max(others + 1, task.priority))


def asked(caller: Caller, wanted: str) -> Json:
    """The arguments of `edit` that would leave it as it is. Its owner's mail may have an earlier text."""
    with caller.audited("tasks edit", quiet=True):
        task = changing.chosen(caller, "edit", wanted, identity.me(caller))
        entry, team = entry_of(task), task.assigner.team
        text = (entry.opening or views.open_board(caller, team).spec(entry))["text"] if entry else task.first.text
        listing.describe(caller, team, [task], notes=False)
        names = [name.removesuffix(f"@{team}") for name in entry.names] if entry else []
    return {"text": text, "after": task.after, "for_": names, "paths": task.paths, "priority": task.priority}


def check(
    caller: Caller, members: Members, me: Address, entry: Entry, changes: Json, *, dropping_review: bool = False
) -> None:
    """Refuses an edit that is not `me`'s to make."""
    if not (is_among(me, [entry.assigner]) or me.name.lower() == LEAD or directory.is_the_person(caller, me)):
        raise NotAllowed(f"only {entry.assigner} or {LEAD} may edit task {entry.task_id}", "Ask them to.")
    authors = [*entry.authors, *(entry.owners if entry.state == states.HELD and not entry.reviewing else ())]
    reviewed = members.rules.review if entry.review is None else entry.review
    changes_review = reviewed and (dropping_review or changes.get("review", reviewed) != reviewed)
    if changes_review and (is_among(me, authors) or is_among(identity.agent_behind(caller) or me, authors)):
        raise NotAllowed(f"you wrote task {entry.task_id}, so you may not change its review", "Ask the person to.")
    is_handed_in = entry.state == states.LANDING or (entry.reviewing and entry.is_open)
    if is_handed_in and changes.get("text") not in (None, members.board.spec(entry)["text"]):
        way = f"Send it back first: atm tasks reject {shell_word(entry.task_id)} WHY"
        raise WrongState(f"task {entry.task_id} has been handed in, so its author would not see new text", way)
    if changes.keys() & {"review", "for"} and not entry.approved:
        specs.check_reviewable(members, specs.edited(members.board.spec(entry), entry, changes), authors)


def apply(update: BoardUpdate, me: Address, entry: Entry, changes: Json) -> list[Record]:
    """Tells its owner first. Returns the board's records, for the caller to store together."""
    caller, board, before = update.caller, update.board, update.board.spec(entry)
    spec = specs.edited(before, entry, changes)
    facts: Json = {}
    differs = {key for key in changes if spec.get(key) != before.get(key)}
    if "content" not in changes and differs & {*specs.ASKED}:  # the plan that added it still knows it, once it ends
        spec |= {"content": specs.content_of(parse_address(entry.assigner), spec)}
        spec |= {"added_as": entry.contents[-1]} if entry.contents else {}
    if "for" in changes and ("for" in differs or "content" not in changes):
        facts |= {"gave_up": [], **({} if entry.begun else {"only_to": ""})}
    if "due" in differs:
        started = entry.state == states.HELD and "due" in spec
        facts |= {"due_at": timestamp(clock.now() + spec["due"]) if started else "", "alerted": False}
    if entry.reviewing and "review" in differs and not spec.get("review"):
        facts |= {"cause": DROPPED, "who": str(me)}
    facts |= {"skip": []} if "after" in differs else {}
    facts |= {"opening": {}} if "text" in differs else {}
    for owner, message_id in entry.owners.items() if entry.state == states.HELD else ():
        attempt = attempts.named(caller, entry.task_id, parse_address(owner), message_id)
        if differs & {"after", "for"} and not entry.reviewing:
            caller.warn(
                f"{parse_address(owner).name} has task {entry.task_id} and keeps it. To take it back, release it."
            )
        if attempt and "due" in differs and attempt.due_at:  # the old deadline is to raise no alert
            ids = [each.message_id for each in attempt.messages]
            caller.inbox(attempt.first.to).append(records.event("overdue", ids, clock.now()))
        if attempt and differs & {"text", "due", "paths"}:
            mail = _news(me, entry, spec, differs, facts.get("due_at") or None) | {"thread": attempt.first.thread}
            update.stored.append(post.store_once(caller, attempt.first.to, mail))
    lines = [spec, *([steps.step("note", entry, **facts)] if facts else [])]
    if "review" in differs and entry.reviewing and entry.state == states.QUEUED:
        lines.append(steps.for_review(board, entry.after_record(spec, entry.span), message_id=entry.message_id))
    return lines if differs or "content" in changes or any(map(entry.is_changed_by, lines[1:])) else []


def recall_review(update: BoardUpdate, me: Address, entry: Entry, changes: Json, locked: Address | None = None) -> None:
    """From a reviewer whom the edit leaves out. The caller has the lock of the inbox `locked` already."""
    review, caller = changes.get("review", True), update.caller
    if entry.reviewing and entry.state == states.HELD and review is not True:
        for owner in (parse_address(name) for name in entry.owners if not is_among(name, review or [])):
            with nullcontext() if owner == locked else caller.inbox(owner).state_lock():
                for task in views.planned(caller, entry.task_id, update.board.team.name, ahead=False):
                    if task.is_open:
                        at = changing.Locked(task, task.first, update, update.stored)
                        verbs.put_back(caller, at, me, None, may_return=True)
        update.follow([entry.task_id])


def _edit(caller: Caller, at: changing.Locked, update: BoardUpdate, me: Address, changes: Json) -> bool:
    faults, board = Faults(), update.board
    waits = [("", {"task_id": at.task.name, "after": changes["after"] or []})] if "after" in changes else []
    mailed = prerequisites.check(caller, board, waits, set(), faults)
    faults.refuse()
    at = verbs.with_spec(caller, at)
    entry = entry_of(at.task)
    assert entry is not None
    check(caller, Members(caller, board), me, entry, changes)
    update.record(mailed)
    update.follow(each["task_id"] for each in mailed)
    update.record(lines := apply(update, me, entry, changes), all_or_none=True)
    if entry.reviewing:
        recall_review(update, me, entry, changes, locked=at.message.to)
    return bool(lines)


def _news(me: Address, entry: Entry, spec: Record, differs: set[str], due_at: str | None) -> Record:
    """Mail that joins the attempt. It goes no further with the task, since the spec has the same."""
    lines = [f"{me.name} changed this task."]
    lines += [f"Its paths are now: {', '.join(spec.get('paths', [])) or 'none'}"] if "paths" in differs else []
    lines += [f"It has {'a new' if due_at else 'no'} deadline now."] if "due" in differs else []
    lines += [f"It now reads:\n{spec['text']}"] if "text" in differs else []
    message_id = derived_id("edit", entry.message_id, str(entry.span), *lines)
    keys = {"task_id": entry.task_id, "requires_ack": True, "from_board": True, "edit": True, "due_at": due_at}
    keys["undated"] = ("due" in differs and not due_at) or None
    return records.message(message_id, parse_address(entry.assigner), clock.now(), "\n".join(lines), **keys)
