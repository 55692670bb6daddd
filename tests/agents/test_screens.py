"""The clients' prompts, as they draw them in a narrow pane."""

import pytest

from atm.agents import adapters
from atm.agents.waking.nudge import TEXT

RULE = "─" * 22
GEMINI = f"✦ hi\n{{}}{RULE}\n YOLO Ctrl+Y\n{'▄' * 22}\n{{}}\n{'▀' * 22}\n sandbox\n no sandbox         …"
HINT = " *   Type your\n   message or\n   @path/to/file"


@pytest.mark.parametrize(
    ("client", "screen", "draft"),
    [
        ("gemini", GEMINI.format("", HINT), ""),
        ("gemini", GEMINI.format("", " *   Type your message or\n   @path/to/file"), ""),
        ("gemini", GEMINI.format("", " * atm: you have\n   new mail."), TEXT),
        ("gemini", GEMINI.format(" ⠼ Thinking... (esc to\n", HINT), None),
        ("claude", f"{RULE}\n❯ atm: you have new\n  mail.\n{RULE}\n  ⏸ manual mode on", TEXT),
        ("claude", f"{RULE}\n❯ \n{RULE}\n  ⏸ manual mode on · esc to interru…", None),
        ("copilot", f"{RULE}\n❯ atm: you have\n  new mail.\n{RULE}\n Interactive ·   mock", TEXT),
        ("copilot", f"{RULE}\n❯\n{RULE}\n  esc esc edit prompt", None),
        ("kimi", f" ╭{RULE}╮\n │ > atm: you  │\n │   have new  │\n │   mail.     │\n ╰{RULE}╯\n context: 1%", TEXT),
    ],
)
def test_a_prompt_is_read_at_any_width(client, screen, draft):
    assert adapters.named(client).draft_on(screen) == draft
