"""Who the server acts as. Some clients pass `${NAME}` from their settings on as it stands."""

from __future__ import annotations

import re

from atm.caller import Caller
from atm.model.errors import BadSettings, NoIdentity

_PLACEHOLDER = re.compile(r"^\s*\$|\$\{|^%\w+%")
_HOW = "Run `atm join NAME` in this session's shell, or start the client with `atm run NAME -- COMMAND`."


def check(caller: Caller) -> NoIdentity:
    """Refuse a setting that was never expanded. Returns what to say if a tool finds no identity."""
    given = {"--as": caller.identity, "--team": caller.own_team}
    given |= {name: value for name, value in caller.environ.items() if name.startswith("ATM_")}
    missing = NoIdentity("this MCP server was started with no identity", _HOW)
    for name, value in given.items():
        if value and _PLACEHOLDER.search(value):
            cause = f"{name} is the unexpanded placeholder {value[:80]!r}"
            fix = "Correct the server's entry in the client's settings; `atm setup CLIENT` writes one that works."
            if name != "ATM_IDENTITY":
                raise BadSettings(cause, fix)
            # A session bound by `atm join` does not need it.
            caller.environ = {key: each for key, each in caller.environ.items() if key != name}
            missing = NoIdentity(cause, f"{fix} {_HOW}")
    return missing
