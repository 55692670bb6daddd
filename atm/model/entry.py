"""All that the board knows of one task: what was asked, and how far it has come. docs/store.md has the records."""

from __future__ import annotations

from collections.abc import Sequence

from atm.model import states
from atm.model.address import HUMAN, LEAD, Address
from atm.model.jsontext import Json
from atm.model.light_typing import Any, NamedTuple
from atm.model.states import HELD, LANDING, MISSING, QUEUED

# Why a task took a step. Each is kept in its history.
HANDED_IN, APPROVED, RELEASED, REASSIGNED, MOVED = "handed in", "approved", "released", "reassigned", "moved"
GIVEN_AGAIN = "given again"  # to the same member, whose work lands from now on
DECLINED, DROPPED = "declined review", "review dropped"
CONFLICT, RED, REFUSED, REJECTED = "conflict", "red check", "refused", "rejected"

SPECS = ("board_task", "board_edit")
# Each type of step, and the state that it leads to. `board_closed` names its own, and `board_note` changes none.
STEPS = {"board_queued": QUEUED, "board_held": HELD, "board_landing": LANDING, "board_closed": "", "board_note": ""}
_MOST_HISTORY = 50


class Pool(NamedTuple):
    """Who may take a task. With no names, any member but the lead."""

    names: Sequence[str]
    barred: Sequence[str] = ()

    @property
    def only(self) -> str | None:
        """A task for one named member goes to it as soon as it is ready, whether or not it is free."""
        return self.names[0] if len(self.names) == 1 and not self.barred else None

    def admits(self, member: Address) -> bool:
        wanted = is_among(member, self.names) if self.names else member.name.lower() not in (LEAD, HUMAN)
        return wanted and not is_among(member, self.barred)


class Event(NamedTuple):
    """One line of a task's history."""

    cause: str
    at: str
    who: str
    why: str


class Facts:
    """What a step may set. A fact stands until a later step sets it again."""

    # The attempt that is under way, or else the next
    message_id: str = ""
    owners: Json = {}  # each inbox that has it, and its message's id there
    reviewing: bool = False
    only_to: str = ""
    prefer: str = ""  # the member that it is kept for, while that one is there
    gave_up: list[str] = []
    begun: bool = False  # it keeps its paths, and waits on nothing
    skip: list[str] = []  # prerequisites that have since come to wait on it
    opening: Json = {}  # the mail that reopened it, which stands in for the spec's text
    follow_ups: list[Json] = []
    context: list[str] = []  # what earlier owners said
    sent_back: str = ""  # what its author is to mend
    due_at: str = ""
    alerted: bool = False  # its missed deadline has been reported
    paths: list[str] = []
    # The work that was handed in
    author: str = ""
    authors: list[str] = []
    written: Json = {}  # `owners` as it was then
    tries: int = 0
    strikes: int = 0  # red checks, refusals and rejections
    reviewers: list[str] = []
    reviewer: str = ""
    declined: list[str] = []
    approved: bool = False
    # Its code
    bench: str = ""  # the member whose worktree has it, until it is collected
    laid_out: bool = False
    worktree_notes: list[str] = []  # what its owner finds there
    work: str = ""  # the commit that has all of it so far
    left: str = ""  # work that did not land, since a member with no worktree finished the task
    conflicts: list[str] = []
    commit: str = ""  # on the branch, or about to be
    branch: str = ""
    size: str = ""
    log: str = ""  # the path of its latest check's output
    # How it ended
    by: str = ""
    note: str = ""
    collected: bool = False  # `gc` has left only what keeps it from running again


FACTS: dict[str, type] = {name: type(getattr(Facts, name)) for name in Facts.__annotations__}


