"""What waits on the person, at the top of the screen: the oldest review and question, and members that are blocked."""

from __future__ import annotations

import time
from typing import NamedTuple

from rich.text import Text
from textual.widgets import Static

from atm.launch import bell
from atm.launch.tmux import Tmux
from atm.mail import conversation
from atm.mail.status import MemberStatus
from atm.model import questions
from atm.model.address import HUMAN, Address
from atm.model.message import Message
from atm.model.presence import BLOCKED
from atm.model.states import IN_REVIEW
from atm.model.task import Task, in_an_inbox
from atm.model.text import one_line
from atm.render import present
from atm.tasks.overview import Overview
from atm.tui import background
from atm.tui.rows import plain
from atm.tui.session import Session

_MOST_BLOCKED = 2
_READING_SECONDS = 0.7  # a key that comes sooner after a question was replaced was meant for the one before


class Waiting(NamedTuple):
    questions: list[Message]  # to whoever is looking, oldest first
    reviews: list[Task]  # the same
    blocked: list[MemberStatus]
    total: int
    calls: list[Message]  # questions, reviews and `blocked` alerts for the person, which are worth a bell
    now: int


def waiting_in(overview: Overview, me: Address) -> Waiting:
    person = Address(HUMAN, overview.status.team)
    owed = [task.first for task in overview.tasks if task.assignee in (me, person)]
    asked = sorted((each for each in owed if each.status.role == "question"), key=lambda each: each.sent_at)
    blocked = [each for each in overview.status.members if each.presence == BLOCKED]
    alerts = [each for each in overview.latest.get(person, []) if each.record.get("atmAlertKind") == BLOCKED]
    still_blocked = [str(person._replace(name=each.name)) for each in blocked]
    return Waiting(
        questions=[each for each in asked if each.to == me],
        # One that is only on the board so far lacks the author's note.
        reviews=[
            task for task in overview.tasks if task.assignee == me and task.state == IN_REVIEW and in_an_inbox(task)
        ],
        blocked=blocked,
        total=len(owed) + len(blocked),
        calls=[
            *(each for each in asked if each.to == person),
            *(each for each in owed if each.to == person and each.round.reviews),
            *(each for each in alerts if each.record.get("member") in still_blocked),
        ],
        now=overview.status.now,
    )


class Attention(Static):
    DEFAULT_CSS = """
    Attention {
        display: none; height: auto; max-height: 8; padding: 0 1;
        border-top: heavy $warning; border-title-color: $text-warning; border-title-style: bold;
    }
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._question: Message | None = None
        self._answered = ""
        self._readable_at = 0.0
        self._rung: set[str] = set()

    def show(self, waiting: Waiting) -> None:
        before, self._question = self._question, next(iter(waiting.questions), None)
        if before and self._question and before.message_id != self._question.message_id:
            self._readable_at = time.monotonic() + _READING_SECONDS
        lines = [
            plain(f"Press v to review {each.name}: {each.first.summary}", "bold", 200) for each in waiting.reviews[:1]
        ]
        lines += self._lines_of(self._question, waiting.now) if self._question else []
        for member in waiting.blocked[:_MOST_BLOCKED]:
            lines.append(plain(f"{member.name} is blocked: {member.blocked_by(waiting.now)}", "red", 200))
        self.display = bool(lines)
        more = len(waiting.questions[1:]) + len(waiting.reviews[1:]) + len(waiting.blocked[_MOST_BLOCKED:])
        self.border_title = "Waiting for you" + (f" ({more} more)" if more else "")
        if (text := Text("\n").join(lines)) != self.content:
            self.update(text)
        if new := [each for each in waiting.calls if each.message_id not in self._rung]:
            self._rung.update(each.message_id for each in new)
            self._ring(new)

    def choose(self, number: int) -> None:
        """Answer the question on the screen with one of its options."""
        question, session = self._question, self._session
        if question is None or question.message_id == self._answered or time.monotonic() < self._readable_at:
            return
        if label := next(iter(questions.labels(question.questions)[number - 1 :]), None):
            self._answered = question.message_id
            background.start(
                self,
                lambda: conversation.reply(session.caller(), question.message_id, label),
                lambda sent: self.notify(one_line(" ".join([f"Answered: {label}.", *sent.warnings])), markup=False),
                self._not_answered,
                must_finish=True,
            )

    def _not_answered(self, cause: str) -> None:
        self._answered = ""
        self.notify(cause, severity="error", markup=False)

    def _lines_of(self, question: Message, now: int) -> list[Text]:
        asker = question.sender.seen_from(self._session.team)
        lines = [plain(f"{asker} asks: {question.text}", "bold", 2 * max(self.app.size.width, 40) - 12)]
        options = question.questions[0]["options"] if questions.labels(question.questions) else []
        for number, option in enumerate(options, 1):
            words = [option["label"], option["description"]]
            if option["label"] == question.default and question.due_at:
                words.append(f"the default, {present.due(question.due_at, now)}")
            line = plain(" - ".join(filter(None, words)), most=max(self.app.size.width - 7, 20))
            lines.append(Text.assemble((f" {number} ", "bold reverse"), " ", line))
        return lines if options else [*lines, Text("To answer, choose it below and press r.", "dim")]

    def _ring(self, calls: list[Message]) -> None:
        """The person may be in another window."""
        self.app.bell()
        caller, team = self._session.caller(), self._session.team
        tmux, pane = Tmux(caller.environ, caller.cwd), caller.environ.get("TMUX_PANE")
        background.start(self, lambda: bell.announce(tmux, team, calls, pane), _unsaid, _unsaid)


def _unsaid(_: object) -> None:
    """The screen itself has already shown it."""
