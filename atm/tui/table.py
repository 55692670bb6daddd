"""A titled table whose rows can be replaced without moving the reader's place."""

from __future__ import annotations

from rich.text import Text
from textual.binding import Binding
from textual.widgets import DataTable

from atm.tui.rows import Row


class Table(DataTable[Text]):
    ALLOW_MAXIMIZE = True
    BINDINGS = [Binding("enter", "select_cursor", "Open")]
    DEFAULT_CSS = """
    Table { border-top: solid $primary 50%; border-title-color: $text; overflow-x: hidden; scrollbar-size: 1 1; }
    Table:focus { border-top: heavy $accent; border-title-style: bold; }
    """

    def __init__(self, columns: tuple[str, ...], id: str) -> None:
        # The cursor leaves a cell's colour alone, so that an overdue task stands out under it too.
        super().__init__(id=id, cursor_type="row", cursor_foreground_priority="renderable", show_cursor=False)
        self._headings, self._title = columns, ""
        self.listed: list[Row] = []

    @property
    def chosen(self) -> Row | None:
        return self.listed[self.cursor_row] if self.cursor_row < len(self.listed) else None

    def on_mount(self) -> None:
        self.add_columns(*self._headings)

    def on_focus(self) -> None:
        self.show_cursor = True

    def on_blur(self) -> None:
        self.show_cursor = False

    def fill(self, title: str, rows: list[Row]) -> None:
        if title != self._title:  # setting it draws the table again
            self._title, self.border_title = title, Text(title)
        chosen, at, scrolled = self.chosen, self.cursor_row, self.scroll_y
        before, self.listed = self.listed, rows
        if [row.cells for row in rows] == [row.cells for row in before]:
            return
        self.clear()
        self.add_rows(row.cells for row in rows)
        # Textual measures only when idle, and keeps whatever it drew before then, cut to the old widths.
        for row in rows:
            for column, cell in zip(self.ordered_columns, row.cells, strict=True):
                column.content_width = max(column.content_width, cell.cell_len)
        # On the first row the cursor stays put, and so follows what is newest.
        moved = next((place for place, row in enumerate(rows) if at and chosen and row.key == chosen.key), at)
        self.scroll_y = self.scroll_target_y = scrolled + (moved - at if scrolled else 0)
        self.move_cursor(row=moved, scroll=False)
