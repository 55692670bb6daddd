"""Screens that list mail: one member's latest, and what a search finds."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer, Input

from atm.mail.search import search
from atm.model.message import Message
from atm.model.text import plural
from atm.store import clock
from atm.tui import background, compose, rows
from atm.tui.session import Session
from atm.tui.table import Table
from atm.tui.thread import Thread

_MATCHES = 100


class MailList(Screen[None]):
    BINDINGS = [Binding("escape,q", "dismiss", "Back"), Binding("r", "reply", "Reply")]
    DEFAULT_CSS = "MailList Table { height: 1fr; }"

    def __init__(self, session: Session, title: str, messages: list[Message]) -> None:
        super().__init__()
        self._session, self._title, self._messages = session, title, messages
        self._table = Table(rows.MAIL_COLUMNS, "mail")

    def compose(self) -> ComposeResult:
        yield self._table
        yield Footer()

    def on_mount(self) -> None:
        self._table.fill(self._title, [self._row(each) for each in self._messages])

    def on_data_table_row_selected(self) -> None:
        if (row := self._table.chosen) and isinstance(row.subject, Message):
            self.app.push_screen(Thread(self._session, row.subject))

    def action_reply(self) -> None:
        if (row := self._table.chosen) and isinstance(row.subject, Message):
            compose.begin(self, self._session, answering=row.subject)

    def _row(self, message: Message, summary: str | None = None) -> rows.Row:
        return rows.mail([message], self._session.team, self._session.me, clock.now(), summary)


class Search(MailList):
    BINDINGS = [Binding("slash", "app.focus('query')", "Search again")]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Press Enter to search", [])
        self._query = ""

    def compose(self) -> ComposeResult:
        yield Input(placeholder="Words that must all appear", id="query")
        yield from super().compose()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        query = self._query = event.value

        def work() -> list[rows.Row]:
            found = search(self._session.caller(), query, limit=_MATCHES)
            return [self._row(each, found.snippet(each)) for each in found.messages]

        def done(found: list[rows.Row]) -> None:
            if query == self._query:  # else a later search has overtaken it
                self._table.fill(
                    f"{'The best ' if len(found) == _MATCHES else ''}{plural(len(found), 'result')}", found
                )
                if found:
                    self._table.focus()

        self._table.fill("Searching... (the first search of much mail takes a while)", [])
        background.start(self, work, done, lambda cause: self._table.fill(cause, []))
