"""Editing a task. Only what is changed on the screen is saved, and an edit that is refused stays there."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer, Input, Label, Static, TextArea

from atm.model.jsontext import Json
from atm.model.text import listed
from atm.tasks.changing import TaskResult
from atm.tasks.edit import edit
from atm.tui import background
from atm.tui.rows import plain
from atm.tui.session import Session

_LISTS = {"after": "After", "for_": "For", "paths": "Paths"}


class EditTask(Screen[TaskResult]):
    BINDINGS = [Binding("ctrl+s", "save", "Save"), Binding("escape", "leave", "Cancel")]
    AUTO_FOCUS = "TextArea"
    DEFAULT_CSS = """
    EditTask Horizontal { height: 1; }
    EditTask Label { width: 10; padding: 0 1; }
    EditTask Input { width: 1fr; }
    EditTask TextArea { height: 1fr; }
    """

    def __init__(self, session: Session, name: str, asked: Json) -> None:
        super().__init__()
        self._session, self._task_id, self._asked = session, name, asked
        self._saving = False

    def compose(self) -> ComposeResult:
        yield Static(plain(f"Edit {self._task_id}", most=200), classes="bar")
        yield TextArea("\n".join(map(_printable, self._asked["text"].split("\n"))))
        for key, label in {**_LISTS, "priority": "Priority"}.items():
            with Horizontal():
                yield Label(label)
                value = ", ".join(self._asked[key]) if key in _LISTS else str(self._asked[key])
                yield Input(_printable(value), id=key, compact=True)
        yield Static(classes="problem", markup=False)
        yield Footer()

    def on_mount(self) -> None:
        self._before = self._warned_of = self._typed()

    def action_leave(self) -> None:
        if self._saving:
            return
        if self._typed() in (self._before, self._warned_of):
            self.dismiss()
        else:
            self._warned_of = self._typed()
            self._problem("Press Escape again to discard this edit.")

    def action_save(self) -> None:
        typed = {key: value for key, value in self._typed().items() if value != self._before[key]}
        changes: Json = {key: listed(value) if key in _LISTS else value for key, value in typed.items()}

        def save() -> TaskResult:
            return edit(self._session.caller(), self._task_id, **changes)

        if not changes:
            self.action_leave()
        elif not self._saving:
            self._saving = True
            background.start(self, save, self._saved, self._problem, must_finish=True)

    def _typed(self) -> dict[str, str]:
        return {"text": self.query_one(TextArea).text} | {str(each.id): each.value for each in self.query(Input)}

    def _saved(self, result: TaskResult) -> None:
        self.dismiss(result)

    def _problem(self, text: str) -> None:
        self._saving = False
        self.query_one(".problem", Static).update(text)


def _printable(line: str) -> str:
    """An agent wrote it, so it may hold escapes for the terminal."""
    return "".join(each if each.isprintable() or each == "\t" else ascii(each)[1:-1] for each in line)
