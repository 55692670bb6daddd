"""Which version of a client is installed."""

from __future__ import annotations

import re

from atm.agents.adapters.base import Adapter
from atm.agents.setup.start_folder import Place


def of(program: str, place: Place) -> str | None:
    answer = place.ask([program, "--version"])
    found = re.search(r"\d+\.\d+\.\d+", answer.stdout) if answer else None
    return found[0] if found else None


def is_old(version: str, adapter: Adapter) -> bool:
    return _numbers(version) < _numbers(adapter.tested_version)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
