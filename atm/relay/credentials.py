"""Reading the secrets and certificates that [atm.relay] names. No message here quotes their content."""

from __future__ import annotations

import os
import ssl
import sys
from typing import TYPE_CHECKING

from atm.caller import Caller
from atm.model.errors import BadSettings
from atm.model.text import decode
from atm.settings import sources

if TYPE_CHECKING:
    from atm.relay.jetstream import Login

_SECRETS = ("password_file", "credentials_file", "key_file")
_FILES = (*_SECRETS, "ca_file", "cert_file")
_PAIRS = (("user", "password_file"), ("password_file", "user"), ("key_file", "cert_file"))


def checked_files(caller: Caller) -> dict[str, str]:
    """The path of each file setting. A relative one starts at the folder of the user's settings."""
    table, settings = caller.settings.relay, sources.user_file(caller.home, caller.environ)
    for given, needed in _PAIRS:
        if given in table and needed not in table:
            raise BadSettings(f"{settings}: atm.relay.{given} needs {needed} as well")
    paths = {
        key: os.path.join(os.path.dirname(settings), os.path.expanduser(table[key])) for key in _FILES if key in table
    }
    for key, path in paths.items():
        if not os.path.isfile(path):
            raise BadSettings(f"atm.relay.{key}: there is no file {path}", f"Put it there, or correct {settings}.")
        if key in _SECRETS and sys.platform != "win32" and os.stat(path).st_mode & 0o077:
            raise BadSettings(f"atm.relay.{key}: other users can read or change {path}", f"Run `chmod 600 {path}`.")
    return paths


def login(caller: Caller) -> Login:
    from atm.relay.jetstream import Login

    table, paths = caller.settings.relay, checked_files(caller)
    urls = table["url"].split(",")
    secure = any(url.lower().startswith("tls:") for url in urls) or "ca_file" in paths or "cert_file" in paths
    first = table.get("tls_handshake_first", False)
    password = _text(paths["password_file"]).strip() if "password_file" in paths else None
    credentials = _credentials(paths["credentials_file"]) if "credentials_file" in paths else None
    return Login(
        urls, _tls(paths) if secure or first else None, table.get("user"), password, credentials, handshake_first=first
    )


def _text(path: str) -> str:
    found = sources.read(path)
    try:
        text = decode(found.content if found else b"")
    except ValueError as error:
        raise BadSettings(f"{path}: {error}") from None
    if not text.strip():
        raise BadSettings(f"{path} is empty", "Copy the file again.")
    return text


def _credentials(path: str) -> str:
    text = "".join(f"{line.strip()}\n" for line in _text(path).splitlines() if line.strip())
    if not all(f"BEGIN {part}" in text for part in ("NATS USER JWT", "USER NKEY SEED")):
        raise BadSettings(f"{path} is not a NATS credentials file", "It must hold a user JWT and an NKEY seed.")
    return text


def _tls(paths: dict[str, str]) -> ssl.SSLContext:
    key = "ca_file"
    try:
        context = ssl.create_default_context(cafile=paths.get(key))
        if (key := "cert_file") in paths:
            context.load_cert_chain(paths[key], paths.get("key_file"), password="")  # never prompts
    except OSError as error:
        raise BadSettings(
            f"atm.relay.{key}: cannot use {paths.get(key)}: {error}", "Give PEM files, and a key with no passphrase."
        ) from None
    return context