class Entry(Facts):
    """It is never changed: `after_record` makes the next."""

    task_id: str
    state: str = MISSING  # queued, held, landing, how it ended, or missing
    changed_at: str = ""
    history: list[list[str]] = []
    ticked: bool = False  # it is done only because a plan said so
    landed: str = ""  # the commit of the latest round that has landed
    # From the spec. A task that was only mailed has none.
    span: Sequence[int] = ()  # where the board's file has it
    position: int = 0
    first_id: str = ""
    assigner: str = ""
    after: Sequence[str] = ()
    names: Sequence[str] = ()  # its `for`
    priority: int = 0
    review: bool | list[str] | None = None  # None leaves it to the team's default
    contents: Sequence[str] = ()  # hashes by which a plan is known to have added it

    def __init__(self, **facts: Any) -> None:
        vars(self).update(facts)

    @property
    def planned(self) -> bool:
        return bool(self.span)

    @property
    def is_open(self) -> bool:
        return self.state in (QUEUED, HELD, LANDING)

    @property
    def waits(self) -> bool:
        """Whether prerequisites and paths can hold it up."""
        return self.state == QUEUED and not self.begun

    @property
    def prerequisites(self) -> list[str]:
        return [each for each in self.after if each not in self.skip] if self.waits else []

    @property
    def pool(self) -> Pool:
        if self.only_to:
            return Pool([self.only_to])
        if self.reviewing:
            barred = [*self.authors, *self.declined]
            left = [name for name in self.reviewers if not is_among(name, barred)]
            return Pool(left) if left else Pool(self.reviewers, barred)
        left = [name for name in self.names if not is_among(name, self.gave_up)]
        return Pool(left) if left else Pool([], [self.assigner, *self.gave_up[-1:]])

    @property
    def events(self) -> list[Event]:
        return [Event(*each) for each in self.history]

    def is_changed_by(self, step: Json) -> bool:
        after = self.after_record(step)
        return any(getattr(after, name) != getattr(self, name) for name in (*FACTS, "state"))

    def after_record(self, record: Json, span: Sequence[int] = ()) -> Entry:
        kind, facts = record["type"], dict(vars(self))
        if kind == "board_task":
            # Version 0.2 wrote the spec again, with `first_id`, to put a task back. It keeps its place in the order.
            position = self.position if "first_id" in record and self.planned else span[0]
            facts = {"position": position, "state": QUEUED, "changed_at": record["timestamp"], **_as_put_back(record)}
        if kind in SPECS:
            return Entry(**{"position": span[0], "message_id": record["message_id"]} | facts | _spec(record, span))
        if record.get("outside") and not self.is_open:  # mail has opened it again
            facts = {name: value for name, value in facts.items() if name not in FACTS or name in _LASTING}
        facts |= {name: record[name] for name in record.keys() & FACTS.keys()}
        if state := record["state"] if kind == "board_closed" else STEPS[kind]:
            facts |= {"state": state, "changed_at": record["timestamp"]}
            facts |= {name: record.get(name, "") for name in ("by", "note") if kind == "board_closed"}
            if record.get("ticked") or self.ticked:
                facts["ticked"] = bool(record.get("ticked"))
            if state == states.DONE and facts.get("commit"):
                facts["landed"] = facts["commit"]
        if "cause" in record:
            event = [record["cause"], record["timestamp"], record.get("who", ""), record.get("why", "")]
            facts["history"] = [*self.history, event][-_MOST_HISTORY:]
        return Entry(**facts)


_LASTING = ("message_id", "paths", "authors", "bench", "laid_out", "work")


def is_among(member: Address | str, names: Sequence[str]) -> bool:
    return str(member).lower() in map(str.lower, names)


def has_ended(state: str) -> bool:
    return state == states.DONE or state in states.UNSUCCESSFUL


def _spec(record: Json, span: Sequence[int]) -> Json:
    return {
        "task_id": record["task_id"],
        "span": span,
        "first_id": record.get("first_id", record["message_id"]),
        "assigner": f"{record['from']}@{record['source_team']}",
        "after": record.get("after", []),
        "names": record.get("was_for", record.get("for", [])),
        "paths": record.get("paths", []),
        "priority": record.get("priority", 0),
        "review": record.get("review"),
        "contents": [record[key] for key in ("content", "added_as") if key in record],
    }


def _as_put_back(record: Json) -> Json:
    facts = {
        "gave_up": record.get("not_for", [])[1:],
        "context": record.get("task_context"),
        "follow_ups": record.get("follow_ups"),
        "only_to": record["for"][0] if len(record.get("for", [])) == 1 and "was_for" in record else None,
    }
    return {name: value for name, value in facts.items() if value}
