"""One message with the rest of its thread."""

from __future__ import annotations

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Footer, Static

from atm.model.message import Message
from atm.model.text import plural
from atm.render import present
from atm.store import clock
from atm.tasks.show import ShowResult, show
from atm.tui import background, compose
from atm.tui.rows import plain
from atm.tui.session import Session

# Wrapping text happens on the screen's own thread, so there is a limit to how much is shown.
_MESSAGES = 40
_OPENED_CHARS = 40_000
_OTHER_CHARS = 3_000


class Thread(Screen[None]):
    BINDINGS = [Binding("escape,q", "dismiss", "Back"), Binding("r", "reply", "Reply")]
    DEFAULT_CSS = """
    Thread VerticalScroll { scrollbar-size: 1 1; }
    Thread .heading { color: $text-primary; text-style: bold; }
    Thread .opened { color: $text-accent; }
    Thread .body { padding: 0 0 1 2; }
    """

    def __init__(self, session: Session, opened: Message) -> None:
        super().__init__()
        self._session, self._opened, self._answerable = session, opened, opened

    def compose(self) -> ComposeResult:
        yield Static("Opening the thread...", classes="bar", markup=False)
        yield VerticalScroll()
        yield Footer()

    def on_mount(self) -> None:
        self._load()

    def action_reply(self) -> None:
        compose.begin(self, self._session, answering=self._answerable, then=self._load)

    def _load(self, _: None = None) -> None:
        def work() -> ShowResult:
            return show(self._session.caller(), self._opened.message_id, thread=True)

        background.start(self, work, self._show, self.query_one(".bar", Static).update)

    async def _show(self, found: ShowResult) -> None:
        opened = next((each for each in found.recipients if each.to == self._opened.to), found.message)
        messages = [opened if each.message_id == opened.message_id else each for each in found.messages]
        asked = [each for each in messages if each.to == self._session.me and each.status.owes_work]
        self._answerable = opened if opened in asked or not asked else asked[-1]
        shown = messages[-_MESSAGES:] if opened in messages[-_MESSAGES:] else [opened, *messages[1 - _MESSAGES :]]
        title = f"Thread of {plural(len(messages), 'message')}"
        if len(shown) < len(messages):
            title += f"; for all of them: atm show {opened.short_id} --thread"
        self.query_one(".bar", Static).update(title)
        widgets = []
        for message in shown:
            copies = found.recipients if message is opened else [message]
            widgets += self._entry(message, copies, found.team, message is opened)
        view = self.query_one(VerticalScroll)
        await view.remove_children()
        await view.mount_all(widgets)
        self.call_after_refresh(view.scroll_to_widget, self.query_one(".opened"), top=True, animate=False)

    def _entry(self, message: Message, copies: list[Message], team: str, opened: bool) -> list[Static]:
        heading = present.header(message, team, clock.now(), recipient=len(copies) == 1).removeprefix("- ")
        states = [each.task_state or each.state for each in copies]
        if len(copies) > 1:
            states = [f"{each.to.seen_from(team)} {state}" for each, state in zip(copies, states, strict=True)]
        most = _OPENED_CHARS if opened else _OTHER_CHARS
        # The margin is padding here, which a wrapped line cannot escape.
        body = present.body(message).replace("\n  ", "\n").removeprefix("  ")
        text = Text(body[:most].encode("utf-8", "backslashreplace").decode())
        if len(body) > most:
            text.append(f"\nCut. For all of it: atm show {message.short_id}", "italic")
        line = plain(f"{heading}: {', '.join(states)}", most=1000).plain
        return [Static(Text(line), classes="heading opened" if opened else "heading"), Static(text, classes="body")]
