"""What a team finished and decided in some time, and what is still open."""

from __future__ import annotations

from atm.caller import Caller
from atm.model import states
from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple
from atm.model.message import Message
from atm.model.result import Result
from atm.model.task import Task
from atm.model.times import Since, parse_since, timestamp
from atm.store.index import Query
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
    markdown: str = ""  # what the command prints

    def _json(self) -> Json:
        return {
            "team": self.team,
            "since": timestamp(self.since),
            "tasks": [task.to_json(self.team, self.now) for task in self.tasks],
            "questions": [
                asked.to_json(self.team, self.now) | {"answer": answer and answer.to_json()}
                for asked, answer in self.questions
            ],
        }


def report(caller: Caller, since: Since | None = None) -> WorkReport:
    since = since or "1d"
    with caller.audited("report", quiet=True):
        listed = list_tasks(caller, since=since, every_round=True)
        return WorkReport(
            team=listed.team,
            since=parse_since(since, listed.now),
            now=listed.now,
            tasks=[task for task in listed if task.task_id and not task.left_owner],
            questions=[Question(task, _answer(caller, task)) for task in listed if not task.task_id],
            warnings=caller.warnings,
        )


def _answer(caller: Caller, question: Task) -> Message | None:
    inbox = caller.inbox(question.assigner)
    answer = inbox.message(question.ending["note"]) if "note" in question.ending and inbox.exists else None
    if answer and answer.defaulted:  # whoever was asked may have overruled it since
        replies = inbox.index.select(Query(reply_to=question.first.message_id, sender=question.first.to.key))
        return next((each for each in replies if each.kind == "answer" and each.state != states.RETRACTED), answer)
    return answer
