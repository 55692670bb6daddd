"""Writing a message or a reply. A send that fails keeps the draft."""

from __future__ import annotations

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Checkbox, Footer, Input, Label, Static, TextArea

from atm.mail import conversation
from atm.mail.draft import Draft
from atm.mail.send import SendResult, send
from atm.model.message import Message
from atm.model.text import one_line
from atm.render import sends
from atm.tui import background
from atm.tui.rows import plain
from atm.tui.session import Session


def begin(
    screen: Screen[None],
    session: Session,
    *,
    to: str = "",
    answering: Message | None = None,
    then: Callable[[None], None] | None = None,
) -> None:
    screen.app.push_screen(Compose(session, to, answering), then)


class Compose(Screen[None]):
    # With no priority: that would overtake keys that are still queued, and send half a draft.
    BINDINGS = [Binding("ctrl+s", "send", "Send"), Binding("escape", "leave", "Cancel")]
    DEFAULT_CSS = """
    Compose Horizontal { height: 1; margin-top: 1; }
    Compose Label { width: auto; min-width: 7; padding: 0 1; }
    Compose Input { width: 1fr; }
    Compose Checkbox { margin: 0 1; }
    Compose TextArea { height: 1fr; }
    """

    def __init__(self, session: Session, to: str, answering: Message | None) -> None:
        super().__init__()
        self._session, self._to, self._answering = session, to, answering
        self._sending = False
        self._warned_of = ""  # the draft that one more Escape discards

    def compose(self) -> ComposeResult:
        if parent := self._answering:
            whom = parent.to if parent.sender == self._session.me else parent.sender
            title = f"Reply to {whom.seen_from(self._session.team)} as {self._session.me}: {parent.summary}"
            yield Static(plain(title, most=200), classes="bar")
        else:
            yield Static(plain(f"Write as {self._session.me}", most=200), classes="bar")
            with Horizontal():
                yield Label("To")
                yield Input(self._to, placeholder="name, name@team, a comma list or *", id="to", compact=True)
            with Horizontal():
                yield Label("Task")
                yield Input(placeholder="an id makes it a task", id="task", compact=True)
                yield Label("Due")
                yield Input(placeholder="such as 2h", id="due", compact=True)
                yield Checkbox("Needs an ack", compact=True)
        yield TextArea()
        yield Static(classes="problem", markup=False)
        yield Footer()

    def on_mount(self) -> None:
        self.query_one("TextArea" if self._answering or self._to else "#to").focus()

    def on_input_submitted(self) -> None:
        self.query_one(TextArea).focus()

    def action_leave(self) -> None:
        draft = self.query_one(TextArea).text.strip()
        if self._sending:
            return
        if draft in ("", self._warned_of):
            self.dismiss()
        else:
            self._warned_of = draft
            self._problem("Press Escape again to discard this draft.")

    def action_send(self) -> None:
        if not self._sending:
            self._sending = True
            background.start(self, self._work(), self._sent, self._problem, must_finish=True)

    def _work(self) -> Callable[[], SendResult]:
        session, parent, text = self._session, self._answering, self.query_one(TextArea).text
        if parent and session.me in (parent.to, parent.sender):
            return lambda: conversation.reply(session.caller(), parent.message_id, text)
        if parent:  # between two others: join their thread, and settle nothing for them
            return lambda: send(session.caller(), str(parent.sender), Draft(text, re=parent.message_id))
        to, task, due = (field.value.strip() for field in self.query(Input))
        draft = Draft(text, requires_ack=self.query_one(Checkbox).value, task_id=task or None, due=due or None)
        return lambda: send(session.caller(), to, draft)

    def _sent(self, result: SendResult) -> None:
        for warning in result.warnings:
            self.app.notify(one_line(warning), severity="warning", markup=False)
        missed = "; ".join(f"{copy.to}: {one_line(str(copy.error))}" for copy in result.failed)
        if missed and not self._answering:
            # Sending again must not repeat it for those who have it.
            self.query_one("#to", Input).value = ",".join(str(copy.to) for copy in result.failed)
            self._problem(f"Sent to the others, but not to {missed}")
            return
        if missed:
            self.app.notify(f"Not sent to {missed}", severity="error", markup=False)
        expected = sends.deliveries(result) if len(result.results) == 1 else []
        self.app.notify(" ".join(["Sent.", *expected]), markup=False)
        self.dismiss()

    def _problem(self, text: str) -> None:
        self._sending = False
        self.query_one(".problem", Static).update(text)
