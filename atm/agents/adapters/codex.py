"""Codex CLI. It refuses a hook's reply that has any key beyond the usual ones."""

from __future__ import annotations

import os

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from atm.agents.entries import Edit, Target

# The options that take a value and may come before a subcommand.
_VALUED = (
    "-c --config -m --model -p --profile -s --sandbox -a --ask-for-approval -C --cd -i --image "
    "--enable --disable --add-dir --local-provider --remote --remote-auth-token-env"
)


class Codex(Adapter):
    name, title = "codex", "Codex"

    events = {
        "SessionStart": base.START,
        "SessionEnd": base.END,
        "UserPromptSubmit": base.PROMPT,
        "PostToolUse": base.TOOL,
        "Stop": base.TURN_END,
        "PermissionRequest": base.PERMISSION,
        "Interrupt": base.INTERRUPT,
    }
    starts_at_first_prompt = True
    # It cuts a hook's text at 10,000 bytes, and a tool's too when the model is not in its catalogue.
    hook_bytes = shell_bytes = mcp_bytes = 9000

    session_variable = "CODEX_SESSION_ID"
    shell_variables = (session_variable, "CODEX_THREAD_ID")
    mcp_client_name = "codex"
    one_session_per_process = False

    def is_headless(self, arguments: Sequence[str]) -> bool:
        return _subcommand(arguments) in ("exec", "e", "review")

    def is_shared(self, arguments: Sequence[str]) -> bool:
        """Its daemon would run a queued turn with nobody attached."""
        return _subcommand(arguments) == "app-server"

    def launch_arguments(self, arguments: Sequence[str]) -> list[str]:
        """The shared daemon would give hooks and commands the environment of whoever started it."""
        if {"--no-daemon", "--remote"} & set(base.flags_in(arguments)):
            return [*arguments]
        return ["--no-daemon", *arguments]

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        return ["resume", *arguments, "--", session, prompt]

    wake_advice = "Start Codex with `atm run`."

    def nudge_route(self, environ: Mapping[str, str]) -> str:
        return base.BY_QUEUE

    def queue_arguments(self, session: str, text: str) -> list[str]:
        return ["queue", "--thread", session, "--message", text]

    trust_step = (
        "Start Codex here, trust the folder, and trust atm's hooks on its review screen (or in /hooks). "
        "Until then Codex skips them in silence."
    )

    def user_folder(self, home: str, environ: Mapping[str, str]) -> str:
        return environ.get("CODEX_HOME") or os.path.join(home, ".codex")

    def targets(self, project: str | None, home: str, environ: Mapping[str, str]) -> list[Target]:
        from atm.agents import entries, hook_entries

        folder = os.path.join(project, ".codex") if project else self.user_folder(home, environ)
        options = {
            "env_vars": ["ATM_HOME", "ATM_IDENTITY", "ATM_TEAM", "ATM_LOG"],
            "tool_timeout_sec": entries.MCP_SECONDS,
            "default_tools_approval_mode": "approve",
        }
        return [
            entries.Target(os.path.join(folder, "hooks.json"), [hook_entries.edit(self)]),
            entries.Target(os.path.join(folder, "config.toml"), [entries.server("mcp_servers", options)]),
        ]

    def sandbox_file(self, home: str, environ: Mapping[str, str]) -> str | None:
        return os.path.join(self.user_folder(home, environ), "config.toml")

    def sandbox_edit(self, root: str) -> Edit:
        from atm.agents import entries

        return entries.listed(["sandbox_workspace_write", "writable_roots"], root)

    def writable_roots(self, document: Any) -> list[str] | None:
        sandbox = document.get("sandbox_workspace_write")
        roots = sandbox.get("writable_roots") if isinstance(sandbox, dict) else None
        return [*roots] if isinstance(roots, list) else None


def _subcommand(arguments: Sequence[str]) -> str:
    """The first word that is neither an option nor its value. It may be a prompt instead."""
    words = iter(arguments)
    for word in words:
        if word == "--":
            break
        if word in _VALUED.split():
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""


ADAPTER = Codex()
