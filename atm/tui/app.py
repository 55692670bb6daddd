"""The Textual application."""

from __future__ import annotations

from textual.app import App
from textual.binding import Binding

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
