"""Claude Code."""

from __future__ import annotations

import os
import re

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter, Event, Reply

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from atm.agents.entries import Edit, Target
    from atm.model.jsontext import Json

# A prompt between two rules, and below it only a footer. A dialog replaces it.
_PROMPT = r"─{10}.*\n❯(.*)\n─{10}.*(\n[^\n❯─]*){0,4}\Z"
# GitHub Copilot CLI and Cursor run the hooks in Claude Code's settings too.
_BORROWERS = ("COPILOT_CLI", "CURSOR_PROJECT_DIR")


class Claude(Adapter):
    name, title = "claude", "Claude Code"

    events = {
        "SessionStart": base.START,
        "SessionEnd": base.END,
        "UserPromptSubmit": base.PROMPT,
        "PostToolBatch": base.TOOL,  # it also follows a failed tool, which PostToolUse does not
        "Stop": base.TURN_END,
        "FileChanged": base.FILE,
        "PermissionRequest": base.PERMISSION,
        "StopFailure": base.FAILURE,
    }
    other_events = {"PostToolUse": base.TOOL, "PostToolUseFailure": base.TOOL}
    hook_bytes = 9000  # it cuts at 10,000 characters
    shell_bytes = mcp_bytes = 20_000

    def parse(self, payload: Json, event_name: str = "") -> Event:
        event = super().parse(payload, event_name)
        if event.moment == base.FAILURE:
            event.reason = f"API error ({base.text_in(payload, 'error') or 'unknown'})"
        return event

    def reply(self, event: Event, text: str, watch: Sequence[str] = ()) -> Reply:
        if event.moment == base.FILE:
            return Reply(text, to_stderr=True, status=2)  # what asyncRewake listens for
        if watch:
            output = {"hookEventName": event.name, "additionalContext": text, "watchPaths": [*watch]}
            return base.json_reply({"hookSpecificOutput": output})
        return super().reply(event, text)

    def is_own_hook(self, event: Event, environ: Mapping[str, str]) -> bool:
        return environ.get(self.session_variable) == event.session or not any(name in environ for name in _BORROWERS)

    def most_continuations(self, environ: Mapping[str, str]) -> int:
        """It drops the text of a ninth."""
        lower = environ.get("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "")
        return min(int(lower), 8) if lower.isdecimal() and int(lower) else 8

    session_variable = "CLAUDE_CODE_SESSION_ID"
    shell_variables = (session_variable,)
    mcp_client_name = "claude-code"
    install_folders = ("/claude/versions/", "/claude-code/")
    headless_flags = ("-p", "--print")

    def own_name(self, arguments: Sequence[str]) -> str | None:
        if "--agent-name" in arguments[:-1]:
            return arguments[arguments.index("--agent-name") + 1]
        return None

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        return [*arguments, "--resume", session, "--", prompt]

    own_route = base.BY_FILE
    wake_advice = "Start Claude Code with `atm run`, or inside tmux."

    def draft_on(self, screen: str) -> str | None:
        found = re.search(_PROMPT, screen)
        if not found or "esc to interrupt" in screen.lower():
            return None
        draft = found[1].strip()
        return "" if re.fullmatch(r'Try ".*"', draft) else draft

    trust_step = "Start Claude Code here and accept its folder-trust dialog; it runs no hooks until then."

    def user_folder(self, home: str, environ: Mapping[str, str]) -> str:
        return environ.get("CLAUDE_CONFIG_DIR") or os.path.join(home, ".claude")

    def targets(self, project: str | None, home: str, environ: Mapping[str, str]) -> list[Target]:
        from atm.agents import entries, hook_entries

        edits: list[Edit] = [hook_entries.edit(self), entries.listed(["permissions", "allow"], "mcp__atm")]
        if project:
            edits.append(entries.listed(["enabledMcpjsonServers"], "atm"))
            settings = os.path.join(project, ".claude", "settings.local.json")
            servers = os.path.join(project, ".mcp.json")
        else:
            settings = os.path.join(self.user_folder(home, environ), "settings.json")
            servers = os.path.join(environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json")
        server = entries.server("mcpServers", {"type": "stdio"})
        return [entries.Target(settings, edits), entries.Target(servers, [server])]

    def hook_options(self, moment: str, seconds: int) -> Json:
        if moment == base.FILE:
            waking = {"asyncRewake": True, "rewakeMessage": "New mail arrived.", "rewakeSummary": "atm: new mail"}
            return {"timeout": seconds, **waking}
        return {"timeout": seconds}


ADAPTER = Claude()
