"""Client sessions, and the member that each is bound to."""

from __future__ import annotations

from collections.abc import Mapping

from atm.model.address import Address
from atm.store.layout import Root


def bound_member(root: Root, environ: Mapping[str, str], session: str | None) -> Address | None:
    """The member that `atm join` bound to the calling session."""
    return None
