"""Writing a NATS server's configuration, and settings and a password for each machine."""

from __future__ import annotations

import ipaddress
import os
import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit

import tomli_w

from atm.caller import Caller
from atm.model.address import check_name
from atm.model.errors import BadFile, Failed, Refused
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.relay import nats_config
from atm.settings.relay import check_urls
from atm.store import files

_PORT = 4222
_PASSWORD_FILE = "relay.password"
_CA_FILE = "relay-ca.pem"
_SETTINGS_HEADER = "# Written by `atm relay init`. It belongs in ~/.config/atm, with the files beside it.\n"


class RelayInit(Result):
    action: str = "relay init"
    folder: str
    server_config: str
    url: str
    machines: dict[str, str]  # each machine, and the folder of its files
    teams: list[str]


def init(
    caller: Caller,
    machines: Iterable[str],
    *,
    teams: Iterable[str] = (),
    folder: str | None = None,
    listen: str | None = None,
    url: str | None = None,
    cert: str | None = None,
    key: str | None = None,
    ca: str | None = None,
) -> RelayInit:
    """Every machine grants `teams` to every other. A repeat keeps the passwords and writes the rest anew."""
    with caller.audited("relay init") as event:
        names, granted = _names(machines, "machine name"), _names(teams, "team name")
        if len(names) < 2:
            raise Refused("name at least two machines", "For example: atm relay init laptop gpu1 --team dev")
        if (cert is None) != (key is None):
            raise Refused("--tls-cert and --tls-key go together", "Give both, or neither.")
        certificate = (_existing(caller, cert), _existing(caller, key)) if cert and key else None
        authority = files.read_file(_existing(caller, ca), follow=True) if ca else None
        listen, url = _addresses(caller, listen, url, secure=certificate is not None)
        top = os.path.abspath(os.path.join(caller.writable_cwd(), os.path.expanduser(folder or "atm-relay")))
        places = {name: os.path.join(top, "machines", name) for name in names}
        server_config = os.path.join(top, "nats-server.conf")
        if os.path.isdir(top) and os.listdir(top) and not os.path.isdir(os.path.join(top, "machines")):
            raise Refused(f"{top} already holds other files", "Name a new folder with --dir.")
        try:
            passwords = {name: _password(place) for name, place in places.items()}
            files.write_file(os.path.join(top, ".gitignore"), b"*\n")
            for name, place in places.items():
                _write_machine(place, name, url, {each: granted for each in names if each != name}, authority)
            files.write_file(os.path.join(top, nats_config.ACCOUNTS_FILE), nats_config.accounts(passwords).encode())
            store = os.path.join(top, nats_config.STORE_FOLDER)
            files.write_file(server_config, os.fsencode(nats_config.server(listen, store, certificate)))
        except OSError as error:
            raise Failed(
                f"cannot write {error.filename}: {error.strerror}", "Name another folder with --dir."
            ) from None
        if left_out := sorted(set(os.listdir(os.path.join(top, "machines"))) - set(names)):
            caller.warn(f"left out this time, and so no longer able to connect: {', '.join(left_out)}")
        if not granted:
            caller.warn("no team is granted, so all mail will be refused. Pass --team TEAM, or edit [atm.relay.peers].")
        event.update(machines=",".join(names))
    return RelayInit(
        folder=top, server_config=server_config, url=url, machines=places, teams=granted, warnings=caller.warnings
    )


def _names(given: Iterable[str], what: str) -> list[str]:
    return list(dict.fromkeys(check_name(name, what).lower() for name in given))


def _existing(caller: Caller, path: str) -> str:
    whole = os.path.abspath(os.path.join(caller.cwd, os.path.expanduser(path)))
    if not os.path.isfile(whole):
        raise BadFile(f"there is no file {whole}", "Name a PEM file.")
    return whole


def _addresses(caller: Caller, listen: str | None, url: str | None, *, secure: bool) -> tuple[str, str]:
    """Where the server listens, and the URL by which machines reach it."""
    try:
        parts = urlsplit(check_urls(f"nats://{(listen or '127.0.0.1').strip()}"))
        if parts.path or parts.username or "," in parts.netloc:
            raise ValueError
    except ValueError:
        raise Refused(f"--listen {listen!r} is not an address", "Write HOST:PORT, such as 0.0.0.0:4222.") from None
    listen = parts.netloc if parts.port else f"{parts.netloc.removesuffix(':')}:{_PORT}"
    try:
        address = ipaddress.ip_address(parts.hostname or "")
        loopback, everywhere = address.is_loopback, address.is_unspecified
    except ValueError:
        loopback, everywhere = parts.hostname == "localhost", False
    if everywhere and url is None:
        raise Refused(f"machines cannot connect to {listen}", "Add --url nats://HOST:PORT, with the server's name.")
    try:
        url = check_urls(url or f"{'tls' if secure else 'nats'}://{listen}")
    except ValueError as error:
        raise Refused(f"--url: {error}") from None
    if "@" in url:
        raise Refused("--url holds a user name", "Leave it out: each machine gets its own.")
    if not (secure or loopback):
        caller.warn("without TLS, passwords and mail cross the network in the clear. Use --tls-cert, or a VPN.")
    return listen, url.replace("nats://", "tls://") if secure else url


def _password(place: str) -> str:
    path = os.path.join(place, _PASSWORD_FILE)
    files.write_file(path, f"{secrets.token_urlsafe(32)}\n".encode(), replace=False)
    password = (files.read_file(path) or b"").decode("ascii", "replace").strip()
    if not password.replace("-", "").replace("_", "").isalnum():
        raise BadFile(f"{path} is not a password that this command wrote", "Remove it, and a new one is made.")
    return password


def _write_machine(place: str, name: str, url: str, peers: dict[str, list[str]], authority: bytes | None) -> None:
    table: Json = {"url": url, "machine": name, "user": name, "password_file": _PASSWORD_FILE}
    if authority is not None:
        files.write_file(os.path.join(place, _CA_FILE), authority)
        table["ca_file"] = _CA_FILE
    settings = _SETTINGS_HEADER + tomli_w.dumps({"atm": {"relay": table | {"peers": peers}}})
    files.write_file(os.path.join(place, "config.toml"), settings.encode())
