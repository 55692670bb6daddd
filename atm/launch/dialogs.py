"""Seeing that a client asks something before it will start. atm never answers."""

from __future__ import annotations

import re

from atm.model.text import one_line

# What the clients' dialogs share: a numbered choice with a pointer at it, or a line that names the key to go on.
_DIALOG = re.compile(
    r"^\W*[❯›>●→] ?\d\. \S|\benter to (confirm|continue|select)\b|\[y/n\]", re.IGNORECASE | re.MULTILINE
)
_TOPIC = re.compile(r"\?|\b(trust|review|sign in|log ?in|update)\b", re.IGNORECASE)
_BORDER = " │┃|"


def on(screen: str) -> str:
    """What the dialog asks, or nothing if the screen shows none."""
    if not _DIALOG.search(screen):
        return ""
    line = next((each for each in screen.splitlines() if _TOPIC.search(each)), "")
    question, mark, _ = one_line(line).strip(_BORDER).partition("?")
    return f'a dialog: "{question[:120]}{mark}"' if question else "a dialog"
