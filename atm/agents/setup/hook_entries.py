"""atm's hooks in a client's settings, and the script that they run after a tool call."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import Any

from atm.agents.adapters.base import END, TOOL, Adapter
from atm.agents.setup.entries import ATM_WORD, LINK, Edit, inner, put
from atm.model.jsontext import Json
from atm.store import files

_HOOK_SECONDS, _END_SECONDS = 30, 3
_SCRIPT = f"{os.path.dirname(LINK)}/after-tool"
_OUR_HOOK = re.compile(
    rf"(test ! -x {_SCRIPT} \|\| exec {_SCRIPT} \w+; )?(test ! -x {LINK} \|\| exec )?{ATM_WORD} hook \w+"
)

# The mark is written by `hook_shortcut.mark_quiet`, which says why it can be trusted. Agents can write that file,
# so the script only compares what it names. The payload is read to its end, or the client would report a broken pipe.
_SCRIPT_TEXT = """#!/bin/sh
# Written by `atm setup`. A client runs this after each tool call.
mark="${ATM_HOME:-$HOME}/.atm/sessions/$PPID-$ATM_IDENTITY.quiet"
if { [ -f "$mark" ] && read -r waker inbox <"$mark" && [ "$mark" -nt "$inbox" ] && kill -0 "$waker"; } 2>/dev/null; then
    exec cat >/dev/null
fi
atm="${0%/*}/atm"
[ ! -x "$atm" ] || exec "$atm" hook "$@"
"""


def install_script(folder: str) -> None:
    """`folder` is the one that holds the link to atm."""
    files.write_file(os.path.join(folder, os.path.basename(_SCRIPT)), _SCRIPT_TEXT.encode(), mode=0o700)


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
