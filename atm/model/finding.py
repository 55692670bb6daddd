"""One thing that `doctor` noticed."""

from __future__ import annotations

from collections.abc import Callable

from atm.model.light_typing import NamedTuple


class Finding(NamedTuple):
    severity: str  # info, warning or error
    code: str
    message: str
    remediation: str | None = None
    fix: Callable[[], object] | None = None  # a safe repair, for `doctor --fix`
