"""atm's hooks in a client's settings."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import Any

from atm.agents.adapters.base import END, TOOL, Adapter
from atm.agents.setup import hook_script
from atm.agents.setup.entries import ATM_WORD, LINK, Edit, inner, put
from atm.model.jsontext import Json

_HOOK_SECONDS, _END_SECONDS = 30, 3
_SCRIPT = f"{os.path.dirname(LINK)}/{hook_script.NAME}"
_OUR_HOOK = re.compile(
    rf"(test ! -x {_SCRIPT} \|\| exec {_SCRIPT} \w+; )?(test ! -x {LINK} \|\| exec )?{ATM_WORD} hook \w+"
)


def edit(adapter: Adapter) -> Edit:
    return partial(_hooks, adapter)


def command(adapter: Adapter, moment: str, event_name: str = "") -> str:
    """Where atm is not installed, as on a colleague's machine, it does nothing."""
    words = f"{adapter.name} {event_name}".rstrip()
    plain = f"test ! -x {LINK} || exec {LINK} hook {words}"
    return f"test ! -x {_SCRIPT} || exec {_SCRIPT} {words}; {plain}" if moment == TOOL else plain


def seconds_for(moment: str) -> int:
    return _END_SECONDS if moment == END else _HOOK_SECONDS


def has_hooks(document: Any) -> bool:
    table = inner(document, "hooks", dict)
    return any(
        "atm hook" in str(each) or _is_ours(each)
        for event in table
        for group in inner(table, event, list)
        for each in _handlers(group)
    )


def _hooks(adapter: Adapter, document: Any, wanted: bool) -> None:
    table = inner(document, "hooks", dict)
    for event in dict.fromkeys([*table, *adapter.events]):
        ours = _handler(adapter, adapter.events[event]) if wanted and event in adapter.events else None
        if ours is None and not isinstance(table.get(event), list):
            continue
        groups, touched = [], ours is not None
        for group in inner(table, event, list):
            if any(map(_is_ours, _handlers(group))):
                # Replaced where it stands: a client may know a trusted hook by its position.
                kept = []
                for each in _handlers(group):
                    if not _is_ours(each):
                        kept.append(each)
                    elif ours:
                        kept, ours = [*kept, ours], None
                group, touched = kept and group | {"hooks": kept}, True
                if not kept:
                    continue
            groups.append(group)
        if ours and event in adapter.matchers:
            groups.append({"matcher": adapter.matchers[event], "hooks": [ours]})
        elif ours:
            groups.append({"hooks": [ours]})
        if touched:
            put(table, event, groups)
            put(document, "hooks", table)


def _handler(adapter: Adapter, moment: str) -> Json:
    return {"type": "command", "command": command(adapter, moment), **adapter.hook_options(moment, seconds_for(moment))}


def _handlers(group: Any) -> list[Any]:
    return group["hooks"] if isinstance(group, dict) and isinstance(group.get("hooks"), list) else []


def _is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and bool(_OUR_HOOK.fullmatch(str(handler.get("command")).strip()))
