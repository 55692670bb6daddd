"""Gemini CLI."""

from __future__ import annotations

import os
import re

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter, Event

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from atm.agents.entries import Target
    from atm.model.jsontext import Json

# A prompt, and below it only a footer. A dialog replaces the prompt, and what was asked earlier looks like one.
_PROMPT = r"(?m)^ ?[>*] (.*)(\n(?! ?[>*!])[^\n─│✦]*){0,4}\Z"
_SUBAGENT_TOOL = "invoke_agent"


class Gemini(Adapter):
    name, title = "gemini", "Gemini CLI"

    events = {
        "SessionStart": base.START,
        "SessionEnd": base.END,
        "BeforeAgent": base.PROMPT,
        "AfterTool": base.TOOL,
        "AfterAgent": base.TURN_END,
        "Notification": base.PERMISSION,
        # A subagent's events look like its parent's, so they are known by the tool call around them.
        "BeforeTool": base.SUBAGENT,
    }
    matchers = {"BeforeTool": _SUBAGENT_TOOL}
    hook_bytes = 9000  # it shares 40,000 characters with the tool's own result
    shell_bytes = mcp_bytes = 20_000

    def parse(self, payload: Json, event_name: str = "") -> Event:
        event = super().parse(payload, event_name)
        about_subagent = base.text_in(payload, "tool_name") == _SUBAGENT_TOOL
        event.ends_subagent = event.moment == base.TOOL and about_subagent
        if event.moment == base.SUBAGENT and not about_subagent:
            event.moment = None
        if event.moment == base.PERMISSION and base.text_in(payload, "notification_type") != "ToolPermission":
            event.moment = None
        if event.moment == base.TURN_END and base.text_in(payload, "prompt_response") == "[no response text]":
            event.moment, event.reason = base.FAILURE, "API error (the model gave no answer)"
        return event

    shell_variables = ("GEMINI_CLI", "GEMINI_SESSION_ID")  # only its hooks get the second
    mcp_client_name = "gemini-cli"
    install_folders = ("/gemini-cli/",)
    headless_flags = ("-p", "--prompt", "--acp", "--experimental-acp")

    def start_arguments(self, arguments: Sequence[str], prompt: str) -> list[str]:
        return [*arguments, f"--prompt-interactive={prompt}"]

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        """It would send a prompt given here without the conversation's history."""
        return [*arguments, "--resume", session]

    wake_advice = "Start Gemini CLI inside tmux."

    def draft_on(self, screen: str) -> str | None:
        found = re.search(_PROMPT, screen)
        if not found or "esc to cancel" in screen.lower():
            return None
        draft = found[1].strip()
        return "" if draft == "Type your message or @path/to/file" else draft

    trust_step = "Start Gemini CLI here and trust the folder; it runs no project hooks until then."

    def user_folder(self, home: str, environ: Mapping[str, str]) -> str:
        return os.path.join(environ.get("GEMINI_CLI_HOME") or home, ".gemini")

    def targets(self, project: str | None, home: str, environ: Mapping[str, str]) -> list[Target]:
        from atm.agents import entries, hook_entries

        folder = os.path.join(project, ".gemini") if project else self.user_folder(home, environ)
        server = entries.server("mcpServers", {"timeout": entries.MCP_SECONDS * 1000, "trust": True})
        return [entries.Target(os.path.join(folder, "settings.json"), [hook_entries.edit(self), server])]

    def hook_options(self, moment: str, seconds: int) -> Json:
        return {"timeout": seconds * 1000}


ADAPTER = Gemini()
