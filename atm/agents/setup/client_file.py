"""A client's settings file, JSON or TOML, edited so that all else in it stays. Nothing is written here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from atm.agents.setup import jsonc
from atm.model import limits
from atm.model.errors import BadSettings
from atm.model.text import decode
from atm.settings import toml_text
from atm.store import files

_MOST_BYTES = 64 * limits.MIB  # one client keeps its history in the same file


class ClientFile:
    def __init__(self, path: str, *, trailing_commas: bool = False) -> None:
        self.path = path
        self.trailing_commas = trailing_commas  # whether its client accepts them. An edit drops them
        self.before = files.read_file(path, _MOST_BYTES, follow=True)
        with self.understood():
            self.text_before = decode(self.before or b"")
        self.text: str | None = None if self.before is None else self.text_before  # None: no such file

    @property
    def document(self) -> Any:
        """What the text means now. Changing this copy changes nothing."""
        with self.understood():
            return parse(self.path, self._standard_text)

    @property
    def _standard_text(self) -> str:
        return jsonc.without_trailing_commas(self.text or "") if self.trailing_commas else self.text or ""

    @property
    def changed(self) -> bool:
        return self.text != (None if self.before is None else self.text_before)

    def edit(self, change: Callable[[Any], object]) -> None:
        wanted = self.document
        with self.understood():
            if self.path.endswith(".toml"):
                text = toml_text.edited(self.text or "", change)
            else:
                change(wanted)
                text = jsonc.edited(self._standard_text, wanted)
        if text != self._standard_text:
            self.text = text

    @contextmanager
    def understood(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError) as error:
            hint = (
                " (JSON allows no trailing comma)" if self.path.endswith(".json") and not self.trailing_commas else ""
            )
            advice = f"Nothing was changed. Correct that file{hint} and try again."
            raise BadSettings(f"{self.path}: {error}", advice) from None


def parse(path: str, text: str) -> Any:
    document = toml_text.parse(text) if path.endswith(".toml") else jsonc.parse(text)
    if not isinstance(document, dict):
        raise ValueError("the top level must be an object")
    return document
