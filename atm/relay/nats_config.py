"""A nats-server configuration under which each machine can send only as itself and read only its own mail.

Each machine gets an account of its own. Subject permissions alone would not do: whoever may make a
stream may name another stream in the same account as its source.
"""

from __future__ import annotations

import json

from atm.relay import subjects

ACCOUNTS_FILE = "accounts.conf"
STORE_FOLDER = "nats-store"


def server(listen: str, store: str, certificate: tuple[str, str] | None) -> str:
    lines = [
        "# Written by `atm relay init`.",
        f"listen: {_quoted(listen)}",
        f"jetstream {{ store_dir: {_quoted(store)} }}",
    ]
    if certificate:
        lines.append("tls {{ cert_file: {}, key_file: {} }}".format(*map(_quoted, certificate)))
    return "\n".join([*lines, f"include {_quoted(ACCOUNTS_FILE)}", ""])


def accounts(passwords: dict[str, str]) -> str:
    blocks = [_account(machine, password, list(passwords)) for machine, password in passwords.items()]
    return "# Written by `atm relay init`. It holds every machine's password.\naccounts {\n" + "".join(blocks) + "}\n"


def _account(machine: str, password: str, everyone: list[str]) -> str:
    others = [each for each in everyone if each != machine]
    may_publish = [subjects.subject(subjects.ANY, machine), "$JS.API.>", "$JS.ACK.>"]
    permissions = {"publish": may_publish, "subscribe": ["_INBOX.>"]}
    entries: dict[str, list[object]] = {
        "users": [{"user": machine, "password": password, "permissions": permissions}],
        "exports": [{"service": subjects.subject(machine, each), "accounts": [_name(each)]} for each in others],
        "imports": [
            {"service": {"account": _name(each), "subject": subjects.subject(each, machine)}} for each in others
        ],
    }
    lines = [f"  {_quoted(_name(machine))}: {{", "    jetstream: enabled"]
    for key, values in entries.items():
        lines += [f"    {key}: [", *(f"      {_quoted(value)}" for value in values), "    ]"]
    return "\n".join([*lines, "  }", ""])


def _name(machine: str) -> str:
    return f"atm_{subjects.token(machine)}"


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
