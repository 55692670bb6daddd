"""The [atm.relay] table."""

from __future__ import annotations

from atm.settings.fields import Name, Table


class Relay(Table):
    url: str | None = None
    machine: Name | None = None
    peers: dict[Name, list[Name]] = {}
