"""What a team finished and decided in some time, and what is still open."""

from __future__ import annotations

from collections.abc import Sequence

from atm.board import views
from atm.board.members import NO_OWNER, NO_REVIEWER, NO_WRITER
from atm.caller import Caller
from atm.mail.status import status
from atm.model import states
from atm.model.address import HUMAN, Address
from atm.model.entry import Entry
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.model.presence import Presence
from atm.model.result import Result
from atm.model.task import Task, entry_of
from atm.model.times import Since, parse_since, parse_timestamp, timestamp
from atm.store import team_rules
from atm.store.index import Query
from atm.tasks import delays
from atm.tasks.delays import Delay
from atm.tasks.listing import list_tasks


class Question(NamedTuple):
    asked: Task
    answer: Message | None


class WorkReport(Result):
    action: str = "report"
    team: str
    since: int
    now: int
    tasks: list[Task]
    questions: list[Question]
    delays: Sequence[Delay] = ()  # each limit, restart, move, conflict, red check and rejection, oldest first
    into: str = ""  # the branch that work lands on
    commit: str | None = None  # the latest that landed
    waiting: Sequence[str] = ()  # what needs the person
    markdown: str = ""  # what the command prints

    def _json(self) -> Json:
        return {
            "team": self.team,
            "since": timestamp(self.since),
            "tasks": [task.to_json(self.team, self.now) for task in self.tasks],
            "into": self.into or None,
            "commit": self.commit,
            "delays": [each.to_json() for each in self.delays],
            "questions": [
                asked.to_json(self.team, self.now) | {"answer": answer and answer.to_json()}
                for asked, answer in self.questions
            ],
        }


def report(caller: Caller, since: Since | None = None) -> WorkReport:
    since = since or "1d"
    with caller.audited("report", quiet=True):
        listed = list_tasks(caller, since=since, every_round=True)
        team, start = caller.root.team(listed.team), parse_since(since, listed.now)
        tasks = [task for task in listed if task.task_id and not task.left_owner]
        for task in tasks:
            # One that has never run may be a script, which reads its mail when it likes.
            if task.presence == "offline" and _has_run(caller.extensions.presence(task.first.to)):
                task.trouble = _stopped(task)
        board, into = views.board_of(caller, team.name), team_rules.load(team).into
        commit = board.latest_commit() if board and into else None
        return WorkReport(
            team=listed.team,
            since=start,
            now=listed.now,
            tasks=tasks,
            delays=delays.since(team, tasks, start, listed.now),
            into=into,
            commit=None if any(task.commit == commit and branch_of(task) != into for task in tasks) else commit,
            waiting=_for_the_person(caller, team.address(HUMAN), listed.tasks),
            questions=[Question(task, _answer(caller, task)) for task in listed if not task.task_id],
            warnings=caller.warnings,
        )


def branch_of(task: Task) -> str:
    return entry.branch if (entry := entry_of(task)) else ""


def _has_run(there: Presence) -> bool:
    return bool(there.worker or there.where.client)


def _stopped(task: Task) -> str:
    return f"{task.first.to.name} is not running"


def _for_the_person(caller: Caller, person: Address, tasks: list[Task]) -> list[str]:
    found = []
    for task in tasks:
        if task.is_open and task.assignee == person:
            what = "review" if task.state == states.IN_REVIEW else "do" if task.task_id else "answer"
            found.append(f"{what} {task.name}")
    latest = {task.name: task for task in tasks if task.task_id}
    found += [f"retry or drop {name}" for name, task in latest.items() if task.state == states.FAILED]
    wanted = {NO_OWNER: "an owner", NO_WRITER: "an owner", NO_REVIEWER: "a reviewer"}
    found += [f"find {wanted[task.trouble]} for {task.name}" for task in tasks if task.trouble in wanted]
    found += dict.fromkeys(f"start {task.first.to.name}" for task in tasks if task.trouble == _stopped(task))
    now = status(caller)
    found += [f"see to {each.name} ({each.reason})" for each in now if each.reason and not each.until]
    under_way = [task for task in tasks if task.is_open and task.task_id]
    if now.landing and not now.landing["running"] and any(task.trouble not in wanted for task in under_way):
        found.append("start landing, with atm up or atm land")
    entries = filter(None, map(entry_of, under_way))
    if waiting := [each.changed_at for each in entries if _awaits_landing(each)]:
        mail = caller.inbox(person).index.select(Query("all", since=parse_timestamp(min(waiting))), newest_first=True)
        stopped = (each.text for each in mail if each.record.get("atmAlertKind") == "landing_stopped")
        found += [each.partition(". ")[0] for each in stopped if not each.startswith("`atm land`")][:1]
    return found


def _awaits_landing(entry: Entry) -> bool:
    return entry.state == states.LANDING or bool(entry.bench and not (entry.laid_out and entry.state == states.HELD))


def _answer(caller: Caller, question: Task) -> Message | None:
    inbox = caller.inbox(question.assigner)
    answer = inbox.message(question.ending["note"]) if "note" in question.ending and inbox.exists else None
    if answer and answer.defaulted:  # whoever was asked may have overruled it since
        replies = inbox.index.select(Query(reply_to=question.first.message_id, sender=question.first.to.key))
        return next((each for each in replies if each.kind == "answer" and each.state != states.RETRACTED), answer)
    return answer
