"""Each client's hook events, and the moment that each marks. A quiet hook loads this, so it is only a table."""

from atm.agents.hook_shortcut import END, FILE, PROMPT, START, TOOL, TURN_END

_SHARED = {"SessionStart": START, "SessionEnd": END}
EVENTS = {
    # PostToolBatch also follows a failed tool, which PostToolUse does not.
    "claude": {**_SHARED, "UserPromptSubmit": PROMPT, "PostToolBatch": TOOL, "Stop": TURN_END, "FileChanged": FILE},
    "codex": {**_SHARED, "UserPromptSubmit": PROMPT, "PostToolUse": TOOL, "Stop": TURN_END},
    "gemini": {**_SHARED, "BeforeAgent": PROMPT, "AfterTool": TOOL, "AfterAgent": TURN_END},
}
# `atm setup` installs none of these, but they work for someone who does.
_OPTIONAL = {"claude": {"PostToolUse": TOOL, "PostToolUseFailure": TOOL}}


def moment_of(client: str, event: str) -> str | None:
    return EVENTS[client].get(event) or _OPTIONAL.get(client, {}).get(event)
