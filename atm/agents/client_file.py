"""A client's settings file, JSON or TOML, edited so that all else in it stays."""

from __future__ import annotations

import json
import os
import re
import stat
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from atm.model import limits
from atm.model.errors import BadSettings
from atm.model.jsontext import parse_document
from atm.model.text import decode
from atm.store import files

_MOST_BYTES = 64 * limits.MIB  # ~/.claude.json holds history too


class ClientFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.before = files.read_file(path, _MOST_BYTES, follow=True)
        with self.understood():
            self._text = decode(self.before or b"")
            self.document: Any = {}
            if path.endswith(".toml"):
                self.document = tomllib.loads(self._text)
            elif self._text.strip():
                self.document = parse_document(self.before or b"")
            if not isinstance(self.document, dict):
                raise ValueError("the top level must be an object")
        self._as_read = self._written()

    def edit(self, change: Callable[[Any], object]) -> None:
        with self.understood():
            change(self.document)
            if self.path.endswith(".toml"):
                from atm.settings.toml_text import edited

                self._text = edited(self._text, change)

    @contextmanager
    def understood(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError) as error:
            strict = "" if self.path.endswith(".toml") else " (JSON allows no comment or trailing comma)"
            advice = f"Nothing was changed. Correct that file{strict} and try again."
            raise BadSettings(f"{self.path}: {error}", advice) from None

    @property
    def changed(self) -> bool:
        return self._written() != self._as_read

    @property
    def empty(self) -> bool:
        return self._written().strip() in (b"", b"{}")

    def save(self) -> None:
        """A file that is a link stays one. A file with nothing left in it goes."""
        real = os.path.realpath(self.path)
        if self.empty and not os.path.islink(self.path):
            files.remove(real)
        else:
            mode = 0o600 if self.before is None else stat.S_IMODE(os.stat(real).st_mode)
            files.write_file(real, self._written(), mode=mode)

    def _written(self) -> bytes:
        if self.path.endswith(".toml"):
            return self._text.encode()
        indent = re.search(r"^[ \t]+", self._text, re.MULTILINE)
        text = json.dumps(self.document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        return (text.replace("\n", "\r\n") if "\r\n" in self._text else text).encode("utf-8", "backslashreplace")
