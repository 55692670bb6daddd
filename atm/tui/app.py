"""The Textual application."""

from __future__ import annotations

from textual.app import App
from textual.binding import Binding

from atm.store import progress
from atm.tui.dashboard import Dashboard
from atm.tui.session import Session


class Top(App[None]):
    TITLE = "atm top"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", show=False)]
    CSS = """
    .bar { height: 1; padding: 0 1; background: $primary; color: $text; text-wrap: nowrap; text-overflow: ellipsis; }
    .problem { height: auto; max-height: 3; padding: 0 1; color: $text-error; }
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._dashboard = Dashboard(session)

    def get_default_screen(self) -> Dashboard:
        return self._dashboard

    def on_load(self) -> None:
        def show(line: str) -> None:
            self._dashboard.call_later(self._dashboard.progress, line)

        progress.show = show  # the command line's own would print over the screen
