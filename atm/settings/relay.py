"""The [atm.relay] table. It names the files that hold secrets, so that the settings cache holds none."""

from __future__ import annotations

from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from atm.settings.fields import Count, Name, Table


def _joined(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def check_urls(text: str) -> str:
    """No error quotes the text, which may hold a password."""
    urls = [each.strip() for each in text.split(",")]
    for url in urls:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not url.isprintable() or " " in url:
            raise ValueError("expected nats://HOST:PORT or tls://HOST:PORT, or a list of them")
    return ",".join(urls)


def _distinct(peers: dict[str, list[str]]) -> dict[str, list[str]]:
    if len({name.lower() for name in peers}) < len(peers):
        raise ValueError("a machine is given twice, in different letter case")
    return peers


class Relay(Table):
    url: Annotated[str, BeforeValidator(_joined), AfterValidator(check_urls)] | None = None
    machine: Name | None = None
    peers: Annotated[dict[Name, list[Name]], AfterValidator(_distinct)] = {}
    replicas: Annotated[Count, Field(ge=1, le=5)] | None = None
    max_bytes: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    tls_handshake_first: bool = False
    user: str | None = None
    password_file: str | None = None
    credentials_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
