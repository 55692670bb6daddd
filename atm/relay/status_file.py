"""The running relay's lock, and what it last said about its connection."""

from __future__ import annotations

from contextlib import suppress

from atm.model.jsontext import Json, parse_document, to_line
from atm.store import files
from atm.store.layout import Root
from atm.store.lock import is_held


def lock_path(root: Root) -> str:
    return root.folder("relay").file("relay.lock")


def is_running(root: Root) -> bool:
    return is_held(lock_path(root))


def save_state(root: Root, state: Json) -> None:
    files.write_file(_state_path(root), to_line(state), durable=False)


def load_state(root: Root) -> Json:
    return read_notes(_state_path(root))


def read_notes(path: str) -> Json:
    """A file that the relay can do without: missing or damaged, it is empty."""
    with suppress(ValueError):
        notes = parse_document(files.read_file(path) or b"")
        if isinstance(notes, dict):
            return notes
    return {}


def _state_path(root: Root) -> str:
    return root.folder("relay").file("state.json")
