"""The shell script that runs after each tool call, and starts Python only if there may be something to do."""

from __future__ import annotations

import os

from atm.store import files

NAME = "after-tool"

# The mark is written by `hook_shortcut.mark_quiet`, which says why it can be trusted. Agents can write that file,
# so the script only compares what it names. The payload is read to its end, or the client would report a broken pipe.
_TEXT = """#!/bin/sh
# Written by `atm setup`. A client runs this after each tool call.
mark="${ATM_HOME:-$HOME}/.atm/sessions/$PPID-$ATM_IDENTITY.quiet"
if { [ -f "$mark" ] && read -r waker inbox <"$mark" && [ "$mark" -nt "$inbox" ] && kill -0 "$waker"; } 2>/dev/null; then
    exec cat >/dev/null
fi
atm="${0%/*}/atm"
[ ! -x "$atm" ] || exec "$atm" hook "$@"
"""


def install(folder: str) -> None:
    """`folder` is the one that holds the link to atm."""
    files.write_file(os.path.join(folder, NAME), _TEXT.encode(), mode=0o700)
