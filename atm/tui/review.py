"""A task's change and its check's log. For its reviewer, with a key to approve and one to reject."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from rich.syntax import Syntax
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Footer, Input, Static

from atm.mail import claim
from atm.model import states
from atm.model.errors import NotFound
from atm.model.task import Task
from atm.model.text import visible
from atm.store import files
from atm.tasks import life_cycle, verbs
from atm.tasks.changing import TaskResult
from atm.tasks.diff import diff
from atm.tui import background
from atm.tui.rows import plain
from atm.tui.session import Session

_MOST_CHARS = 200_000  # colouring happens on the screen's own thread


class _Change(NamedTuple):
    patch: str = ""
    log: str = "It has not been checked."


class Review(Screen[TaskResult]):
    BINDINGS = [
        Binding("y", "approve", "Approve"),
        Binding("n", "reject", "Reject"),
        Binding("l", "log", "Check log"),
        Binding("escape,q", "leave", "Back"),
    ]
    AUTO_FOCUS = "VerticalScroll"
    DEFAULT_CSS = """
    Review VerticalScroll { scrollbar-size: 1 1; }
    Review #asked { padding: 0 1 1 1; }
    Review #log, Review Input { display: none; }
    """

    def __init__(self, session: Session, task: Task) -> None:
        super().__init__()
        self._session, self._shown = session, task
        self._is_mine = task.state == states.IN_REVIEW and task.assignee == session.me
        self._busy = True  # nothing is approved before it is on the screen

    def compose(self) -> ComposeResult:
        title = f"{'Review' if self._is_mine else 'The change of'} {self._shown.name}"
        yield Static(plain(title, most=200), classes="bar")
        with VerticalScroll():
            yield Static(Text(_shown(self._shown.text[:20_000])), id="asked")
            yield Static(id="patch")
            yield Static(id="log")
        yield Input(placeholder="What must be mended? Enter sends it back.", compact=True)
        yield Static(classes="problem", markup=False)
        yield Footer()

    def on_mount(self) -> None:
        background.start(self, self._load, self._show, self.query_one(".problem", Static).update)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"approve": self._is_mine, "reject": bool(self._shown.tries)}.get(action, True)

    def action_log(self) -> None:
        for part in self.query("#patch, #log"):
            part.display = not part.display

    def action_approve(self) -> None:
        self._decide(None)

    def action_reject(self) -> None:
        (field := self.query_one(Input)).display = True
        field.focus()

    def on_input_submitted(self, typed: Input.Submitted) -> None:
        if typed.value.strip():
            self._decide(typed.value)

    def action_leave(self) -> None:
        self.dismiss()

    def _decide(self, objection: str | None) -> None:
        def decide() -> TaskResult:
            # By its message, so that this cannot approve work that was handed in since.
            caller, attempt = self._session.caller(), self._shown.first.message_id
            if objection is not None:
                with verbs.rejecting(caller, attempt, objection) as result:
                    return result
            with caller.audited("top", quiet=True):
                claim.mark_shown(caller, self._session.me, self._shown.messages)
            with life_cycle.finishing(caller, attempt, states.DONE) as result:
                if result.error:
                    raise result.error
                return result

        if not self._busy:
            self._busy = True
            background.start(self, decide, self._decided, self._problem, must_finish=True)

    def _decided(self, result: TaskResult) -> None:
        self.dismiss(result)

    def _load(self) -> _Change:
        try:
            found = diff(self._session.caller(), self._shown.name)
        except NotFound as nothing:
            return _Change(f"{nothing}. {nothing.recovery}")
        cut = f"\nCut. For all of it: atm tasks diff {found.task_id}" if len(found.text) > _MOST_CHARS else ""
        change = _Change(found.text[:_MOST_CHARS] + cut)
        with suppress(OSError):
            if found.log and (log := files.read_file(found.log, 2**27)):
                return change._replace(log=f"{found.log}\n{log[-_MOST_CHARS:].decode(errors='replace')}")
        return change

    def _show(self, change: _Change) -> None:
        self.query_one("#patch", Static).update(Syntax(_shown(change.patch), "diff", theme="ansi_dark", word_wrap=True))
        self.query_one("#log", Static).update(Text(_shown(change.log)))
        self._busy = False

    def _problem(self, text: str) -> None:
        self._busy = False
        self.query_one(".problem", Static).update(text)


def _shown(text: str) -> str:
    return visible(text).encode("utf-8", "backslashreplace").decode()
