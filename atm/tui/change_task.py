"""Releasing, reassigning or cancelling a task. Nothing happens until Enter is pressed."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from atm.model.task import Task
from atm.tasks.changing import TaskResult
from atm.tasks.verbs import cancel, reassign, release
from atm.tui import background
from atm.tui.rows import plain
from atm.tui.session import Session


class ChangeTask(ModalScreen[TaskResult]):
    BINDINGS = [Binding("escape", "leave", "Back")]
    DEFAULT_CSS = """
    ChangeTask { align: center middle; }
    ChangeTask Vertical { width: 76; max-width: 100%; height: auto; border: round $accent; background: $surface; }
    ChangeTask Input { margin: 1 1 0 1; }
    ChangeTask .hint { padding: 1 1 0 1; color: $text-muted; }
    """

    def __init__(self, session: Session, verb: str, task: Task) -> None:
        super().__init__()
        self._session, self._verb, self._chosen = session, verb, task
        self._changing = False

    def compose(self) -> ComposeResult:
        title = f"{self._verb.capitalize()} {self._chosen.name}: {self._chosen.first.summary}"
        with Vertical():
            yield Static(plain(title, most=200), classes="bar")
            if self._verb == "reassign":
                yield Input(placeholder="To whom", id="to", compact=True)
            yield Input(placeholder="A note, if you like", id="note", compact=True)
            yield Static(f"Enter: {self._verb} it. Escape: leave it as it is.", classes="hint")
            yield Static(classes="problem", markup=False)

    def on_input_submitted(self) -> None:
        if not self._changing:
            self._changing = True
            typed = {field.id: field.value.strip() for field in self.query(Input)}
            to, note = typed.get("to", ""), typed["note"] or None
            background.start(self, lambda: self._change(to, note), self._changed, self._problem, must_finish=True)

    def action_leave(self) -> None:
        if not self._changing:
            self.dismiss()

    def _change(self, to: str, note: str | None) -> TaskResult:
        caller, task = self._session.caller(), self._chosen
        owner = str(task.assignee) if task.assignee else None  # of several with this id, the one on the screen
        if self._verb == "release":
            return release(caller, task.first.message_id, note)
        if self._verb == "reassign":
            return reassign(caller, task.name, to, note, assignee=owner)
        return cancel(caller, task.name, note, assignee=owner)

    def _changed(self, result: TaskResult) -> None:
        self.dismiss(result)

    def _problem(self, text: str) -> None:
        self._changing = False
        self.query_one(".problem", Static).update(text)
