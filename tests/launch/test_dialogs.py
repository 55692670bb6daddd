"""Start-up dialogs, as the clients draw them."""

import pytest

from atm.launch import dialogs

TIP = " ● Tip: Prefer a visual workspace? Try the app\n" + " more text\n" * 12


@pytest.mark.parametrize(
    ("screen", "question"),
    [
        (" Trust project folder?\n → Trust\n   Do not trust\n ↑↓ navigate  enter select", "Trust project folder?"),
        (" Trust project folder?\n → Trust\n ↑↓ navigate  enter\n select", "Trust project folder?"),
        (f"{TIP}│ Do you trust the files?  │\n│ ❯ 1. Yes  │\n│   2. No  │", "Do you trust the files?"),
    ],
)
def test_the_dialogs_own_question_is_named(screen, question):
    assert dialogs.on(screen) == f'a dialog: "{question}"'
