"""What the window that `atm up` gave a member says of it, in the member's presence folder."""

from __future__ import annotations

from contextlib import suppress

from atm.model.errors import AtmError
from atm.model.jsontext import parse_line, to_line
from atm.model.light_typing import NamedTuple
from atm.store import files
from atm.store.layout import Folder
from atm.store.lock import is_held


class Window(NamedTuple):
    """Agents can write this file, so it is only ever shown."""

    client: str = ""
    folder: str = ""
    pane: str = ""
    dialog: str = ""  # what the client asks before it will start
    note: str = ""  # what the person should know of this start
    flags: str = ""  # with which `atm up` would start it the same way


def lock_path(place: Folder) -> str:
    """Held for as long as the window has a client in it, or is about to restart one."""
    return place.file("window.lock")


def save(place: Folder, window: Window) -> None:
    files.write_file(place.file("window.json"), to_line(window._asdict()), durable=False)


def load(place: Folder) -> Window | None:
    """None unless the window runs."""
    if not is_held(lock_path(place)):
        return None
    with suppress(AtmError, ValueError, TypeError):
        window = Window(**parse_line(files.read_file(place.file("window.json")) or b"{}"))
        if all(isinstance(each, str) for each in window):
            return window
    return Window()
