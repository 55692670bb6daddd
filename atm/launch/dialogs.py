"""Seeing that a client asks something before it will start. atm never answers."""

from __future__ import annotations

import re

from atm.model.text import one_line

# What the clients' dialogs share: a numbered choice with a pointer at it, or a line that names the key to go on.
_DIALOG = re.compile(
    r"^\W*[❯›>●→] ?\d\. \S|\benter[\s│]+(to[\s│]+)?(confirm|continue|select)\b|\[y/n\]", re.IGNORECASE | re.MULTILINE
)
_TOPICS = (r"\w\?", r"\b(trust|review|sign in|log ?in|update|choose|select)\b")
_NEAR_THE_END = 12  # lines; one that was answered can stay on the screen, further up
_BORDER = " │┃|"


def on(screen: str) -> str:
    """What the dialog asks, or nothing if the screen shows none."""
    lines = [line for line in screen.splitlines() if line.strip(_BORDER)]
    if not _DIALOG.search("\n".join(lines[-_NEAR_THE_END:])):
        return ""
    nearest_first = [*lines[-_NEAR_THE_END:], *lines]  # a tip further up may be a question too
    line = next((each for pattern in _TOPICS for each in nearest_first if re.search(pattern, each, re.IGNORECASE)), "")
    question, mark, _ = one_line(line).strip(_BORDER).partition("?")
    return f'a dialog: "{question[:120]}{mark}"' if question else "a dialog"
